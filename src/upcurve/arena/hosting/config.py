"""A challenge's configuration file."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct, structs

from upcurve.arena.limits import Limits
from upcurve.arena.repository import Terms
from upcurve.errors import InputError
from upcurve.hardware import available_cores

Phase = Literal["practice", "final"]
PHASES: tuple[Phase, ...] = ("practice", "final")
_Count = Annotated[int, Meta(ge=1)]


class Public(Terms, frozen=True, kw_only=True, forbid_unknown_fields=True):
    path: str


class Config(Struct, frozen=True, forbid_unknown_fields=True):
    title: str
    practice: Annotated[list[str], Meta(min_length=1)]
    final: list[str] = []
    public: list[Public] = []
    description: str = ""
    #: When the feed-back phase ends. Without an offset, it is the server's local time.
    deadline: datetime | None = None
    time: str | float = "20m"
    stop_after: str | float | None = None
    setup_time: str | float | None = None
    cpus: int | None = None
    memory: str | None = None
    disk: str | None = None
    gpu: bool = False
    daily_submissions: _Count = 5
    daily_hours: Annotated[float, Meta(gt=0)] = 5
    total_submissions: _Count = 100
    #: The folder for all that the server stores.
    state: str = ""

    @classmethod
    def read(cls, path: Path) -> "Config":
        """Every path in the result is absolute."""
        try:
            config = msgspec.toml.decode(path.read_text("utf-8-sig"), type=cls)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise InputError(f"Cannot read {str(path)!r}: {error}.") from error

        def absolute(given: str) -> str:
            return str((path.parent / Path(given).expanduser()).resolve())

        return structs.replace(
            config,
            practice=list(map(absolute, config.practice)),
            final=list(map(absolute, config.final)),
            public=[structs.replace(entry, path=absolute(entry.path)) for entry in config.public],
            state=absolute(config.state or f"{path.stem}-state"),
        )

    def datasets(self, phase: Phase) -> list[str]:
        return self.practice if phase == "practice" else self.final

    def limits(self) -> Limits:
        """By default, the practice datasets all run at once."""
        share = None if self.gpu else max(1, available_cores() // len(self.practice))
        cores = share if self.cpus is None else self.cpus
        return Limits.of(self.time, cores, self.memory, self.disk, self.setup_time, self.gpu)
