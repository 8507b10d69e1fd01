"""Setting up a supervisor for a new run or a resumed one."""

import os
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from upcurve.engine.cluster.executor import check_cluster
from upcurve.engine.events import Event, Settings
from upcurve.engine.folder import RunFolder
from upcurve.engine.history import History
from upcurve.engine.supervisor import Supervisor
from upcurve.errors import InputError
from upcurve.hardware import Hardware, available_cores, available_gpus, claim
from upcurve.search.searcher import check_searcher

Listener = Callable[[Event], None]


def new_run(out: Path, settings: Settings, began: float, listener: Listener) -> Supervisor:
    """`settings.data` is an absolute path, or one within the run folder."""
    hardware = _claim(settings)
    return Supervisor(RunFolder(out, is_new=True), History(), settings, hardware, began, listener)


def resumed_run(
    path: Path,
    seconds: float | None,
    data: str | None,
    began: float,
    listener: Listener,
    ray: str | None = None,
) -> Supervisor:
    """Without `seconds`, the run gets what is left of its last budget, or that budget again."""
    folder = RunFolder(path, is_new=False)
    try:
        history = History(folder.replay())
        before = history.settings
        unused = before.seconds - history.elapsed
        settings = replace(
            before,
            data=os.path.abspath(data) if data else before.data,
            seconds=seconds or (unused if unused > max(5, before.seconds / 20) else before.seconds),
            # The run may have moved to a smaller machine, and its cluster may be gone.
            ray=ray,
            cores=before.cores and min(before.cores, available_cores()),
            gpus=before.gpus and min(before.gpus, available_gpus()),
        )
        if not (folder.path / settings.data).exists():
            raise InputError(f"The data is not at {settings.data!r}. Say where it is with --data.")
        # The searcher's class may have lived in a script. If so, the run warns and does without.
        hardware = _claim(replace(settings, searcher=None))
    except BaseException:
        folder.close()
        raise
    return Supervisor(folder, history, settings, hardware, began, listener)


def _claim(settings: Settings) -> Hardware:
    """Whatever was asked for and is not there fails here, before any work is done."""
    if settings.searcher is not None:
        check_searcher(settings.searcher)
    if settings.ray is not None:
        check_cluster(settings.ray)
    return claim(settings.cores, settings.gpus, settings.memory)
