"""A column with a vector in each row, of which only the entries that are not zero are kept."""

from typing import Any

import numpy as np
import pyarrow as pa

from upcurve.errors import InputError

_ENTRY = pa.struct({"index": pa.int32(), "value": pa.float32()})
_MOST_WIDTH = 2**31 - 1


def from_matrix(matrix: Any) -> pa.Array:
    """One row for each row of a matrix, which may be in any of SciPy's formats, or dense."""
    from scipy import sparse

    if matrix.ndim != 2 or matrix.dtype.kind not in "buif" or not matrix.shape[1]:
        raise InputError(f"Cannot learn from a matrix of {matrix.dtype}, shaped {matrix.shape}.")
    if (width := matrix.shape[1]) > _MOST_WIDTH:
        raise InputError(f"The matrix has {width:,} columns; the limit is {_MOST_WIDTH:,}.")
    rows = sparse.csr_array(matrix, dtype=np.float32, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    rows.data[np.isinf(rows.data)] = np.nan
    entries = pa.StructArray.from_arrays([rows.indices.astype(np.int32), rows.data], fields=_ENTRY)
    kind = pa.large_list(pa.field("entries", _ENTRY, metadata={"width": str(width)}))
    return pa.LargeListArray.from_arrays(rows.indptr.astype(np.int64), entries, kind)


def to_matrix(column: pa.Array | pa.ChunkedArray) -> Any:
    """A read-only CSR matrix of float32. NaN is a missing value."""
    from scipy import sparse

    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    indices, values = (part.to_numpy() for part in column.flatten().flatten())
    offsets = column.offsets.to_numpy()
    return sparse.csr_matrix((values, indices, offsets - offsets[0]), (len(column), width(column)))


def is_vectors(column: pa.Array | pa.ChunkedArray) -> bool:
    return bool(pa.types.is_large_list(column.type) and column.type.value_type == _ENTRY)


def width(column: pa.Array | pa.ChunkedArray) -> int:
    return int(column.type.value_field.metadata[b"width"])


def identities(column: pa.Array) -> np.ndarray:
    """A hash of each row."""
    matrix = to_matrix(column)
    hashes = matrix.indices.astype(np.uint64) << 32 | matrix.data.view(np.uint32)
    for _ in range(2):
        hashes *= 0x9E3779B97F4A7C15
        hashes ^= hashes >> 29
    return np.diff(np.r_[np.uint64(0), hashes.cumsum()][matrix.indptr])
