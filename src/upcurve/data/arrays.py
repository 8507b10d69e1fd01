"""Arrays, data frames and lists, as Arrow columns."""

import io
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from upcurve.data import vectors
from upcurve.data.media import LEAST_AUDIO_SAMPLES, pack
from upcurve.data.raw import Raw, distinct_names, to_tensor
from upcurve.errors import InputError


def from_memory(x: Any, y: Any = None) -> Raw:
    names, columns = _columns(x)
    if not columns or len(columns[0]) == 0:
        raise InputError("The data has no rows or no columns.")
    label_names, labels = ([], []) if y is None else _columns(y, is_target=True)
    lengths = sorted({len(column) for column in columns + labels})
    if len(lengths) > 1:
        raise InputError(f"X and y must have one length. Found lengths {lengths}.")
    if label_names is None:
        label_names = ["label"] if len(labels) == 1 else [f"label_{i}" for i in range(len(labels))]
    every_name = distinct_names([*(names or range(len(columns))), *label_names])
    table = pa.table(columns + labels, names=every_name)
    return Raw(table, named=names is not None, labels=tuple(every_name[len(columns) :]))


def _columns(data: Any, is_target: bool = False) -> tuple[list[Any] | None, list[pa.Array]]:
    """The columns' names, if they have any, and their values."""
    if hasattr(data, "to_arrow"):
        data = data.to_arrow()
    if isinstance(data, pa.Table | pa.RecordBatch):
        return data.column_names, data.columns
    if isinstance(data, pa.Array | pa.ChunkedArray):
        return None, [data]
    if hasattr(data, "toarray"):
        return _columns(data.toarray(), True) if is_target else (None, [vectors.from_matrix(data)])
    if isinstance(data, Mapping) or (hasattr(data, "columns") and hasattr(data, "items")):
        return [name for name, _ in data.items()], [_column(v) for _, v in data.items()]
    if isinstance(data, list | tuple):
        return _list_columns(data, is_target)
    if np.ndim(data) == 0:
        raise InputError(f"Expected a path, array, frame or list, not a {type(data).__name__}.")
    if np.ndim(data) == 1 and is_target and getattr(data, "dtype", None) == object:  # noqa: E721
        return _list_columns(list(data), is_target)
    if np.ndim(data) == 1:
        return None, [_column(data)]
    array = np.asarray(data)
    if array.ndim == 2 and not _is_sound(array):
        return None, [_column(values) for values in array.T]
    if array.ndim > 5 or array.dtype.kind not in "buif" or not array.size:
        raise InputError(f"Cannot learn from an array of {array.dtype}, shaped {array.shape}.")
    return None, [to_tensor(array.astype(np.uint8) * 255 if array.dtype == bool else array)]


def _list_columns(rows: Any, is_target: bool) -> tuple[list[Any] | None, list[pa.Array]]:
    if rows and all(isinstance(row, Mapping) for row in rows):
        names = dict.fromkeys(name for row in rows for name in row)
        return _columns({name: [row.get(name) for row in rows] for name in names})
    if rows and all(isinstance(row, list | tuple | np.ndarray) for row in rows):
        is_even = len({len(row) for row in rows}) == 1
        if is_target:
            is_table = is_even and (len(rows[0]) == 1 or all(v in (0, 1) for r in rows for v in r))
        else:
            # Arrays of unequal length are sequences, but lists like that are a mistake.
            if not is_even and np.ndim(rows[0]) == 1 and not isinstance(rows[0], np.ndarray):
                raise InputError("The rows of X differ in length.")
            rows = rows if np.ndim(rows[0]) == 1 else [np.asarray(row) for row in rows]
            is_table = is_even and np.ndim(rows[0]) == 1 and not _is_sound(np.array(rows[:20]))
        if is_table:
            return None, [_column(list(values)) for values in zip(*rows, strict=True)]
        rows = [list(row) for row in rows] if is_target else rows
    return None, [_column(rows)]


def _column(values: Any) -> pa.Array:
    if np.ndim(values[:0] if hasattr(values, "__len__") else values) == 0:
        raise InputError(f"A column needs a value for each row, not the single value {values!r}.")
    if getattr(values, "dtype", object) == object:  # noqa: E721
        values = [_plain(value) for value in values]
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        # Values of mixed types are read as they would be from a file.
        return pa.array([_text(value) for value in values], pa.string())


def _text(value: Any) -> str | None:
    return None if value is None or str(value) in ("nan", "<NA>", "NaT") else str(value)


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, np.ndarray) and value.dtype.kind in "buif":
        return pack(value)
    if hasattr(value, "getexif"):
        # Pictures of different sizes share a column as lossless files.
        file = io.BytesIO()
        value.save(file, "TIFF")
        return file.getvalue()
    return value


def _is_sound(rows: np.ndarray) -> bool:
    """Whether the rows of a matrix are waveforms: long, smooth and swinging about zero."""
    if rows.shape[1] < LEAST_AUDIO_SAMPLES or rows.dtype.kind not in "if":
        return False
    sample = rows[:20].astype(np.float32)
    power = np.mean(sample**2)
    return bool(np.mean(sample[:, 1:] * sample[:, :-1]) > 0.2 * power > 5 * sample.mean() ** 2)
