"""A run that trains in the background."""

import atexit
import logging
import math
import os
import threading
from collections.abc import Callable
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

from upcurve.engine.events import Event
from upcurve.engine.messages import lines_of
from upcurve.engine.sitting import Listener, resumed_run
from upcurve.engine.supervisor import Supervisor
from upcurve.errors import NoModelError
from upcurve.model.manifest import Blend
from upcurve.units import parse_duration

if TYPE_CHECKING:
    from upcurve.api.model import Model
    from upcurve.api.watch import Watch

_log = logging.getLogger("upcurve")


class Run:
    """Made by `start` and `resume`. Progress goes to the `upcurve` logger."""

    def __init__(self, set_up: Callable[[Listener], Supervisor]) -> None:
        self._supervisor = set_up(self._log)
        self._error: Exception | None = None
        self._model: Model | None = None
        #: The blend that was published when `_model` was loaded.
        self._seen: Blend | None = None
        self._has_ended = threading.Event()
        atexit.register(self._halt)
        threading.Thread(target=self._supervise, name="upcurve", daemon=True).start()

    @property
    def folder(self) -> Path:
        return self._supervisor.folder.path

    @property
    def done(self) -> bool:
        return self._has_ended.is_set()

    @property
    def has_model(self) -> bool:
        return self._supervisor.history.blend is not None

    def wait(self, seconds: float | str | None = None) -> bool:
        """Wait for the end, or that long, and say whether the run has ended.

        Ctrl-C stops the run, keeps its model and is raised again.
        """
        end = _deadline(seconds)
        try:
            # In short steps: Ctrl-C does not wake a wait if another thread receives the signal.
            while not self.done and (left := end - monotonic()) > 0:
                self._has_ended.wait(min(left, 0.1))
        except KeyboardInterrupt:
            self._halt()
            raise
        if self._error:
            raise self._error
        return self.done

    def wait_for_update(self, seconds: float | str | None = None) -> bool:
        """Wait for a newer model than the last one that was used, and say whether there is one."""
        end = _deadline(seconds)
        while not self._has_update() and monotonic() < end and not self.wait(0.01):
            pass
        return self._has_update()

    def model(self) -> "Model":
        """The best model so far. Waits for the first one if need be."""
        from upcurve.api.model import Model
        from upcurve.report.record import read_run

        while not self.has_model and not self.wait(0.02):
            pass
        blend = self._supervisor.history.blend
        if self._model is None or self._has_update():
            self._model, self._seen = Model(*read_run(self.folder), self._model), blend
        return self._model

    def watch(self, X: Any) -> "Watch":
        """For predicting the same examples again and again as the model improves."""
        from upcurve.api.watch import Watch

        return Watch(self.model, X)

    def stop(self) -> None:
        """End the run now. Its last published model stays."""
        self._halt()
        if self._error and not isinstance(self._error, NoModelError):
            raise self._error

    def _has_update(self) -> bool:
        return self._supervisor.history.blend is not self._seen

    def _halt(self) -> None:
        self._supervisor.stop()
        self._has_ended.wait()

    def _supervise(self) -> None:
        try:
            self._supervisor.run()
        except Exception as error:  # Raised again in the caller's thread.
            self._error = error
        finally:
            atexit.unregister(self._halt)
            self._has_ended.set()

    def _log(self, event: Event) -> None:
        history = self._supervisor.history
        for line in lines_of(event, history):
            _log.log(logging.WARNING if line.is_warning else logging.INFO, "%s", line.text)


def resume(
    folder: str | os.PathLike[str],
    time: float | str | None = None,
    data: str | os.PathLike[str] | None = None,
    ray: str | None = None,
) -> Run:
    """Go on training a run. `data` says where its data is now, if it has moved."""
    began = monotonic()
    seconds = None if time is None else parse_duration(time)
    moved = None if data is None else os.fspath(data)
    return Run(lambda listener: resumed_run(Path(folder), seconds, moved, began, listener, ray))


def _deadline(seconds: float | str | None) -> float:
    if seconds is None:
        return math.inf
    return monotonic() + (parse_duration(seconds) if seconds else 0)
