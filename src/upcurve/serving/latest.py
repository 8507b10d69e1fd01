"""The newest model at a path, kept loaded."""

import logging
import threading
import time
from pathlib import Path
from typing import NamedTuple

from upcurve.errors import NoModelError, UpcurveError
from upcurve.model.manifest import MANIFEST
from upcurve.model.model import Model, load

_log = logging.getLogger("upcurve")
_POLL_SECONDS = 0.25


class Version(NamedTuple):
    number: int
    model: Model


class Latest:
    """Follows a run that is training, or an exported file that is replaced."""

    def __init__(self, path: Path) -> None:
        """Waits for the first model of a run that has none yet."""
        self._path = path.expanduser()
        self._stamp = self._read_stamp()
        try:
            model = load(self._path)
        except NoModelError as error:
            _log.info("%s Waiting for one.", error)
            while not self._has_changed():
                time.sleep(_POLL_SECONDS)
            model = load(self._path)
        #: Replaced whole, so a request that has taken it sees one model throughout.
        self.version = Version(1, model)

    def follow(self, stop: threading.Event) -> None:
        while not stop.wait(_POLL_SECONDS):
            if not self._has_changed():
                continue
            try:
                self.version = Version(self.version.number + 1, load(self._path))
            except (UpcurveError, OSError, MemoryError) as error:
                _log.warning("Still serving version %d. %s", self.version.number, error)
            else:
                _log.info("Serving version %d.", self.version.number)

    def _has_changed(self) -> bool:
        before, self._stamp = self._stamp, self._read_stamp()
        return self._stamp != before

    def _read_stamp(self) -> tuple[int, int, int] | None:
        try:
            status = (self._path / MANIFEST if self._path.is_dir() else self._path).stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_size
