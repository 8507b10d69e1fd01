"""A worker process: runs one task at a time, and exits as soon as its pipe closes."""

import ctypes
import gc
import os
import pickle
import sys
import threading
import traceback
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from queue import SimpleQueue
from typing import BinaryIO

from upcurve import startup
from upcurve.allowance import Cores
from upcurve.context import Context
from upcurve.engine.tasks import Task, Workspace
from upcurve.errors import UpcurveError


def main(run: str, encoders: str, *preloaded: str) -> None:
    # Libraries print. Keep the pipe for results, and send their output to the log.
    results = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    inbox: SimpleQueue[tuple[Task, Cores]] = SimpleQueue()
    threading.Thread(target=_listen, args=(os.fdopen(0, "rb"), inbox), daemon=True).start()
    startup.own_process()
    startup.import_arrow()
    for module in preloaded:
        import_module(module)
    workspace = Workspace(Path(run), Path(encoders))
    while True:
        results.write(pickle.dumps(_run(*inbox.get(), workspace)))
        results.flush()
        _return_memory()


def _listen(pipe: BinaryIO, inbox: "SimpleQueue[tuple[Task, Cores]]") -> None:
    """A message is a task, or a new number of cores for the task that is running."""
    cores = Cores(1)
    try:
        while True:
            if isinstance(message := pickle.load(pipe), Task):
                cores = Cores(max(1, message.cores))
                inbox.put((message, cores))
            else:
                cores.widen(message)
    finally:
        os._exit(0)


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
