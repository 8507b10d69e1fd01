"""What to do with a free core. A function of the history, the hardware and the time left.

Every piece of possible work has a `due` value, in core-seconds, and the lowest goes first. An
untried candidate is due after those before it in the portfolio. One that can improve is due in
proportion to what it has had, times a handicap if it is not expected to end up best. So slices grow
geometrically, the leader gets most of the time, and nothing that could still win is starved.
Only the architecture searcher, which is asked when its turn comes, keeps any state.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from upcurve.engine.events import Trial
from upcurve.engine.folds import holdout_rows
from upcurve.engine.outlook import Outlook
from upcurve.engine.situation import Machine, Situation
from upcurve.engine.tasks import ChooseBlend, Convert, Download, Job, Task
from upcurve.hardware import HERE, MOST_CORES_A_JOB
from upcurve.learners.specs import ConvNet, FineTune
from upcurve.model.candidate import Candidate
from upcurve.pretrained.catalogue import ENCODERS
from upcurve.search.entry import Entry
from upcurve.search.tuner import propose

#: The tuner is due at this multiple of what its candidates have had. A linear model gains least.
_TUNER_HANDICAP = {"bag": 24.0, "holdout": 24.0, "refit": 96.0}
_TUNED_PARENTS = 8
#: In multiples of one fold's fit. A network goes on from its weights; the others start again.
_LEAST_CONTINUATION = {"holdout": 0.3, "bag": 2, "refit": 3}
#: More folds are a sure gain, so a bag in the blend has them before most new candidates are tried.
_BAG_HASTE = 0.4
_FIRST_MODEL_WORK = 0.4
#: Core-seconds of extraction that justify a refit, however few rows they add.
_WORTHWHILE_EXTRACTION = 1.5
_CONVERSION_SECONDS = 15
#: Due values for a named searcher's first network, and for its trials: before all else.
_ROOT_DUE, _SEARCH_DUE = -2, -1


@dataclass(frozen=True)
class Widen:
    task: Task
    cores: int


@dataclass(frozen=True)
class _Option:
    due: float
    candidate: Candidate
    work: float
    least_rows: int
    parent: Trial | None = None
    moves: tuple[str, ...] = ()
    #: By default, as many as it can use.
    cores: int | None = None


@dataclass(frozen=True)
class _Step:
    """An option that is worked out only if its turn comes."""

    due: float
    take: Callable[[], Job | Widen | None]


def decide(situation: Situation) -> Task | Widen | None:
    free = situation.free
    # A download needs no core.
    names = (
        name for name in sorted(free, key=lambda n: -free[n]) if free[name] > 0 or name == HERE
    )
    steps = (_Scheduler(situation, Machine(situation, name)).decide() for name in names)
    return next(filter(None, steps), None)


class _Scheduler:
    def __init__(self, situation: Situation, machine: Machine) -> None:
        self.situation, self.machine, self.history = situation, machine, situation.history
        self.profile, self.work_left = self.history.data.profile, machine.work_left
        self.entries = {entry.candidate: entry for entry in situation.portfolio}
        self.busy = {job.candidate for job in situation.jobs}
        self.outlook = Outlook(self.history, self.work_left)
        self.exploration, self.room = situation.exploration, situation.room
        self.search_comes_first = self.exploration.comes_first(self.room)

    def decide(self) -> Task | Widen | None:
        if self.machine.seconds_left <= 0:
            return None
        fetch = self._fetch() if self.machine.name == HERE else None
        if fetch or self.machine.free <= 0:
            return fetch
        options: list[_Option | _Step] = [
            *self._widenings(),
            *self._openings(),
            *self._continuations(),
            *self._tuning(),
            *self._searching(),
        ]
        latest = self._due_of_the_unranked()
        for option in sorted((o for o in options if o.due <= latest), key=lambda o: o.due):
            if step := option.take() if isinstance(option, _Step) else self._job(option):
                return step
        return None

    def _due_of_the_unranked(self) -> float:
        """A trial that is being blended may lead. A moment's wait beats giving its cores away."""
        if not any(isinstance(task, ChooseBlend) for task in self.situation.running):
            return math.inf
        fresh = (self.history.living[number] for number in self.history.fresh)
        own = (t for t in fresh if t.machine == self.machine.name and t.progress < 1)
        wide = (t for t in own if t.work > 1 and self.machine.most_cores(t.candidate) > 1)
        return min((2 * self.history.behind(trial) for trial in wide), default=math.inf)

    def _widenings(self) -> Iterator[_Step]:
        """The leader takes every core that it can use. Another job waits its turn for them."""
        for job in self.machine.jobs:
            candidate, cores = job.candidate, self.situation.running[job]
            if cores < (most := self.machine.most_cores(candidate)):
                handicap = self.outlook.handicap(candidate) if candidate in self.outlook.gaps else 2
                work = self.history.spent.get(candidate, 0) + job.work + 1
                is_awaited = self.search_comes_first and self.exploration.covers(candidate)
                # Trees do more on a core each than together on two, so further folds can wait.
                is_urgent = candidate == self.outlook.leader and not job.adds_folds
                due = 0 if is_urgent or is_awaited else 2 * work * handicap
                yield _Step(due, partial(Widen, job, min(most, cores + self.machine.free)))

    def _openings(self) -> Iterator[_Option]:
        queued = sum(map(self._work_to_open, self.entries))
        generous = min(self.work_left / 1.5, max(8, 2 * sum(self.history.spent.values())))
        for entry, cost in self._untried():
            candidate = entry.candidate
            if self.situation.missing(candidate):
                continue
            queued += cost + candidate.learner.import_cost
            reluctance = max(
                0.3, (4 * (cost + candidate.learner.import_cost) / self.work_left) ** 2
            )
            work = self._first_slice(entry, cost, generous)
            due = queued * reluctance
            if self.search_comes_first and candidate == self.exploration.root:
                due = _ROOT_DUE if self.busy or self.history.spent else due
                work = max(work, self.exploration.work(self.room))
            yield _Option(due, candidate, work, self._least_rows(entry))

    def _work_to_open(self, candidate: Candidate) -> float:
        """A bag's one fold, or another's first 2 s. With more, a leader would shut others out."""
        trial = self.outlook.latest.get(candidate)
        if trial and candidate.learner.validation == "bag":
            return trial.fold_work
        return min(self.history.spent.get(candidate, 0), 2)

    def _first_slice(self, entry: Entry, least: float, generous: float) -> float:
        """What would use any time that it got has a glimpse. The rest has enough to finish."""
        candidate = entry.candidate
        if entry.most_rows:
            return _FIRST_MODEL_WORK
        if candidate.learner.validation == "holdout":
            return max(1.3 * least, min(generous, 5))
        whole = self.machine.cost(candidate, self._most_rows(candidate))
        # Against a finished lower rung a glimpse always loses, so it would only mislead.
        lower = self.outlook.latest.get(entry.after) if entry.after else None
        if lower and lower.progress >= 1 and whole < 0.7 * self.work_left:
            return 1.5 * whole
        if whole > generous / 2 and any(view.is_dear for view in candidate.views):
            return least
        # A bag that is cut short starts again, so one that nearly fits is let finish.
        if candidate.learner.validation == "bag" and whole < 1.5 * generous:
            return max(generous, 2.5 * whole)
        return generous

    def _untried(self) -> Iterator[tuple[Entry, float]]:
        """The entries that may be opened, each with the least work that would be of use."""
        for entry in self.situation.portfolio:
            if entry.candidate in self.history.spent or entry.candidate in self.busy:
                continue
            cost = self.machine.cost(entry.candidate, self._least_rows(entry))
            is_first = entry is self.situation.portfolio[0]
            if is_first or (
                self.machine.fits(entry.candidate, cost) and self._has_earned(entry, cost)
            ):
                yield entry, cost

    def _has_earned(self, entry: Entry, cost: float) -> bool:
        if entry.after is None:
            return True
        if (lower := self.outlook.latest.get(entry.after)) is None:
            return False
        # A network's work is lost when another takes over, so it is left to finish.
        is_network = entry.after.learner.validation == "holdout"
        has_had_enough = not is_network and self.history.spent[entry.after] > 1.5 * cost
        has_had_its_turn = lower.progress >= 1 or has_had_enough
        # Fine-tuning is dear, and does not make up for an encoder that is far behind another.
        if isinstance(entry.candidate.learner, FineTune):
            return has_had_its_turn and self.outlook.gaps[entry.after] < 0.5
        return has_had_its_turn and self.outlook.is_contender(entry.after, within=0.3)

    def _continuations(self) -> Iterator[_Option]:
        widest = max((trial.validated for trial in self.outlook.latest.values()), default=0)
        # Related networks learn much the same, so only as many go on as can each have a machine.
        places = max(len(self.situation.machines), self.room.cores // MOST_CORES_A_JOB)
        passed_over = self.exploration.ranked(self.outlook)[self.room.gpus or places :]
        for candidate, trial in self.outlook.latest.items():
            if candidate in self.busy or not self._can_build_on(candidate):
                continue
            if candidate in passed_over and candidate not in self.entries:
                continue
            spent, validation = self.history.behind(trial), candidate.learner.validation
            handicap = self.outlook.handicap(candidate)
            if trial.progress < 1:
                least = self._least_continuation(trial)
                work = self._slice(candidate, max(3 * spent, 2 * least, 1))
                if work > least and self.machine.fits(candidate, least):
                    yield _Option(2 * spent * handicap, candidate, work, trial.rows, trial)
            # More folds make a bag better. For a refit they only add rows to blend on.
            elif trial.has_more_folds and (validation == "bag" or trial.validated < widest):
                is_wanted = self.outlook.is_contender(candidate, within=0.005)
                if is_wanted and self.machine.fits(candidate, trial.fold_work + 0.1):
                    work = 6 * trial.fold_work + 0.5
                    due = spent * min(handicap, 2) * (_BAG_HASTE if validation == "bag" else 1)
                    yield _Option(due, candidate, work, trial.rows, trial)

    def _least_continuation(self, trial: Trial) -> float:
        """To fit again is worth while only once a good many more rows are extracted."""
        candidate = trial.candidate
        least = trial.fold_work * _LEAST_CONTINUATION[candidate.learner.validation]
        if candidate.learner.validation != "refit":
            return least
        more = min(trial.rows // 2, self.profile.rows - trial.rows)
        return least + min(self.machine.seeing(candidate, more), _WORTHWHILE_EXTRACTION)

    def _can_build_on(self, candidate: Candidate) -> bool:
        entry = self.entries.get(candidate)
        is_stopgap = entry and entry.most_rows and entry.most_rows < self.profile.rows
        is_outdone = is_stopgap and len(self.outlook.latest) > 1
        return not (
            is_outdone or candidate in self.history.failed or self.situation.missing(candidate)
        )

    def _slice(self, candidate: Candidate, wanted: float) -> float:
        """The last slice is planned to end at the deadline, rather than leave a useless remnant."""
        if self.search_comes_first:  # The cores are wanted back for the next round.
            return min(wanted, self.exploration.work(self.room))
        leader = self.outlook.leader
        leader_can_grow = (
            leader and leader != candidate and self.outlook.latest[leader].progress < 1
        )
        rival_is_coming = any(
            job.parent is None
            and job.candidate in self.entries
            and self.machine.most_cores(job.candidate) > 1
            for job in self.situation.jobs
        )
        is_fetching = any(isinstance(task, Download | Convert) for task in self.situation.running)
        if leader_can_grow or rival_is_coming or is_fetching:
            return min(wanted, self.work_left / 8)
        return self.work_left if wanted > 0.4 * self.work_left else wanted

    def _tuning(self) -> Iterator[_Option]:
        def cost(candidate: Candidate) -> float:
            fits = 2.5 if candidate.learner.validation == "refit" else 1
            return fits * self.outlook.latest[candidate].fold_work

        def is_tuned(candidate: Candidate) -> bool:
            return candidate not in self.entries and not isinstance(candidate.learner, ConvNet)

        def is_ready(candidate: Candidate) -> bool:
            """Unless it is a network, more rows would do more for it than other settings."""
            is_done = self.outlook.latest[candidate].progress >= 1
            return is_done or candidate.learner.validation == "holdout"

        tunable = (c for c in self.outlook.latest if not isinstance(c.learner, ConvNet))
        quick = [c for c in tunable if self.machine.fits(c, 1.3 * cost(c))]
        ranked = (c for c in self.outlook.ranked() if self._can_build_on(c) and is_ready(c))
        parents = [c for c in ranked if c in quick][:_TUNED_PARENTS]
        # In the last moments, whatever is quick enough is better than an idle core.
        parents = parents or [c for c in quick if not self.situation.missing(c)]
        seed = self.history.settings.reading.seed * 1_000_003 + self.situation.next_number
        if proposal := propose(parents, self.history.spent.keys() | self.busy, seed):
            child, parent = proposal
            trial = self.outlook.latest[parent]
            tuned = sum(work for c, work in self.history.spent.items() if is_tuned(c))
            tuned += sum(job.work / 4 for job in self.situation.jobs if is_tuned(job.candidate))
            # One that is still learning gets the time its parent had, so that they compare fairly.
            work = max(3, 6 * cost(parent)) if trial.progress >= 1 else cost(parent)
            handicap = _TUNER_HANDICAP[parent.learner.validation]
            handicap *= self.outlook.hopelessness(parent)
            yield _Option(handicap * (tuned + cost(parent) + 1), child, work, trial.rows)

    def _searching(self) -> Iterator[_Step]:
        root = self.exploration.root
        if root is None or not self.exploration.parents() or not self.machine.has_room_for(root):
            return
        has_time = self.machine.seconds_left > 0.5 + min(self.exploration.work(self.room), 3)
        if has_time and self.machine.has_memory_for_another(root):
            due = self.exploration.due(self.room, self.outlook)
            yield _Step(_SEARCH_DUE if self.search_comes_first else due, self._ask)

    def _ask(self) -> Job | None:
        if (answer := self.exploration.ask(self.room, self.work_left)) is None:
            return None
        candidate, parent, moves = answer
        cores = 1 if self.exploration.searcher.is_parallel and not self.room.gpus else None
        work = self.exploration.work(self.room)
        return self._job(_Option(0, candidate, work, parent.rows, parent, moves, cores))

    def _fetch(self) -> Task | None:
        """Download beside training. Convert once there is a model, if time allows."""
        underway = {type(task) for task in self.situation.running}
        can_convert = (
            self.history.blend
            and self.machine.free > 0
            and self.machine.seconds_left > _CONVERSION_SECONDS
        )
        files = (
            file for entry, _ in self._untried() for file in self.situation.missing(entry.candidate)
        )
        for encoder in dict.fromkeys(file.partition("/")[0] for file in files):
            if encoder in self.situation.unavailable:
                continue
            if any(
                f"{encoder}/{f}" not in self.situation.files for f in ENCODERS[encoder].hub_files
            ):
                if Download not in underway:
                    return Download(encoder, cores=0)
            elif can_convert and Convert not in underway:
                return Convert(encoder)
        return None

    def _job(self, option: _Option) -> Job | None:
        candidate = option.candidate
        if not self.machine.has_room_for(candidate):
            return None
        # A machine that lacks the parent's cache has to fill its own first.
        catching_up = self.machine.catching_up(candidate, option.least_rows)
        if catching_up and (
            catching_up > option.work or not self.machine.fits(candidate, catching_up)
        ):
            return None
        cores = option.cores or (
            self.machine.free if option.parent else max(1, self.machine.free // 2)
        )
        most_rows = max(self._most_rows(candidate), 2)
        if option.parent and option.parent.progress >= 1:  # More folds, cut from the same rows.
            most_rows = option.parent.rows
        return Job(
            self.situation.next_number,
            candidate,
            self.history.data.fingerprint,
            option.least_rows,
            most_rows,
            option.work + catching_up,
            self.situation.deadline,
            option.parent,
            self.history.settings.reading.seed,
            option.moves,
            self.history.settings.prediction_seconds,
            cores=min(cores, self.machine.most_cores(candidate)),
            gpu=self.machine.idlest_gpu() if candidate.uses_torch else None,
            machine=self.machine.name,
        )

    def _least_rows(self, entry: Entry) -> int:
        is_holdout = entry.candidate.learner.validation == "holdout"
        least = max(entry.least_rows, 2.5 * holdout_rows(self.profile.rows) if is_holdout else 0)
        return int(min(least, self.profile.rows))

    def _most_rows(self, candidate: Candidate) -> int:
        entry = self.entries.get(candidate)
        return min(
            self.machine.most_rows(candidate), (entry and entry.most_rows) or self.profile.rows
        )
