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
from upcurve.engine.tasks import Convert, Download, Job, Task
from upcurve.hardware import Hardware
from upcurve.model.candidate import Candidate
from upcurve.pretrained.catalogue import ENCODERS, GRAPH
from upcurve.search.portfolio import Entry
from upcurve.search.tuner import propose

#: Loss is assumed to fall as this power of the work, while a candidate can still use more.
_LEARNING_CURVE = -0.3
_WORST_HANDICAP = 24
#: The tuner is due at this multiple of what its candidates have had.
_TUNER_HANDICAP = 12
_CONVERSION_SECONDS = 15
_MOST_CORES_A_JOB = 16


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
        ratios = self.history.standings.ratios
        self.latest = {c: t for c, t in self.history.latest().items() if t.number in ratios}
        projected = {
            c: ratios[t.number] * self._growth(t) ** _LEARNING_CURVE for c, t in self.latest.items()
        }
        best = min(projected.values(), default=1)
        #: Each candidate's expected final loss, over the lowest.
        self.outlook = {
            candidate: (loss + 1e-9) / (best + 1e-9) for candidate, loss in projected.items()
        }
        self.members = self.history.members()
        promising = (self.history.living.get(n) for n in self.history.standings.promising)
        self.useful = {trial.candidate for trial in (*self.members, *promising) if trial}

    def decide(self) -> Task | Widen | None:
        if self.seconds_left <= 0:
            return None
        if fetch := self._fetch():
            return fetch
        if self.free <= 0:
            return None
        # A candidate that has proved itself takes the cores. First trials run side by side.
        if widen := self._widen([job for job in self.jobs if job.parent]):
            return widen
        options = [*self._openings(), *self._continuations(), *self._tuning()]
        for option in sorted(options, key=lambda option: option.due):
            if job := self._job(option):
                return job
        return self._widen(self.jobs)

    def _growth(self, trial: Trial) -> float:
        """How many times its work so far a candidate could still use and get."""
        spent = self.history.spent[trial.candidate] + 1e-3
        return min(1 / max(trial.progress, 1e-6), 1 + 0.7 * max(0, self.work_left) / spent)

    def _untried(self) -> Iterator[tuple[Entry, float]]:
        """The entries that may be opened, each with the least work that would be of use."""
        for entry in self.situation.portfolio:
            if entry.candidate in self.history.spent or entry.candidate in self.busy:
                continue
            cost = self._cost(entry.candidate, self._least_rows(entry))
            is_first = not self.history.spent and entry is self.situation.portfolio[0]
            if is_first or (self._fits(entry.candidate, cost) and self._has_earned(entry, cost)):
                yield entry, cost

    def _has_earned(self, entry: Entry, cost: float) -> bool:
        if entry.after is None:
            return True
        if (lower := self.latest.get(entry.after)) is None:
            return False
        has_had_its_turn = lower.progress >= 1 or self.history.spent[entry.after] > 1.5 * cost
        return has_had_its_turn and (entry.after in self.useful or self.outlook[entry.after] < 1.3)

    def _openings(self) -> Iterator[_Option]:
        queued = sum(min(self.history.spent.get(c, 0), 2) for c in self.entries)
        elapsed = sum(self.history.spent.values())
        for entry, cost in self._untried():
            if self._missing(entry.candidate):
                continue
            with_imports = cost + entry.candidate.learner.import_cost
            queued += with_imports
            reluctance = max(0.3, (4 * with_imports / self.work_left) ** 2)
            # All its rows at once if that is cheap enough; otherwise a glimpse.
            generous = min(self.work_left / 2.2, max(5, elapsed))
            whole = self._cost(entry.candidate, self._most_rows(entry.candidate))
            if entry.most_rows:
                work = min(0.4, generous)
            else:
                work = generous if whole < generous or not self._scales(entry.candidate) else cost
            yield _Option(queued * reluctance, entry.candidate, work, self._least_rows(entry))

    def _continuations(self) -> Iterator[_Option]:
        widest = max((trial.validated for trial in self.members), default=0)
        fresh = {self.history.living[number].candidate for number in self.history.fresh}
        for candidate, trial in self.latest.items():
            entry = self.entries.get(candidate)
            if (
                candidate in self.busy | fresh
                or candidate in self.history.failed
                or self._missing(candidate)
            ):
                continue
            if entry and entry.most_rows and trial.rows < self.profile.rows:
                continue
            spent, validation = self.history.spent[candidate], candidate.learner.validation
            handicap = min(self.outlook[candidate] ** 3, 4 if candidate in self.useful else 99)
            handicap = 1 if self.outlook[candidate] == 1 else min(3 * handicap, _WORST_HANDICAP)
            if trial.progress < 1:
                # Networks go on from their weights. The others start again, so need more.
                least = trial.fold_work * {"holdout": 0.3, "bag": 1.5, "refit": 3}[validation]
                work = self._slice(max(3 * spent, 2 * least, 1), is_leader=handicap == 1)
                if work > least and self._fits(candidate, least):
                    yield _Option(2 * spent * handicap, candidate, work, trial.rows, trial)
            elif trial.has_more_folds and (validation == "bag" or trial.validated < widest):
                is_wanted = candidate in self.useful or (
                    validation == "bag" and self.outlook[candidate] < 1.005
                )
                if is_wanted and self._fits(candidate, trial.fold_work):
                    work = 6 * trial.fold_work + 0.5
                    yield _Option(spent * min(handicap, 2), candidate, work, trial.rows, trial)

    def _slice(self, wanted: float, is_leader: bool) -> float:
        """The last slice is planned to end at the deadline, rather than leave a useless remnant."""
        rivals_can_grow = any(
            self.outlook[c] == 1 and t.progress < 1 for c, t in self.latest.items()
        )
        if not is_leader and rivals_can_grow:
            return min(wanted, self.work_left / 5)
        return self.work_left if wanted > 0.4 * self.work_left else wanted

    def _tuning(self) -> Iterator[_Option]:
        def cost(trial: Trial) -> float:
            return trial.fold_work * (2.5 if trial.candidate.learner.validation == "refit" else 1)

        affordable = [
            c
            for c, t in self.latest.items()
            if self._fits(c, 1.5 * cost(t)) and not self._missing(c)
        ]
        ranked = sorted(affordable, key=lambda c: (c not in self.useful, self.outlook[c]))[:8]
        seed = self.history.settings.reading.seed * 1_000_003 + self.situation.next_number
        if proposal := propose(ranked, self.history.spent.keys() | self.busy, seed):
            child, parent = proposal
            tuned = sum(work for c, work in self.history.spent.items() if c not in self.entries)
            trial = self.latest[parent]
            is_cheap = trial.progress >= 1 and parent.learner.validation != "holdout"
            work = max(3, 5 * cost(trial)) if is_cheap else cost(trial)
            yield _Option(
                _TUNER_HANDICAP * (tuned + cost(trial)) + 5,
                child,
                work,
                min(trial.rows, 1000 if is_cheap else trial.rows),
            )

    def _fetch(self) -> Task | None:
        """Download beside training. Convert once there is a model, if time allows."""
        underway = [task for task in self.situation.running if isinstance(task, Download | Convert)]
        for entry, _ in self._untried():
            for file in self._missing(entry.candidate):
                encoder, _, name = file.partition("/")
                if encoder in self.situation.unavailable:
                    break
                if (
                    name != GRAPH
                    or not {f"{encoder}/{f}" for f in ENCODERS[encoder].hub_files}
                    <= self.situation.files
                ):
                    if not any(isinstance(task, Download) for task in underway):
                        return Download(encoder, cores=0)
                elif (
                    self.members
                    and self.free > 0
                    and self.seconds_left > _CONVERSION_SECONDS
                    and not any(isinstance(task, Convert) for task in underway)
                ):
                    return Convert(encoder)
        return None

    def _widen(self, jobs: Sequence[Job]) -> Widen | None:
        for job in jobs:
            cores = self.situation.running[job]
            if cores < (most := self._most_cores(job.candidate)):
                return Widen(job, min(most, cores + self.free))
        return None

    def _job(self, option: _Option) -> Job | None:
        candidate, gpu = option.candidate, None
        if candidate.uses_torch and self.hardware.gpus:
            users = [job.gpu for job in self.jobs]
            gpu = min(range(self.hardware.gpus), key=users.count)
            if users.count(gpu) >= 2:
                return None
        cores = min(
            self._most_cores(candidate), self.free if option.parent else max(1, self.free // 2)
        )
        most_rows = self._most_rows(candidate)
        return Job(
            self.situation.next_number,
            candidate,
            self.history.data.fingerprint,
            option.least_rows,
            max(most_rows, option.least_rows),
            option.work,
            self.situation.deadline,
            option.parent,
            self.history.settings.reading.seed,
            cores=cores,
            gpu=gpu,
        )

    def _scales(self, candidate: Candidate) -> bool:
        return candidate.scales_with_cores(self.profile)

    def _most_cores(self, candidate: Candidate) -> int:
        if not self._scales(candidate):
            return 1
        if candidate.uses_torch and self.hardware.gpus:  # The cores only decode.
            return max(1, self.hardware.cores // (2 * self.hardware.gpus + 1))
        return min(self.hardware.cores, _MOST_CORES_A_JOB)

    def _fits(self, candidate: Candidate, work: float) -> bool:
        """Whether it could finish, with a margin."""
        is_loaded = any(type(c.learner) is type(candidate.learner) for c in self.history.spent)
        loading = 0.05 if is_loaded else candidate.learner.import_cost
        return 1.2 * work / self._most_cores(candidate) + loading < self.seconds_left

    def _missing(self, candidate: Candidate) -> list[str]:
        files = (*candidate.files(), *candidate.learner.starting_files())
        return [file for file in files if file not in self.situation.files]

    def _cost(self, candidate: Candidate, rows: int) -> float:
        learning = candidate.learning_cost(self.profile, rows, self.hardware.gpus > 0)
        return rows * candidate.view_cost(self.profile) + learning

    def _least_rows(self, entry: Entry) -> int:
        is_holdout = entry.candidate.learner.validation == "holdout"
        least = max(entry.least_rows, 2.5 * holdout_rows(self.profile.rows) if is_holdout else 0)
        return int(min(least, self.profile.rows))

    def _most_rows(self, candidate: Candidate) -> int:
        """As many as there are, within the memory that its cores' share allows."""
        share = 0.5 * self.hardware.memory * self._most_cores(candidate) / self.hardware.cores
        per_row = candidate.learner.memory(candidate.size(self.profile, 1))
        entry = self.entries.get(candidate)
        return int(min(self.profile.rows, share / per_row, (entry and entry.most_rows) or 1e18))
