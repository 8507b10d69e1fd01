"""How a run ended and what it scored, as kept in its `result.json`."""

from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from upcurve.arena.limits import Limits
from upcurve.arena.scoring import Curve
from upcurve.arena.stage import STAGE
from upcurve.arena.task import Traits
from upcurve.errors import InputError
from upcurve.files import atomically
from upcurve.versions import decode_versioned

FORMAT = 1
RESULT = "result.json"


class Status(StrEnum):
    FINISHED = "finished"
    TIME_UP = "time up"
    STOPPED = "stopped"
    SETUP_TIMEOUT = "set-up timed out"
    CRASHED = "crashed"
    WRONG_SHAPE = "wrong shape"
    NOT_FINITE = "not finite"
    OUT_OF_MEMORY = "out of memory"
    OUT_OF_DISK = "out of disk"
    TOO_MANY_PROCESSES = "too many processes"

    @property
    def is_failure(self) -> bool:
        return self not in (Status.FINISHED, Status.TIME_UP, Status.STOPPED)


class Ending(NamedTuple):
    status: Status
    #: May hold text that the submission wrote, and so anything that it has read.
    message: str


class Result(Struct, frozen=True):
    format: int
    submission: str
    dataset: Traits
    status: Status
    message: str
    #: Unix time at which the run was begun.
    began: float
    #: Seconds on the clock, and before it.
    duration: float
    setup_duration: float
    predictions: int
    sandboxed: bool
    limits: Limits
    #: None if the dataset cannot be scored.
    curve: Curve | None

    def write(self, folder: Path) -> None:
        areas = {"alc": self.curve.alc, "alc_paper": self.curve.alc_paper} if self.curve else {}
        content = msgspec.json.encode(msgspec.to_builtins(self) | areas)
        with atomically(folder / RESULT) as draft:
            draft.write_bytes(msgspec.json.format(content) + b"\n")


def find_results(folders: Iterable[Path]) -> list[Result]:
    """Every result in or under these folders, oldest first."""
    paths: set[Path] = set()
    for folder in folders:
        found = [path.resolve() for path in folder.rglob(RESULT) if STAGE not in path.parts]
        if not found:
            raise InputError(f"There is no arena run in {str(folder)!r}: it has no {RESULT}.")
        paths.update(found)
    results = (decode_versioned(path.read_bytes(), Result, FORMAT, path) for path in sorted(paths))
    return sorted(results, key=lambda result: result.began)
