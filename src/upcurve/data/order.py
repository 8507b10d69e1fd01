"""The order in which examples are visited: any prefix is a fair sample, and groups are whole."""

import os
import zlib
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

from upcurve.data import vectors
from upcurve.data.raw import is_tensor
from upcurve.data.schema import MEDIA, TABULAR, Kind, Task

#: Rows that are equal by chance this often, or that make up this much of the data, are not copies.
_CHANCE, _LARGEST_SHARE = 0.05, 0.05
_FILE_PROBE_BYTES = 1 << 16


def identities(column: pa.Array, kind: Kind) -> np.ndarray:
    """An integer for each row, equal where the content is equal."""
    if kind == "vector":
        return vectors.identities(column)
    if is_tensor(column):
        return np.array([zlib.crc32(image) for image in column.to_numpy_ndarray()], np.uint64)
    if kind in MEDIA and column.type == pa.large_string():
        return np.array([_file_identity(path) for path in column.to_pylist()], np.uint64)
    return column.dictionary_encode(null_encoding="encode").indices.to_numpy().astype(np.uint64)


def row_identities(columns: Iterable[np.ndarray]) -> np.ndarray:
    combined: np.ndarray = np.zeros(1, np.uint64)
    for column in columns:
        combined = (combined ^ (combined >> 29) ^ column) * 0x9E3779B97F4A7C15 + 1
    return combined


def find_copies(columns: Sequence[np.ndarray], kinds: Sequence[Kind]) -> np.ndarray:
    """Number the rows so that copies share a number.

    Where a few plain columns are equal, the population is repeating itself. To hold all such rows
    out at once would test a model on values that it could not have seen.
    """
    _, copies, sizes = np.unique(row_identities(columns), return_inverse=True, return_counts=True)
    rows = len(copies)
    is_natural = sizes[copies] > max(20, _LARGEST_SHARE * rows)
    if len(sizes) < rows and all(kind in TABULAR for kind in kinds):
        codes = (column.astype(int) for column in columns)
        log_expected = np.log(rows) + sum(np.log(np.bincount(c)[c] / rows) for c in codes)
        is_natural |= log_expected > np.log(_CHANCE * sizes[copies])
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


def visiting_order(groups: np.ndarray, y: np.ndarray, task: Task, seed: int) -> np.ndarray:
    """Shuffle the groups, spreading each stratum evenly from first to last."""
    random = np.random.default_rng(seed % 2**32)
    _, first_rows = np.unique(groups, return_index=True)
    strata = strata_of(y, task)[first_rows]
    by_stratum = np.lexsort((random.random(len(strata)), strata))
    sizes = np.bincount(strata)
    ranks = np.empty(len(strata))
    ranks[by_stratum] = np.arange(len(strata)) - (np.cumsum(sizes) - sizes)[strata[by_stratum]]
    places = (ranks + random.random(len(strata))) / sizes[strata]
    return np.argsort(places[groups], kind="stable")


def strata_of(y: np.ndarray, task: Task) -> np.ndarray:
    if task == "regression":
        return np.searchsorted(np.quantile(y, np.linspace(0.1, 0.9, 9)), y[:, 0])
    return (y / (y.sum(axis=0) + 1)).argmax(axis=1)  # A row's rarest label.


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
