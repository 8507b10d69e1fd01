"""Where a dataset's files lie, and its solution file."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from upcurve.errors import InputError, some

METADATA = "metadata.textproto"


@dataclass(frozen=True)
class Layout:
    #: The folder `NAME.data`.
    data: Path
    #: The test labels, unless they are withheld.
    solution: Path | None

    @property
    def name(self) -> str:
        return self.data.stem

    @property
    def train(self) -> Path:
        return self.data / "train"

    @property
    def test(self) -> Path:
        return self.data / "test"

    @classmethod
    def find(cls, path: Path) -> "Layout":
        """The dataset in a folder, which may also be named by its `NAME.data`."""
        if path.suffix == ".data" and not _data_folders(path) and path.is_dir():
            solution = path.with_suffix(".solution")
            return cls(path, solution if solution.is_file() else None)
        data, solutions = _data_folders(path), _visible(path, "*.solution")
        if len(data) != 1 or len(solutions) > 1:
            found = some(file.name for file in data + solutions) or "neither"
            raise InputError(
                f"An AutoDL dataset is a folder with one NAME.data and one NAME.solution. "
                f"{str(path)!r} has {found}."
            )
        return cls(data[0], solutions[0] if solutions else None)


def is_autodl(folder: Path) -> bool:
    """Whether this is a dataset, its `NAME.data`, or one split of it."""
    places = (METADATA, f"t*/{METADATA}", f"*.data/t*/{METADATA}")
    return any(any(folder.glob(place)) for place in places)


def read_solution(path: Path) -> np.ndarray:
    """The n x K test labels. A prediction file has the same form."""
    try:
        with warnings.catch_warnings(action="error", category=UserWarning):  # An empty file.
            values = np.loadtxt(path, ndmin=2, encoding="utf-8-sig")
    except (OSError, ValueError, UserWarning) as error:
        raise InputError(f"Cannot read {str(path)!r}: {error}") from error
    if len(rows := np.flatnonzero(~np.isfinite(values).all(axis=1))):
        raise InputError(f"Row {rows[0] + 1:,} of {str(path)!r} holds a value that is not finite.")
    return values


def _data_folders(path: Path) -> list[Path]:
    return [folder for folder in _visible(path, "*.data") if folder.is_dir()]


def _visible(folder: Path, pattern: str) -> list[Path]:
    return sorted(path for path in folder.glob(pattern) if not path.name.startswith("."))
