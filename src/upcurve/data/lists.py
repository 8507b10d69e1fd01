"""Columns with a list in each row, as JSON, Parquet and data frames have them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upcurve.data import media, vectors
from upcurve.data.raw import is_tensor, is_text
from upcurve.errors import InputError


def is_lists(column: pa.Array) -> bool:
    return hasattr(column.type, "value_field") and not (
        is_tensor(column) or vectors.is_vectors(column)
    )


def unlisted(column: pa.Array) -> pa.Array | None:
    """Lists of words as text, and lists of numbers as arrays. None for lists of anything else."""
    items = column.flatten()
    if is_text(items) or pa.types.is_null(items.type):
        words = column.cast(pa.large_list(pa.large_string()))
        return pc.binary_join(words, pa.scalar(", ", pa.large_string()))
    while is_lists(items):
        items = items.flatten()
    if not (pa.types.is_integer(items.type) or pa.types.is_floating(items.type)):
        return None
    try:
        arrays = [np.array(row, np.float32) if row else None for row in column.to_pylist()]
    except ValueError as error:
        raise InputError("A cell holds lists of unequal lengths within one list.") from error
    return media.packed(arrays)


def as_matrix(column: pa.Array) -> np.ndarray | None:
    """If each row is blank or holds a flat list or array of numbers, all of one length."""
    given = column.drop_null()
    if is_lists(column):
        items, lengths = given.flatten(), pc.unique(given.value_lengths())
        if len(lengths) != 1 or not (
            pa.types.is_integer(items.type) or pa.types.is_floating(items.type)
        ):
            return None
        rows = items.to_numpy(zero_copy_only=False).reshape(len(given), -1)
    elif column.type in (pa.binary(), pa.large_binary()) and len(given):
        if np.ndim(media.references(given[:1])[0]) != 1:  # type: ignore[arg-type]
            return None
        arrays = media.references(given)
        if len({getattr(array, "shape", None) for array in arrays}) != 1:
            return None
        rows = np.array(arrays)
    else:
        return None
    if rows.dtype.kind not in "buif" or not rows.size:
        return None
    matrix = np.zeros((len(column), rows.shape[1]), np.float32)
    matrix[column.is_valid().to_numpy(zero_copy_only=False)] = rows
    return matrix
