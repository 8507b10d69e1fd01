"""Finding columns that alone give the label away."""

import numpy as np
import pyarrow as pa

from upcurve.data.schema import TABULAR, Schema

_PROBED_ROWS, _LEAST_ROWS = 2000, 30
#: Of the squared difference between the labels of two rows taken at random.
_LEAKING_SHARE = 0.002


def find_leaks(table: pa.Table, schema: Schema, y: np.ndarray, boundaries: np.ndarray) -> list[str]:
    """The columns by which sorting puts rows with the same label next to each other."""
    rows = boundaries[:-1][:_PROBED_ROWS]
    y = y[rows].astype(np.float32)
    # Even a perfect column changes label once between each class and the next.
    needless = len(rows) - y.shape[1]
    if len(rows) < _LEAST_ROWS or needless <= 20:
        return []
    most = _LEAKING_SHARE * needless * 2 * y.var(axis=0).sum()
    classes = y.argmax(axis=1) if schema.target.task == "class" else None

    def leaks(column: pa.Array) -> bool:
        if column.type != pa.float64():
            column = column.dictionary_encode().indices
        by_column = np.argsort(column.to_numpy()[rows])
        if classes is not None:
            return bool(2 * (np.count_nonzero(np.diff(classes[by_column])) - y.shape[1] + 1) < most)
        jumps = np.square(np.diff(y[by_column], axis=0)).sum(axis=1)
        return bool(np.sort(jumps)[:needless].sum() < most)

    names = (field.name for field in schema.used if field.kind in TABULAR)
    return [name for name in names if leaks(table[name].chunk(0)[: rows[-1] + 1])]
