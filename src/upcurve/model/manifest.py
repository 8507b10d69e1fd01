"""The file that says which members of a run folder are the model."""

from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from upcurve.data.schema import Schema
from upcurve.files import atomically
from upcurve.versions import check_format

#: The version of the whole run folder, and of an exported file.
FORMAT = 1
MANIFEST, JOURNAL, ENCODERS = "manifest.json", "journal.jsonl", "encoders"


class Score(Struct, frozen=True):
    """The blend was chosen on the same held-out rows, so `value` is a little optimistic."""

    metric: str
    #: None where the metric is undefined on those rows.
    value: float | None
    guessing: float | None
    rows: int
    beats_guessing: bool


class Shortcut(Struct, frozen=True):
    """A quick member answers alone for the rows on which it has at most this much doubt."""

    trial: int
    doubt: float


class Blend(Struct, frozen=True):
    """The model's scores are its members' weighted scores, plus `bias`."""

    weights: Annotated[dict[int, float], Meta(min_length=1)]
    bias: tuple[float, ...]
    #: A label is chosen when its probability reaches its cutoff; a class, when it most exceeds it.
    cutoffs: tuple[float, ...]
    score: Score
    shortcut: Shortcut | None = None

    def __post_init__(self) -> None:
        if self.shortcut and self.shortcut.trial not in self.weights:
            raise ValueError("the shortcut is through a trial that is no member")


class Manifest(Struct, frozen=True):
    format: int
    schema: Schema
    blend: Blend

    def publish(self, folder: Path) -> None:
        with atomically(folder / MANIFEST) as draft:
            draft.write_bytes(self.encode())

    def encode(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self))

    @classmethod
    def decode(cls, content: bytes, source: Path) -> "Manifest":
        check_format(content, FORMAT, source)
        return msgspec.json.decode(content, type=cls)


def member_path(folder: Path, trial: int) -> Path:
    return folder / "models" / f"{trial}.safetensors"
