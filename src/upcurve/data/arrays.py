"""Arrays, data frames and lists, as Arrow columns."""

import io
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from upcurve.data.images import array_to_image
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
    if isinstance(data, Mapping) or (hasattr(data, "columns") and hasattr(data, "items")):
        return [name for name, _ in data.items()], [_column(v) for _, v in data.items()]
    if hasattr(data, "toarray"):
        raise InputError("Sparse matrices are not supported: pass `X.toarray()`.")
    if isinstance(data, list | tuple):
        return _list_columns(data, is_target)
    if np.ndim(data) == 0:
        raise InputError(f"Expected a path, array, frame or list, not a {type(data).__name__}.")
    if np.ndim(data) == 1:
        return None, [_column(data)]
    array = np.asarray(data)
    if array.ndim == 2:
        return None, [_column(values) for values in array.T]
    return None, [_images(array)]


def _list_columns(rows: Any, is_target: bool) -> tuple[list[Any] | None, list[pa.Array]]:
    if rows and all(isinstance(row, Mapping) for row in rows):
        names = dict.fromkeys(name for row in rows for name in row)
        return _columns({name: [row.get(name) for row in rows] for name in names})
    if rows and all(isinstance(row, list | tuple | np.ndarray) for row in rows):
        is_even = len({len(row) for row in rows}) == 1
        if is_target:
            is_table = is_even and (len(rows[0]) == 1 or all(v in (0, 1) for r in rows for v in r))
        else:
            is_table = np.ndim(rows[0]) == 1
            if is_table and not is_even:
                raise InputError("The rows of X differ in length.")
        if is_table:
            return None, [_column(list(values)) for values in zip(*rows, strict=True)]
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
    if isinstance(value, np.ndarray) and value.ndim > 1:
        value = array_to_image(value)
    if hasattr(value, "getexif"):
        # Pictures of different sizes share a column as lossless files.
        file = io.BytesIO()
        value.save(file, "TIFF")
        return file.getvalue()
    return value


def _images(array: np.ndarray) -> pa.Array:
    if array.ndim == 3 and (array.dtype == np.uint8 or array.shape[1] == array.shape[2]):
        array = array[..., None]
    if array.ndim == 4 and array.shape[3] > 4 and array.shape[1] <= 4:
        array = array.transpose(0, 2, 3, 1)
    if array.ndim != 4 or array.shape[3] > 4 or array.dtype.kind not in "buif" or not array.size:
        raise InputError(
            f"An array of shape {array.shape} and type {array.dtype} holds neither a table nor "
            "images. Images are (N, height, width, channels), or (N, height, width) if square "
            "or uint8."
        )
    return to_tensor(array.astype(np.uint8) * 255 if array.dtype == bool else array)
