"""A view's stateless output for a growing prefix of the training rows, on disk.

The file is fixed-size records and nothing else, so its length says how many rows are done. Workers
that race write the same bytes to the same place, and a kill leaves at most part of a record.
"""

import hashlib
import os
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa

from upcurve.views.base import DerivedView, ExampleView, Extracted
from upcurve.views.specs import Derived, ViewSpec

_MOST_SHARED_BYTES = 1 << 15


class ViewCache:
    def __init__(self, folder: Path, spec: ViewSpec, view: ExampleView) -> None:
        self._view = view
        self._record = np.dtype(
            [("values", view.dtype, view.shape), ("readable", bool)], align=True
        )
        name = hashlib.sha256(msgspec.json.encode(spec)).hexdigest()[:16]
        # What was dear to compute outlives a sitting, so that `resume` finds it.
        self._path = folder / ("kept" if spec.is_dear else "scratch") / f"{name}.rows"
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.touch()
        self._grids: ViewCache | None = None
        if isinstance(spec, Derived) and spec.shares_grid:
            assert isinstance(view, DerivedView)
            grids = ViewCache(folder, spec.grid, view.grid)
            self._grids = grids if grids.row_bytes <= _MOST_SHARED_BYTES else None

    def __len__(self) -> int:
        return self._path.stat().st_size // self._record.itemsize

    @property
    def row_bytes(self) -> int:
        return self._record.itemsize + (0 if self._grids is None else self._grids.row_bytes)

    def extend(self, table: pa.Table, rows: int) -> None:
        """Hold at least the first `rows` rows of `table`."""
        start = len(self)
        if rows <= start:
            return
        records = np.zeros(rows - start, self._record)
        records["values"], records["readable"] = self._extract(table, start, rows)
        with open(os.open(self._path, os.O_WRONLY), "wb") as file:
            file.seek(start * self._record.itemsize)
            file.write(records.data)

    def _extract(self, table: pa.Table, start: int, stop: int) -> Extracted:
        # A resumed run has kept its derived rows, and not their grids.
        is_shared = self._grids is not None and len(self._grids) >= start
        if not (is_shared and isinstance(self._view, DerivedView)):
            return self._view.extract(table[start:stop])
        assert self._grids is not None
        self._grids.extend(table, stop)
        grids = Extracted(*(np.array(part[start:]) for part in self._grids.first(stop)))
        return self._view.of_grids(grids)

    def first(self, rows: int) -> Extracted:
        records = np.asarray(np.memmap(self._path, self._record, "r", shape=(rows,)))
        return Extracted(records["values"], records["readable"])
