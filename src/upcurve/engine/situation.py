"""What the scheduler knows, and what follows for one machine: what fits, and at what cost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from upcurve.engine.exploration import Exploration, Room
from upcurve.engine.history import History
from upcurve.engine.tasks import Job, Task
from upcurve.hardware import MOST_CORES_A_JOB, Hardware
from upcurve.model.candidate import Candidate
from upcurve.search.entry import Entry

_MOST_JOBS_A_GPU = 2
#: What a worker with PyTorch holds, besides its data.
_TORCH_BYTES = 600 << 20


@dataclass(frozen=True)
class Situation:
    history: History
    portfolio: Sequence[Entry]
    exploration: Exploration
    machines: Mapping[str, Hardware]
    #: The tasks in progress, and the cores that each has now.
    running: Mapping[Task, int]
    now: float
    deadline: float
    #: The encoder files at hand, and the encoders that cannot be had.
    files: frozenset[str] = frozenset()
    unavailable: frozenset[str] = frozenset()
    next_number: int = 1

    @cached_property
    def jobs(self) -> list[Job]:
        return [task for task in self.running if isinstance(task, Job)]

    @cached_property
    def free(self) -> dict[str, int]:
        free = {name: hardware.cores for name, hardware in self.machines.items()}
        for task, cores in self.running.items():
            if task.machine in free:
                free[task.machine] -= cores
        return free

    @cached_property
    def room(self) -> Room:
        gpus = sum(hardware.gpus for hardware in self.machines.values())
        cores = sum(each.cores for each in self.machines.values() if each.gpus or not gpus)
        workers = min(cores, _MOST_JOBS_A_GPU * gpus) or cores
        elapsed = max(0, 1 - (self.deadline - self.now) / self.history.settings.seconds)
        return Room(self.jobs, cores, gpus, workers, elapsed)

    def missing(self, candidate: Candidate) -> list[str]:
        files = (*candidate.files(), *candidate.learner.starting_files())
        return [file for file in files if file not in self.files]


class Machine:
    def __init__(self, situation: Situation, name: str) -> None:
        self.name, self.free = name, situation.free[name]
        self._hardware = situation.machines[name]
        self._profile, self._on_gpu = situation.history.data.profile, situation.room.gpus > 0
        self.jobs = [job for job in situation.jobs if job.machine == name]
        self.seconds_left = situation.deadline - situation.now
        #: Core-seconds that any one candidate could still have.
        self.work_left = self.seconds_left * min(self._hardware.cores, MOST_CORES_A_JOB)
        trials = sorted(situation.history.living.values(), key=lambda trial: trial.rows)
        #: How many rows of each dear view each machine has in its cache.
        self._filled = {
            (view, trial.machine): trial.rows
            for trial in trials
            for view in trial.candidate.views
            if view.is_dear and trial.machine in situation.machines
        }
        whole = (key for key, rows in self._filled.items() if rows == self._profile.rows)
        self._cached = {view for view, machine in whole if machine == name}
        self._loaded = {type(candidate.learner) for candidate in situation.history.spent}

    def has_room_for(self, candidate: Candidate) -> bool:
        """Where there are GPUs, PyTorch runs on nothing else."""
        if candidate.uses_torch and self._on_gpu and self.idlest_gpu() is None:
            return False
        # Two jobs that fill one cache at once would each encode the same rows.
        filling = {view for job in self.jobs for view in job.candidate.views} - self._cached
        return not any(view.is_dear and view in filling for view in candidate.views)

    def idlest_gpu(self) -> int | None:
        users = [job.gpu for job in self.jobs]
        gpu = min(range(self._hardware.gpus), key=users.count, default=None)
        return gpu if users.count(gpu) < _MOST_JOBS_A_GPU else None

    def most_cores(self, candidate: Candidate) -> int:
        if not candidate.scales_with_cores(self._profile):
            return 1
        cores = self._hardware.cores
        if candidate.uses_torch and self._hardware.gpus:  # The cores only decode.
            cores = max(1, cores // (_MOST_JOBS_A_GPU * self._hardware.gpus + 1))
        return min(cores, MOST_CORES_A_JOB)

    def has_memory_for_another(self, network: Candidate) -> bool:
        """A child takes as many rows as its parent, which may have had the machine to itself."""
        each = network.learner.memory(network.size(self._profile, self.most_rows(network)))
        running = sum(job.uses_torch for job in self.jobs)
        return not running or (running + 1) * (each + _TORCH_BYTES) < self._hardware.memory

    def most_rows(self, candidate: Candidate) -> int:
        """As many as there are, within the memory that its share of the cores allows."""
        share = 0.5 * self._hardware.memory * self.most_cores(candidate) / self._hardware.cores
        fitting = int(share / candidate.learner.memory(candidate.size(self._profile, 1)))
        return min(self._profile.rows, fitting)

    def fits(self, candidate: Candidate, work: float) -> bool:
        """Whether it could finish, with a margin."""
        loading = 0.05 if type(candidate.learner) in self._loaded else candidate.learner.import_cost
        return 1.2 * work / self.most_cores(candidate) + loading < self.seconds_left

    def cost(self, candidate: Candidate, rows: int) -> float:
        learning = candidate.learning_cost(self._profile, rows, self._on_gpu)
        return self.seeing(candidate, rows) + learning

    def seeing(self, candidate: Candidate, rows: int) -> float:
        """Core-seconds to extract that many rows."""
        views = (view for view in candidate.views if view not in self._cached)
        return rows * sum(view.cost(self._profile) for view in views)

    def catching_up(self, candidate: Candidate, rows: int) -> float:
        """Core-seconds to compute here the rows that another machine has in its cache."""
        elsewhere = {view for view, machine in self._filled if machine != self.name}
        return sum(
            view.cost(self._profile) * max(0, rows - self._filled.get((view, self.name), 0))
            for view in candidate.views
            if view in elsewhere
        )
