"""The order in which examples are visited: any prefix is a fair sample, and groups are whole."""

import os
import zlib
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from upcurve.data import vectors
from upcurve.data.raw import is_tensor
from upcurve.data.schema import MEDIA, Kind, Task

#: Rows that are equal by chance this often, or that make up this much of the data, are not copies.
_CHANCE, _LARGEST_SHARE = 0.05, 0.05
_FILE_PROBE_BYTES = 1 << 16
#: So many identities fit in the processor's cache.
_CACHED_ROWS = 1 << 14
_ODD = 0x9E3779B97F4A7C15


def identities(column: pa.Array, kind: Kind) -> np.ndarray:
    """An integer for each row, equal where the content is equal."""
    if kind == "vector":
        return vectors.identities(column)
    if kind in ("number", "date"):
        return column.to_numpy().view(np.uint64)
    if is_tensor(column):
        return np.array([zlib.crc32(image) for image in column.to_numpy_ndarray()], np.uint64)
    if names_files(column, kind):
        return np.array([_file_identity(path) for path in column.to_pylist()], np.uint64)
    return column.dictionary_encode(null_encoding="encode").indices.to_numpy().astype(np.uint64)


def names_files(column: pa.Array, kind: Kind) -> bool:
    return kind in MEDIA and column.type == pa.large_string()


def row_identities(columns: Sequence[np.ndarray]) -> np.ndarray:
    combined = np.zeros(len(columns[0]), np.uint64)
    for start in range(0, len(combined), _CACHED_ROWS):
        part = combined[start : start + _CACHED_ROWS]
        for column in columns:
            part[:] = (part ^ (part >> 29) ^ column[start : start + _CACHED_ROWS]) * _ODD + 1
    return combined


def find_copies(whole: np.ndarray, columns: Sequence[np.ndarray], is_table: bool) -> np.ndarray:
    """Number the rows so that copies share a number. `whole` identifies each row's `columns`.

    Where a few plain columns are equal, the population is repeating itself. To hold all such rows
    out at once would test a model on values that it could not have seen.
    """
    rows = len(whole)
    if np.diff(np.sort(whole)).all():
        return np.arange(rows)
    _, copies, sizes = np.unique(whole, return_inverse=True, return_counts=True)
    is_natural = sizes[copies] > max(20, _LARGEST_SHARE * rows)
    if is_table:
        repeated = np.flatnonzero(sizes[copies] > 1)
        log_expected = np.log(rows) + sum(np.log(_shares(c, repeated)) for c in columns)
        is_natural[repeated] |= log_expected > np.log(_CHANCE * sizes[copies[repeated]])
    return np.unique(np.where(is_natural, rows + np.arange(rows), copies), return_inverse=True)[1]


def find_groups(copies: np.ndarray, given: np.ndarray | None) -> np.ndarray:
    """Number the rows so that copies, and rows of one given group, share a number."""
    if given is None:
        return copies
    from scipy.sparse import coo_array, csgraph

    rows = len(copies)
    links = coo_array((np.ones(rows), (copies, rows + given.astype(int))), shape=(2 * rows,) * 2)
    _, components = csgraph.connected_components(links, directed=False)
    return np.unique(components[copies], return_inverse=True)[1]


def visiting_order(
    groups: np.ndarray, strata: np.ndarray, seed: int, is_late: np.ndarray
) -> np.ndarray:
    """Shuffle the groups, spreading each stratum evenly: first over the rows that are not late."""
    random = np.random.default_rng(seed % 2**32)
    one_row = np.empty(groups.max() + 1, int)
    one_row[groups[::-1]] = np.arange(len(groups))[::-1]
    strata = (2 * strata + is_late)[one_row]
    by_stratum = np.argsort(strata + random.random(len(strata)))
    sizes = np.bincount(strata)
    ranks = np.empty(len(strata))
    ranks[by_stratum] = np.arange(len(strata)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    places = (ranks + random.random(len(strata))) / sizes[strata] + strata % 2
    return np.argsort(places[groups], kind="stable" if len(places) < len(groups) else None)


def strata_of(y: np.ndarray, task: Task) -> np.ndarray:
    if task == "regression":
        return np.searchsorted(np.quantile(y, np.linspace(0.1, 0.9, 9)), y[:, 0])
    if task == "class":
        return y.argmax(axis=1)
    return (y / (y.sum(axis=0, dtype=np.float32) + 1)).argmax(axis=1)  # A row's rarest label.


def _shares(column: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """How common the value is that each of these rows has."""
    codes = pa.array(column).dictionary_encode().indices.to_numpy()
    return np.bincount(codes)[codes[rows]] / len(column)


def _file_identity(path: str | None) -> int:
    if path is None:
        return 0
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except PermissionError:
        return zlib.crc32(path.encode())  # Reported as unreadable when it is decoded.
    try:
        size = os.lseek(descriptor, 0, os.SEEK_END)
        middle = os.pread(descriptor, _FILE_PROBE_BYTES, max(0, size - _FILE_PROBE_BYTES) // 2)
    finally:
        os.close(descriptor)
    return (size % 2**32) << 32 | zlib.crc32(middle)
