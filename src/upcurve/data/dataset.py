"""Training data, ready for learning, and its form on disk, which every worker maps into memory."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa

from upcurve.data.raw import map_table, write_table
from upcurve.data.schema import Profile, Schema
from upcurve.files import atomically

_ARRAYS = ("y", "boundaries", "origins")


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows are in visiting order."""

    schema: Schema
    profile: Profile
    table: pa.Table
    #: n x K: 0 or 1 for each label, or a standardised number.
    y: np.ndarray
    #: The first row of each group, then n. A split may fall only on these.
    boundaries: np.ndarray
    #: Where each row stood in the data as it was given.
    origins: np.ndarray

    def boundary(self, row: float) -> int:
        """The first place at or after `row` where the data may be split."""
        return int(self.boundaries[np.searchsorted(self.boundaries, min(row, len(self.y)))])

    def save(self, folder: Path) -> None:
        with atomically(folder) as draft:
            draft.mkdir()
            (draft / "header.json").write_bytes(msgspec.json.encode((self.schema, self.profile)))
            write_table(self.table, draft / "table.arrow")
            for name in _ARRAYS:
                np.save(draft / name, getattr(self, name))

    @classmethod
    def load(cls, folder: Path) -> "Dataset":
        header = (folder / "header.json").read_bytes()
        schema, profile = msgspec.json.decode(header, type=tuple[Schema, Profile])
        arrays = (np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r")) for name in _ARRAYS)
        return cls(schema, profile, map_table(folder / "table.arrow"), *arrays)
