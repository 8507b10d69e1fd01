"""What to do with a free core. A pure function of the history, the hardware and the time left.

Every piece of possible work has a `due` value, in core-seconds, and the lowest goes first. An
untried candidate is due after those before it in the portfolio. One that can improve is due in
proportion to what it has had, times a handicap if it is not expected to end up best. So slices grow
geometrically, the leader gets most of the time, and nothing that could still win is starved.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from upcurve.engine.events import Trial
from upcurve.engine.folds import holdout_rows
from upcurve.engine.history import History
from upcurve.engine.outlook import Outlook
from upcurve.engine.tasks import Convert, Download, Job, Task
from upcurve.hardware import Hardware
from upcurve.model.candidate import Candidate
from upcurve.pretrained.catalogue import ENCODERS
from upcurve.search.entry import Entry
from upcurve.search.tuner import propose

#: The tuner is due at this multiple of what its candidates have had.
_TUNER_HANDICAP = 24
_TUNED_PARENTS = 8
#: In multiples of one fold's fit. A network goes on from its weights; the others start again.
_LEAST_CONTINUATION = {"holdout": 0.3, "bag": 2, "refit": 3}
_FIRST_MODEL_WORK = 0.4
_CONVERSION_SECONDS = 15
_MOST_CORES_A_JOB, _MOST_JOBS_A_GPU = 16, 2


@dataclass(frozen=True)
class Situation:
    history: History
    portfolio: Sequence[Entry]
    hardware: Hardware
    #: The tasks in progress, and the cores that each has now.
    running: Mapping[Task, int]
    now: float
    deadline: float
    #: The encoder files at hand, and the encoders that cannot be had.
    files: frozenset[str] = frozenset()
    unavailable: frozenset[str] = frozenset()
    next_number: int = 1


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


@dataclass(frozen=True)
class _Widening:
    due: float
    step: Widen


def decide(situation: Situation) -> Task | Widen | None:
    return _Scheduler(situation).decide()


class _Scheduler:
    def __init__(self, situation: Situation) -> None:
        self.situation, self.history = situation, situation.history
        self.hardware, self.profile = situation.hardware, situation.history.data.profile
        self.entries = {entry.candidate: entry for entry in situation.portfolio}
        self.jobs = [task for task in situation.running if isinstance(task, Job)]
        self.busy = {job.candidate for job in self.jobs}
        self.free = self.hardware.cores - sum(situation.running.values())
        self.seconds_left = situation.deadline - situation.now
        self.work_left = self.seconds_left * self.hardware.cores
        self.outlook = Outlook(self.history, self.work_left)
        whole = (c for c, trial in self.outlook.latest.items() if trial.rows == self.profile.rows)
        self.cached = {view for candidate in whole for view in candidate.views if view.is_dear}
        self.loaded = {type(candidate.learner) for candidate in self.history.spent}

    def decide(self) -> Task | Widen | None:
        if self.seconds_left <= 0:
            return None
        if (fetch := self._fetch()) or self.free <= 0:
            return fetch
        options: list[_Option | _Widening] = [
            *self._widenings(),
            *self._openings(),
            *self._continuations(),
            *self._tuning(),
        ]
        for option in sorted(options, key=lambda option: option.due):
            if step := option.step if isinstance(option, _Widening) else self._job(option):
                return step
        return None

    def _widenings(self) -> Iterator[_Widening]:
        """The leader takes every core that it can use. Another job waits its turn for them."""
        for job in self.jobs:
            candidate, cores = job.candidate, self.situation.running[job]
            if cores < (most := self._most_cores(candidate)):
                handicap = self.outlook.handicap(candidate) if candidate in self.outlook.gaps else 2
                work = self.history.spent.get(candidate, 0) + job.work + 1
                due = 0 if candidate == self.outlook.leader else 2 * work * handicap
                yield _Widening(due, Widen(job, min(most, cores + self.free)))

    def _openings(self) -> Iterator[_Option]:
        queued = sum(min(self.history.spent.get(candidate, 0), 2) for candidate in self.entries)
        generous = min(self.work_left / 1.5, max(8, 2 * sum(self.history.spent.values())))
        for entry, cost in self._untried():
            candidate = entry.candidate
            if self._missing(candidate):
                continue
            queued += cost + candidate.learner.import_cost
            reluctance = max(
                0.3, (4 * (cost + candidate.learner.import_cost) / self.work_left) ** 2
            )
            work = self._first_slice(entry, cost, generous)
            yield _Option(queued * reluctance, candidate, work, self._least_rows(entry))

    def _first_slice(self, entry: Entry, least: float, generous: float) -> float:
        """What would use any time that it got has a glimpse. The rest has enough to finish."""
        candidate = entry.candidate
        if entry.most_rows:
            return _FIRST_MODEL_WORK
        if candidate.learner.validation == "holdout":
            return max(1.3 * least, min(generous, 5))
        whole = self._cost(candidate, self._most_rows(candidate))
        # Against a finished lower rung a glimpse always loses, so it would only mislead.
        lower = self.outlook.latest.get(entry.after) if entry.after else None
        if lower and lower.progress >= 1 and whole < 0.7 * self.work_left:
            return 1.5 * whole
        is_dear = whole > generous / 2 and any(view.is_dear for view in candidate.views)
        return least if is_dear else generous

    def _untried(self) -> Iterator[tuple[Entry, float]]:
        """The entries that may be opened, each with the least work that would be of use."""
        for entry in self.situation.portfolio:
            if entry.candidate in self.history.spent or entry.candidate in self.busy:
                continue
            cost = self._cost(entry.candidate, self._least_rows(entry))
            is_first = entry is self.situation.portfolio[0]
            if is_first or (self._fits(entry.candidate, cost) and self._has_earned(entry, cost)):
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
        return has_had_its_turn and self.outlook.is_contender(entry.after, within=0.3)

    def _continuations(self) -> Iterator[_Option]:
        widest = max((trial.validated for trial in self.outlook.latest.values()), default=0)
        for candidate, trial in self.outlook.latest.items():
            if candidate in self.busy or not self._can_build_on(candidate):
                continue
            spent, validation = self.history.spent[candidate], candidate.learner.validation
            handicap = self.outlook.handicap(candidate)
            if trial.progress < 1:
                least = trial.fold_work * _LEAST_CONTINUATION[validation]
                work = self._slice(candidate, max(3 * spent, 2 * least, 1))
                if work > least and self._fits(candidate, least):
                    yield _Option(2 * spent * handicap, candidate, work, trial.rows, trial)
            # More folds make a bag better. For a refit they only add rows to blend on.
            elif trial.has_more_folds and (validation == "bag" or trial.validated < widest):
                is_wanted = self.outlook.is_contender(candidate, within=0.005)
                if is_wanted and self._fits(candidate, trial.fold_work + 0.1):
                    work = 6 * trial.fold_work + 0.5
                    yield _Option(spent * min(handicap, 2), candidate, work, trial.rows, trial)

    def _can_build_on(self, candidate: Candidate) -> bool:
        entry = self.entries.get(candidate)
        is_stopgap = entry and entry.most_rows and entry.most_rows < self.profile.rows
        is_outdone = is_stopgap and len(self.outlook.latest) > 1
        return not (is_outdone or candidate in self.history.failed or self._missing(candidate))

    def _slice(self, candidate: Candidate, wanted: float) -> float:
        """The last slice is planned to end at the deadline, rather than leave a useless remnant."""
        leader = self.outlook.leader
        leader_can_grow = (
            leader and leader != candidate and self.outlook.latest[leader].progress < 1
        )
        rival_is_coming = any(
            job.parent is None
            and job.candidate in self.entries
            and self._most_cores(job.candidate) > 1
            for job in self.jobs
        )
        is_fetching = any(isinstance(task, Download | Convert) for task in self.situation.running)
        if leader_can_grow or rival_is_coming or is_fetching:
            return min(wanted, self.work_left / 8)
        return self.work_left if wanted > 0.4 * self.work_left else wanted

    def _tuning(self) -> Iterator[_Option]:
        def cost(candidate: Candidate) -> float:
            fits = 2.5 if candidate.learner.validation == "refit" else 1
            return fits * self.outlook.latest[candidate].fold_work

        def is_ready(candidate: Candidate) -> bool:
            """Unless it is a network, more rows would do more for it than other settings."""
            is_done = self.outlook.latest[candidate].progress >= 1
            return is_done or candidate.learner.validation == "holdout"

        quick = [c for c in self.outlook.latest if self._fits(c, 1.3 * cost(c))]
        ranked = (c for c in self.outlook.ranked() if self._can_build_on(c) and is_ready(c))
        parents = [c for c in ranked if c in quick][:_TUNED_PARENTS]
        # In the last moments, whatever is quick enough is better than an idle core.
        parents = parents or [c for c in quick if not self._missing(c)]
        seed = self.history.settings.reading.seed * 1_000_003 + self.situation.next_number
        if proposal := propose(parents, self.history.spent.keys() | self.busy, seed):
            child, parent = proposal
            trial = self.outlook.latest[parent]
            tuned = sum(work for c, work in self.history.spent.items() if c not in self.entries)
            tuned += sum(job.work / 4 for job in self.jobs if job.candidate not in self.entries)
            # One that is still learning gets the time its parent had, so that they compare fairly.
            work = max(3, 6 * cost(parent)) if trial.progress >= 1 else cost(parent)
            yield _Option(_TUNER_HANDICAP * (tuned + cost(parent) + 1), child, work, trial.rows)

    def _fetch(self) -> Task | None:
        """Download beside training. Convert once there is a model, if time allows."""
        underway = {type(task) for task in self.situation.running}
        can_convert = (
            self.history.blend and self.free > 0 and self.seconds_left > _CONVERSION_SECONDS
        )
        files = (file for entry, _ in self._untried() for file in self._missing(entry.candidate))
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
        candidate, gpu = option.candidate, None
        if candidate.uses_torch and self.hardware.gpus:
            users = [job.gpu for job in self.jobs]
            gpu = min(range(self.hardware.gpus), key=users.count)
            if users.count(gpu) >= _MOST_JOBS_A_GPU:
                return None
        if self._would_repeat_encoding(candidate):
            return None
        cores = self.free if option.parent else max(1, self.free // 2)
        most_rows = max(self._most_rows(candidate), 2)
        if option.parent and option.parent.progress >= 1:  # More folds, cut from the same rows.
            most_rows = option.parent.rows
        return Job(
            self.situation.next_number,
            candidate,
            self.history.data.fingerprint,
            option.least_rows,
            most_rows,
            option.work,
            self.situation.deadline,
            option.parent,
            self.history.settings.reading.seed,
            cores=min(cores, self._most_cores(candidate)),
            gpu=gpu,
        )

    def _would_repeat_encoding(self, candidate: Candidate) -> bool:
        """Two jobs that fill one cache at once would each encode the same rows."""
        filling = {view for job in self.jobs for view in job.candidate.views} - self.cached
        return any(view.is_dear and view in filling for view in candidate.views)

    def _most_cores(self, candidate: Candidate) -> int:
        if not candidate.scales_with_cores(self.profile):
            return 1
        if candidate.uses_torch and self.hardware.gpus:  # The cores only decode.
            return max(1, self.hardware.cores // (_MOST_JOBS_A_GPU * self.hardware.gpus + 1))
        return min(self.hardware.cores, _MOST_CORES_A_JOB)

    def _fits(self, candidate: Candidate, work: float) -> bool:
        """Whether it could finish, with a margin."""
        loading = 0.05 if type(candidate.learner) in self.loaded else candidate.learner.import_cost
        return 1.2 * work / self._most_cores(candidate) + loading < self.seconds_left

    def _missing(self, candidate: Candidate) -> list[str]:
        files = (*candidate.files(), *candidate.learner.starting_files())
        return [file for file in files if file not in self.situation.files]

    def _cost(self, candidate: Candidate, rows: int) -> float:
        learning = candidate.learning_cost(self.profile, rows, self.hardware.gpus > 0)
        views = (view for view in candidate.views if view not in self.cached)
        return rows * sum(view.cost(self.profile) for view in views) + learning

    def _least_rows(self, entry: Entry) -> int:
        is_holdout = entry.candidate.learner.validation == "holdout"
        least = max(entry.least_rows, 2.5 * holdout_rows(self.profile.rows) if is_holdout else 0)
        return int(min(least, self.profile.rows))

    def _most_rows(self, candidate: Candidate) -> int:
        """As many as there are, within the memory that its share of the cores allows."""
        share = 0.5 * self.hardware.memory * self._most_cores(candidate) / self.hardware.cores
        fitting = int(share / candidate.learner.memory(candidate.size(self.profile, 1)))
        entry = self.entries.get(candidate)
        return min(self.profile.rows, fitting, (entry and entry.most_rows) or fitting)
