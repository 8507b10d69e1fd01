"""Running tasks in local worker processes."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import NamedTuple, Protocol

import psutil

from upcurve.engine.folder import cache_folder
from upcurve.engine.tasks import Task, Workspace
from upcurve.errors import UpcurveError

_ENVIRONMENT = {
    # A worker starts on one thread, and takes more only as its task is granted them.
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
    "TOKENIZERS_PARALLELISM": "false",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    # Without these, glibc hands large tensors back to the kernel and faults them in at every step.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}


class Outcome(NamedTuple):
    task: Task
    #: The handler's result, or an `UpcurveError`.
    result: object


class Executor(Protocol):
    def submit(self, task: Task) -> None: ...

    def widen(self, task: Task, cores: int) -> None:
        """Grant a running task more cores."""

    def abort(self, task: Task, cause: str) -> None:
        """Kill a task. Its outcome is an error with this cause."""

    def wait(self, seconds: float) -> Outcome | None:
        """The next task to end, if one does in time."""

    def close(self) -> None:
        """Kill everything."""


class LocalExecutor:
    """Long-lived workers. Those with PyTorch are kept apart: on macOS it clashes with LightGBM."""

    def __init__(self, workspace: Workspace, cores: int, memory: int) -> None:
        self._workspace, self._memory = workspace, memory
        self._messages: SimpleQueue[tuple[_Worker, object]] = SimpleQueue()
        cache_folder(workspace.run).mkdir(exist_ok=True)
        self._workers: list[_Worker] = []
        self._spawn(uses_torch=False)
        if cores > 1:  # It imports while the first one reads.
            self._spawn(False, "upcurve.engine.trial", "upcurve.learners.trees")

    def submit(self, task: Task) -> None:
        idle = (w for w in self._workers if w.task is None and w.cause_of_death is None)
        suitable = (worker for worker in idle if worker.uses_torch == task.uses_torch)
        worker = next(suitable, None) or self._spawn(task.uses_torch)
        worker.task = task
        worker.send(task)

    def widen(self, task: Task, cores: int) -> None:
        self._worker_of(task).send(cores)

    def abort(self, task: Task, cause: str) -> None:
        self._kill(self._worker_of(task), cause)

    def wait(self, seconds: float) -> Outcome | None:
        self._enforce_memory()
        try:
            worker, result = self._messages.get(timeout=max(0, seconds))
        except Empty:
            return None
        task, worker.task = worker.task, None
        if isinstance(result, _Death) and worker in self._workers:
            self._workers.remove(worker)
        return Outcome(task, result) if task else None

    def close(self) -> None:
        for worker in self._workers:
            worker.process.kill()
        for worker in self._workers:
            worker.process.wait()

    def _spawn(self, uses_torch: bool, *preloaded: str) -> "_Worker":
        self._workers.append(_Worker(self._workspace, uses_torch, preloaded, self._messages))
        return self._workers[-1]

    def _worker_of(self, task: Task) -> "_Worker":
        return next(worker for worker in self._workers if worker.task is task)

    def _kill(self, worker: "_Worker", cause: str) -> None:
        worker.cause_of_death = worker.cause_of_death or cause
        worker.process.kill()
        worker.process.wait()
        if worker.task is None:
            self._workers.remove(worker)

    def _enforce_memory(self) -> None:
        sizes = {worker: worker.memory() for worker in self._workers}
        if sum(sizes.values()) > self._memory:
            victim = max(sizes, key=lambda worker: (worker.task is None, sizes[worker]))
            self._kill(victim, f"it ran out of memory (the limit is {self._memory / 2**30:.2g} GB)")


class _Death(UpcurveError):
    pass


class _Worker:
    def __init__(
        self,
        workspace: Workspace,
        uses_torch: bool,
        preloaded: tuple[str, ...],
        messages: "SimpleQueue[tuple[_Worker, object]]",
    ) -> None:
        self.uses_torch = uses_torch
        self.task: Task | None = None
        self.cause_of_death: str | None = None
        command = [sys.executable, "-P", "-m", "upcurve.engine.worker"]
        with (cache_folder(workspace.run) / "workers.log").open("ab") as log:
            self.process = subprocess.Popen(
                [*command, str(workspace.run), str(workspace.encoders), *preloaded],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=os.environ | _ENVIRONMENT,
                start_new_session=True,  # Ctrl-C is for the supervisor to act on.
            )
        threading.Thread(target=self._listen, args=(messages,), daemon=True).start()

    def send(self, message: object) -> None:
        assert self.process.stdin
        with suppress(BrokenPipeError, ValueError):  # It has died, and `_listen` reports that.
            self.process.stdin.write(pickle.dumps(message))
            self.process.stdin.flush()

    def memory(self) -> int:
        """Resident bytes, less the files that it maps, which the kernel can take back."""
        try:
            usage = psutil.Process(self.process.pid).memory_info()
        except psutil.NoSuchProcess:
            return 0
        return usage.rss - getattr(usage, "shared", 0)

    def _listen(self, messages: "SimpleQueue[tuple[_Worker, object]]") -> None:
        assert self.process.stdin and self.process.stdout
        with self.process.stdout, suppress(EOFError, pickle.UnpicklingError):
            while True:
                messages.put((self, pickle.load(self.process.stdout)))
        code = self.process.wait()
        with suppress(BrokenPipeError):
            self.process.stdin.close()
        how = signal.strsignal(-code) if code < 0 else f"exit code {code}"
        messages.put((self, _Death(self.cause_of_death or f"its worker died ({how})")))
