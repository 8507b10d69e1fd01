"""A worker process: runs one task at a time, and exits as soon as its pipe closes."""

import ctypes
import gc
import sys
import traceback
from importlib import import_module
from pkgutil import resolve_name
from queue import SimpleQueue

from upcurve import startup
from upcurve.allowance import Cores
from upcurve.context import Context
from upcurve.engine.pipe import Parent
from upcurve.engine.tasks import Task, Workspace
from upcurve.errors import UpcurveError


class _Inbox:
    """A message is the workspace, a task, or a new number of cores for the running task."""

    def __init__(self) -> None:
        self.tasks: SimpleQueue[tuple[Task, Cores, Workspace]] = SimpleQueue()

    def receive(self, message: object) -> None:
        match message:
            case Workspace():
                self._workspace = message
            case Task():
                self._cores = Cores(max(1, message.cores))
                self.tasks.put((message, self._cores, self._workspace))
            case int():
                self._cores.widen(message)


def main(*preloaded: str) -> None:
    inbox = _Inbox()
    supervisor = Parent(inbox.receive)
    startup.own_process()
    startup.import_arrow()
    with startup.hiding("pandas"):
        for module in preloaded:
            import_module(module)
    supervisor.announce()
    while True:
        supervisor.send(_run(*inbox.tasks.get()))
        _return_memory()


def _run(task: Task, cores: Cores, workspace: Workspace) -> object:
    try:
        context = Context(workspace.encoders, cores, task.gpu)
        return resolve_name(task.handler)(task, workspace, context)
    except UpcurveError as error:
        return error
    except Exception as error:
        traceback.print_exc()
        # As text: to unpickle the error itself, the supervisor would have to import its library.
        return UpcurveError(f"{type(error).__name__}: {str(error).strip()[:300]}")


def _return_memory() -> None:
    """Within a task glibc keeps freed memory, for speed. Between tasks other workers need it."""
    gc.collect(1)
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


if __name__ == "__main__":
    gc.set_threshold(50_000)  # Imports make many objects and no garbage.
    main(*sys.argv[1:])
