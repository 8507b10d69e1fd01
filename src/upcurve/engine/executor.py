"""Running tasks in local worker processes."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import NamedTuple, Protocol

from upcurve.engine.folder import cache_folder, log_path
from upcurve.engine.process import Child
from upcurve.engine.tasks import Task, Workspace
from upcurve.errors import UpcurveError
from upcurve.hardware import HERE, Hardware

_WORKER = "upcurve.engine.worker"
_MEMORY_SECONDS = 0.04
_TRAINING = ("upcurve.engine.trial", "upcurve.learners.trees")
#: What else the first seconds of a run may import.
_EARLY = (
    *(f"upcurve.data.{name}" for name in ("prepare", "sources", "audio", "video", "scenes")),
    *(f"upcurve.views.{name}" for name in ("table", "ngrams", "pixels", "sequences", "sound")),
    *("upcurve.views.embedding", "upcurve.engine.blend", "upcurve.learners.ridge"),
    *("PIL.JpegImagePlugin", "scipy.cluster.hierarchy", "scipy.sparse.csgraph", "sklearn.svm"),
)
#: Workers that no run has taken yet, without PyTorch and with it.
_spares: dict[bool, list[Child]] = {False: [], True: []}


class Outcome(NamedTuple):
    task: Task
    #: The handler's result, or an `UpcurveError`.
    result: object


class Lost(UpcurveError):
    """The machine that had the task is gone."""


class Executor(Protocol):
    def machines(self) -> Mapping[str, Hardware]:
        """Those that can take a task now, by name."""

    def submit(self, task: Task) -> None: ...

    def widen(self, task: Task, cores: int) -> None:
        """Grant a running task more cores."""

    def abort(self, task: Task, cause: str) -> None:
        """Kill a task. Its outcome is an error with this cause."""

    def wait(self, seconds: float) -> Outcome | None:
        """The next task to end, if one does in time."""

    def close(self) -> None:
        """Kill everything."""


def warm_up(workers: int = 2, torch_workers: int = 0) -> None:
    """Start workers and wait for their imports, so that the next runs in this process need not.

    A run takes only those that it needs.
    """
    new = {
        False: [Child(_WORKER, *_TRAINING, *_EARLY) for _ in range(workers)],
        True: [
            Child(_WORKER, _TRAINING[0], "upcurve.learners.convnet") for _ in range(torch_workers)
        ],
    }
    for uses_torch, children in new.items():
        _spares[uses_torch] += [child for child in children if child.wait_until_ready()]


@dataclass(eq=False)
class _Worker:
    child: Child
    uses_torch: bool
    gpu: int | None
    task: Task | None = None
    cause_of_death: str | None = None


class _Death(UpcurveError):
    pass


class LocalExecutor:
    """Long-lived workers. Those with PyTorch are kept apart: on macOS it clashes with LightGBM."""

    def __init__(self, workspace: Workspace, hardware: Hardware) -> None:
        self._workspace, self._hardware = workspace, hardware
        self._messages: SimpleQueue[tuple[_Worker, object]] = SimpleQueue()
        cache_folder(workspace.run).mkdir(exist_ok=True)
        self._workers: list[_Worker] = []
        self._next_measurement = 0.0
        self._spawn(False, None)
        if hardware.cores > 1:  # It imports while the first one reads.
            self._spawn(False, None, *_TRAINING)

    def machines(self) -> Mapping[str, Hardware]:
        return {HERE: self._hardware}

    def submit(self, task: Task) -> None:
        idle = (w for w in self._workers if w.task is None and w.cause_of_death is None)
        # A worker stays with one GPU, because it holds memory on each that it has touched.
        suitable = (w for w in idle if (w.uses_torch, w.gpu) == (task.uses_torch, task.gpu))
        worker = next(suitable, None) or self._spawn(task.uses_torch, task.gpu)
        worker.task = task
        worker.child.send(task)

    def widen(self, task: Task, cores: int) -> None:
        self._worker_of(task).child.send(cores)

    def abort(self, task: Task, cause: str) -> None:
        self._kill(self._worker_of(task), cause)

    def wait(self, seconds: float) -> Outcome | None:
        if time.monotonic() > self._next_measurement:
            self._next_measurement = time.monotonic() + _MEMORY_SECONDS
            self._enforce_memory()
        try:
            worker, result = self._messages.get(timeout=max(0, seconds))
        except Empty:
            return None
        task, worker.task = worker.task, None
        if isinstance(result, _Death):
            with suppress(ValueError):
                self._workers.remove(worker)
        return Outcome(task, result) if task else None

    def close(self) -> None:
        for worker in self._workers:
            worker.child.kill()
        for worker in self._workers:
            worker.child.wait()

    def _spawn(self, uses_torch: bool, gpu: int | None, *preloaded: str) -> _Worker:
        spares = _spares[uses_torch]
        worker = _Worker(spares.pop(0) if spares else Child(_WORKER, *preloaded), uses_torch, gpu)

        def pass_on(result: object) -> None:
            self._messages.put((worker, result))

        def mourn(how: str) -> None:
            pass_on(_Death(worker.cause_of_death or f"its worker died ({how})"))

        worker.child.listen(log_path(self._workspace.run), pass_on, mourn)
        worker.child.send(self._workspace)
        self._workers.append(worker)
        return worker

    def _worker_of(self, task: Task) -> _Worker:
        return next(worker for worker in self._workers if worker.task is task)

    def _kill(self, worker: _Worker, cause: str) -> None:
        worker.cause_of_death = worker.cause_of_death or cause
        worker.child.kill()
        worker.child.wait()
        if worker.task is None:
            self._workers.remove(worker)

    def _enforce_memory(self) -> None:
        sizes, limit = {w: w.child.memory() for w in self._workers}, self._hardware.memory
        if sum(sizes.values()) > limit:
            victim = max(sizes, key=lambda worker: (worker.task is None, sizes[worker]))
            self._kill(victim, f"it ran out of memory (the limit is {limit / 2**30:.2g} GB)")
