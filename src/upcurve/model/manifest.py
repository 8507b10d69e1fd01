"""The file that says which members of a run folder are the model."""

from pathlib import Path

import msgspec
from msgspec import Struct

from upcurve.data.schema import Schema
from upcurve.errors import InputError, NoModelError
from upcurve.files import atomically

#: The version of the whole run folder: manifest, journal and members.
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


class Blend(Struct, frozen=True):
    """The model's scores are its members' weighted scores, plus `bias`."""

    weights: dict[int, float]
    bias: tuple[float, ...]
    #: A label is chosen when its probability reaches its cutoff; a class, when it most exceeds it.
    cutoffs: tuple[float, ...]
    score: Score


class Manifest(Struct, frozen=True):
    format: int
    schema: Schema
    blend: Blend

    def publish(self, folder: Path) -> None:
        with atomically(folder / MANIFEST) as draft:
            draft.write_bytes(msgspec.json.format(msgspec.json.encode(self)))

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        if not (folder / MANIFEST).is_file():
            if (folder / JOURNAL).is_file():
                raise NoModelError(f"The run in {str(folder)!r} has not published a model yet.")
            raise InputError(f"{str(folder)!r} is not a run folder: it has no {MANIFEST}.")
        content = (folder / MANIFEST).read_bytes()
        check_format(content, folder)
        return msgspec.json.decode(content, type=cls)


class _Versioned(Struct):
    format: int


def check_format(content: bytes, folder: Path) -> None:
    if (found := msgspec.json.decode(content, type=_Versioned).format) > FORMAT:
        raise InputError(
            f"{str(folder)!r} has format {found}, and this Upcurve reads up to {FORMAT}. "
            "Upgrade Upcurve."
        )


def member_path(folder: Path, trial: int) -> Path:
    return folder / "models" / f"{trial}.safetensors"
