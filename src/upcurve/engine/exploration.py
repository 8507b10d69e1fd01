"""The architecture search as the scheduler sees it: when it is due, and what it proposes."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from upcurve.engine.events import Trial
from upcurve.engine.history import History
from upcurve.engine.outlook import Outlook
from upcurve.engine.tasks import CAP_SHARE, Job
from upcurve.learners.specs import ConvNet
from upcurve.model.candidate import Candidate
from upcurve.search.entry import Entry
from upcurve.search.searcher import DEFAULT, Proposal, Question, Result, Searcher, searcher_class
from upcurve.views.specs import GPU_SPEED_UP

#: A named searcher comes first until it has had this share of the work, or of the time.
NAMED_SHARE, _NAMED_SHARE_OF_TIME = 1 / 3, 0.75
#: The default is due at this multiple of what it has had: at best, and where it is of no use.
_LEAST_HANDICAP, _HANDICAP, _HANDICAP_IF_USELESS = 1.5, 20, 200
_LEAST_SECONDS, _MOST_EPOCHS = 2.0, 6
#: Of a trial's time, what choosing it may take.
_CHOOSING_SHARE = 0.02


class Room(NamedTuple):
    """The state of all machines together."""

    jobs: Sequence[Job]
    #: Of the machines that train networks.
    cores: int
    gpus: int
    #: How many networks can train side by side.
    workers: int
    #: The share of the sitting's time that has passed.
    elapsed: float


class Exploration:
    """The search grows from the portfolio's first network, and stays on that network's grid."""

    def __init__(self, history: History, warn: Callable[[str], object]) -> None:
        self._history, self._warn, self._told = history, warn, 0
        self._has_failed = False
        self.root: Candidate | None = None
        self.is_named = history.settings.searcher is not None

    def adopt(self, portfolio: Sequence[Entry]) -> None:
        """The portfolio changes with the hardware. On another grid, the search starts again."""
        networks = (e.candidate for e in portfolio if isinstance(e.candidate.learner, ConvNet))
        root = next(networks, None)
        if root and not self.covers(root):
            self._told = 0
            vars(self).pop("searcher", None)
        self.root = root

    @cached_property
    def searcher(self) -> Searcher:
        settings = self._history.settings
        seed = settings.reading.seed * 1_000_003 + self._history.last_number
        return searcher_class(settings.searcher or DEFAULT)(seed)

    def covers(self, candidate: Candidate) -> bool:
        is_network = isinstance(candidate.learner, ConvNet)
        return is_network and self.root is not None and candidate.views == self.root.views

    def ranked(self, outlook: Outlook) -> list[Candidate]:
        return sorted(filter(self.covers, outlook.gaps), key=outlook.gaps.__getitem__)

    def parents(self) -> list[Trial]:
        trials = () if self._has_failed else self._history.latest().values()
        return [trial for trial in trials if self.covers(trial.candidate)]

    def comes_first(self, room: Room) -> bool:
        """Whether a named searcher is still owed some of its share."""
        is_over = self._has_failed or room.elapsed > _NAMED_SHARE_OF_TIME
        if not self.is_named or self.root is None or is_over:
            return False
        return self._spent(room) + self.work(room) / 2 < self._share(room)

    def work(self, room: Room) -> float:
        """Core-seconds for one trial: the share should last for four rounds, and eight trials."""
        assert self.root
        two_epochs = self.root.learning_cost(self._history.data.profile, self._rows, room.gpus > 0)
        wanted = min(self._share(room) / max(8, 4 * room.workers), _MOST_EPOCHS / 2 * two_epochs)
        return max(wanted, _LEAST_SECONDS * room.cores / room.workers)

    def due(self, room: Room, outlook: Outlook) -> float:
        """The default pays where a network counts, and the best one cannot use more time itself."""
        handicap: float = _HANDICAP_IF_USELESS
        for best in [] if self.is_named else self.ranked(outlook)[:1]:
            is_done = outlook.latest[best].progress >= 1
            is_training = any(job.candidate == best for job in room.jobs)
            if is_done and best in outlook.useful:
                handicap = min(_HANDICAP, _LEAST_HANDICAP * 1.2 ** min(self._fruitless(), 20))
            elif (is_done or is_training) and outlook.is_contender(best, within=0.1):
                handicap = _HANDICAP
        return handicap * (self._spent(room) + self.work(room))

    def ask(self, room: Room, work_left: float) -> tuple[Candidate, Trial, tuple[str, ...]] | None:
        """A candidate, the trial that it starts from, and the moves between them."""
        assert self.root
        question = self._question(room, work_left)
        try:
            for trial in self._history.networks[self._told :]:
                if self.covers(trial.candidate):
                    self.searcher.tell(_result(trial))
            self._told = len(self._history.networks)
            if (proposal := self.searcher.ask(question)) is None:
                return None
            if proposal.parent not in question.parents:
                raise ValueError("a proposal's parent must be one of the question's")
        except Exception as error:  # It may be the user's code, and training need not end with it.
            self._has_failed = True
            self._warn(f"The searcher failed, and is asked no more: {error!r}")
            return None
        candidate = Candidate(self.root.views, proposal.network)
        return candidate, self._history.living[proposal.parent.trial], proposal.moves or ("other",)

    def _question(self, room: Room, work_left: float) -> Question:
        pending = [
            Proposal(_result(job.parent), _network(job.candidate), job.moves)
            for job in room.jobs
            if job.moves and job.parent and self.covers(job.candidate)
        ]
        return Question(
            [_result(trial) for trial in self.parents()],
            pending,
            room.workers,
            self.work(room),
            self._cost,
            self._most_cost(work_left * (GPU_SPEED_UP if room.gpus else 1)),
            room.elapsed,
            _CHOOSING_SHARE * self.work(room) / max(2, room.cores),
        )

    def _most_cost(self, work_left: float) -> float:
        """A network that could not see the data ten more times would never repay its size."""
        assert self.root
        most = max(work_left / (10 * self._rows), 1.8 * self._cost(_network(self.root)))
        if cap := self._history.settings.prediction_seconds:
            known = self.parents()[-1]
            headroom = (CAP_SHARE * cap - sum(known.view_costs)) / known.prediction_cost
            return min(most, headroom * self._cost(_network(known.candidate)))
        return most

    @property
    def _rows(self) -> int:
        """A few rows are seen many times over."""
        return max(self._history.data.profile.rows, 3000)

    def _share(self, room: Room) -> float:
        return NAMED_SHARE * room.cores * self._history.settings.seconds

    def _spent(self, room: Room) -> float:
        return self._history.searched + sum(job.work for job in room.jobs if job.moves)

    def _fruitless(self) -> int:
        """How many networks it has tried since the newest one in the blend."""
        newest = max((trial.number for trial in self._history.members()), default=0)
        return sum(bool(t.moves) and t.number > newest for t in self._history.networks)

    def _cost(self, network: ConvNet) -> float:
        """Core-seconds to train on one example."""
        assert self.root
        return network.cost(self.root.size(self._history.data.profile, 1)) / 2


def _network(candidate: Candidate) -> ConvNet:
    assert isinstance(candidate.learner, ConvNet)
    return candidate.learner


def _result(trial: Trial) -> Result:
    score = -math.log(trial.loss + 1e-6)
    return Result(trial.number, _network(trial.candidate), score, trial.training, trial.parent)
