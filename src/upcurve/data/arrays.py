"""Arrays, data frames and lists, as Arrow columns."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa

from upcurve.data import limits, vectors
from upcurve.data.media import LEAST_AUDIO_SAMPLES
from upcurve.data.raw import Raw, distinct_names, to_tensor
from upcurve.data.values import to_column
from upcurve.errors import InputError


def from_memory(x: Any, y: Any = None) -> Raw:
    names, columns = _columns(x)
    if not columns or len(columns[0]) == 0:
        raise InputError("The data has no rows or no columns.")
    limits.check_table(len(columns[0]), len(columns))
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
    if hasattr(data, "collect"):
        data = data.collect()
    if hasattr(data, "to_arrow"):
        data = data.to_arrow()
    if isinstance(data, pa.Array | pa.ChunkedArray):
        return None, [to_column(data)]
    if hasattr(data, "toarray"):
        return _columns(data.toarray(), True) if is_target else (None, [vectors.from_matrix(data)])
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {name: data[name] for name in data.dtype.names}
    if isinstance(data, Mapping) or hasattr(data, "columns"):
        pairs = list(_named_columns(data))
        return [name for name, _ in pairs], [column for _, column in pairs]
    if isinstance(data, list | tuple):
        return _list_columns(data, is_target)
    if np.ndim(data) == 0:
        raise InputError(f"Expected a path, array, frame or list, not a {type(data).__name__}.")
    if np.ndim(data) == 1 and is_target and getattr(data, "dtype", None) == object:  # noqa: E721
        return _list_columns(list(data), is_target)
    if np.ndim(data) == 1:
        return None, [to_column(data)]
    array = np.asarray(data)
    if isinstance(data, np.ma.MaskedArray) and array.dtype.kind in "iuf":
        array = np.where(np.ma.getmaskarray(data), np.nan, array)
    if array.ndim == 2 and not _is_sound(array):
        limits.check_table(*array.shape)
        return None, [to_column(values) for values in array.T]
    if array.ndim > 5 or array.dtype.kind not in "buif" or not array.size:
        raise InputError(f"Cannot learn from an array of {array.dtype}, shaped {array.shape}.")
    return None, [to_tensor(array.astype(np.uint8) * 255 if array.dtype == bool else array)]


def _list_columns(rows: Any, is_target: bool) -> tuple[list[Any] | None, list[pa.Array]]:
    if rows and all(isinstance(row, Mapping) for row in rows):
        return _columns(_by_key(rows))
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
            return None, [to_column(list(values)) for values in zip(*rows, strict=True)]
        rows = [list(row) for row in rows] if is_target else rows
    return None, [to_column(rows)]


def _named_columns(data: Any, depth: int = 0) -> Iterator[tuple[Any, pa.Array]]:
    """A column of records becomes a column for each key, named like `address.city`."""
    if depth > limits.MOST_NESTING:
        raise limits.too_deep("Records")
    is_arrow = isinstance(data, pa.Table | pa.RecordBatch)
    for name, values in (
        zip(data.column_names, data.columns, strict=True) if is_arrow else data.items()
    ):
        inner = _records_in(values)
        if inner is None:
            yield name, to_column(values)
            continue
        columns = dict(_named_columns(inner, depth + 1))
        if "bytes" in columns and "path" in columns:  # A file, as Hugging Face datasets store one.
            has_bytes = columns["bytes"].null_count < len(values)
            yield name, columns["bytes" if has_bytes else "path"]
        else:
            yield from ((f"{name}.{key}", column) for key, column in columns.items())


def _records_in(values: Any) -> Any:
    """The columns of a column of records, or None for another column."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        if not pa.types.is_struct(values.type):
            return None
        return pa.table(values.flatten(), names=[field.name for field in values.type])
    if isinstance(values, Iterable) and getattr(values, "dtype", object) == object:  # noqa: E721
        types = set(map(type, values))
        if dict in types and types <= {dict, NoneType, float}:
            return _by_key([value if isinstance(value, dict) else {} for value in values])
    return None


def _by_key(records: Sequence[Mapping[Any, Any]]) -> dict[Any, list[Any]]:
    keys = dict.fromkeys(chain.from_iterable(records))
    limits.check_table(len(records), len(keys))
    return {key: [record.get(key) for record in records] for key in keys}


def _is_sound(rows: np.ndarray) -> bool:
    """Whether the rows of a matrix are waveforms: long, smooth and swinging about zero."""
    if rows.shape[1] < LEAST_AUDIO_SAMPLES or rows.dtype.kind not in "if":
        return False
    sample = rows[:20].astype(np.float32)
    power = np.mean(sample**2)
    return bool(np.mean(sample[:, 1:] * sample[:, :-1]) > 0.2 * power > 5 * sample.mean() ** 2)
