"""One column's Python or NumPy values, as an Arrow array."""

import io
import os
from datetime import date, datetime
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa

from upcurve.data.media import pack
from upcurve.data.raw import is_tensor
from upcurve.errors import InputError

_SCALARS = {str, int, float, bool, bytes, date, datetime, NoneType}


def to_column(values: Any) -> pa.Array:
    """Values of mixed types become text, and are read as they would be from a file."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return _texts(values.to_pylist()) if _is_foreign(values) else values
    axes = getattr(values, "ndim", int(hasattr(values, "__len__")))
    if axes == 0 or isinstance(values, str | bytes):
        raise InputError(f"A column needs a value for each row, not the single value {values!r}.")
    if hasattr(values, "sparse"):
        values = values.sparse.to_dense()
    kind = None
    if axes > 1 or getattr(values, "dtype", object) == object:  # noqa: E721
        values = list(values)
        types = set(map(type, values))
        if types == {str}:
            kind = pa.large_string()
        elif not types <= _SCALARS:
            values = _plain_values(values)
        elif {date, datetime} <= types:  # Arrow would drop the times.
            return _texts(values)
    try:
        column = pa.array(values, kind, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
        return _texts(values)
    return _texts(values) if _is_foreign(column) else column


def _is_foreign(column: pa.Array) -> bool:
    """Whether it is of a type that Arrow only carries, such as a UUID or a pandas interval."""
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    is_opaque = isinstance(kind, pa.BaseExtensionType) or pa.types.is_fixed_size_binary(kind)
    return is_opaque and not is_tensor(column)


def _texts(values: Any) -> pa.Array:
    # JSON can spell half of a character, which UTF-8 cannot.
    texts = [None if _is_blank(v) else str(v).encode(errors="replace") for v in values]
    return pa.array(texts, pa.large_string())


def _is_blank(value: Any) -> bool:
    return value is None or (not isinstance(value, str) and str(value) in ("nan", "<NA>", "NaT"))


def _plain_values(values: list[Any]) -> list[Any]:
    values = list(map(_plain, values))
    if not any(isinstance(value, list) for value in values):
        return values
    # Beside lists, a word is a list of one. Arrow would make it a list of letters.
    return [v if isinstance(v, list) else None if _is_blank(v) else [v] for v in values]


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, tuple):
        return list(value)
    if isinstance(value, np.ndarray):
        return pack(value) if value.dtype.kind in "buif" else value.tolist()
    if hasattr(value, "getexif"):
        # Pictures of different sizes share a column as lossless files.
        file = io.BytesIO()
        value.save(file, "TIFF")
        return file.getvalue()
    return value
