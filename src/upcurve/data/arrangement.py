"""Putting a typed table's rows into groups, and the groups into visiting order."""

import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from upcurve.data import order
from upcurve.data.raw import plain
from upcurve.data.schema import TABULAR, Field
from upcurve.errors import InputError, some

#: To find copies, each file is opened before the first model. Of more files, a sample of this size
#: is opened and is visited first, so that it holds the validation rows.
MOST_COMPARED_FILES = 50_000


class Arrangement(NamedTuple):
    visit: np.ndarray
    #: The place in `visit` at which each group begins, then the number of rows.
    boundaries: np.ndarray
    #: For each row of the table, a hash of its content.
    contents: np.ndarray


def arrange(
    table: pa.Table,
    fields: Sequence[Field],
    strata: np.ndarray,
    given_groups: np.ndarray | None,
    seed: int,
    threads: int,
) -> Arrangement:
    rows = table.num_rows
    is_late = np.zeros(rows, bool)
    if rows > MOST_COMPARED_FILES and any(order.names_files(table[f.name], f.kind) for f in fields):
        groups = order.find_groups(np.arange(rows), given_groups)
        is_late[order.visiting_order(groups, strata, seed, is_late)[MOST_COMPARED_FILES:]] = True
    columns = [_identities(plain(table[field.name]), field, is_late) for field in fields]
    contents = order.row_identities(columns)
    copies = order.find_copies(contents, columns, all(field.kind in TABULAR for field in fields))
    if given_groups is None and (videos := [f.name for f in fields if f.kind == "video"]):
        from upcurve.data.scenes import find_scenes

        given_groups = find_scenes(table[videos[0]], strata, threads)
    groups = order.find_groups(copies, given_groups)
    if groups.max() == 0:
        raise InputError("All rows are in one group, so none can be held out for validation.")
    visit = order.visiting_order(groups, strata, seed, is_late)
    return Arrangement(visit, np.r_[0, np.flatnonzero(np.diff(groups[visit])) + 1, rows], contents)


def _identities(column: pa.Array, field: Field, is_late: np.ndarray) -> np.ndarray:
    if field.kind in ("number", "date") and np.isnan(column.to_numpy()).all():
        raise InputError(f"No value in column {field.name!r} is a {field.kind}.")
    if not order.names_files(column, field.kind):
        return order.identities(column, field.kind)
    identities = np.arange(len(column), dtype=np.uint64)
    try:
        identities[~is_late] = order.identities(column.filter(~is_late), field.kind)
    except (OSError, ValueError) as error:
        missing = [path for path in column.to_pylist() if path and not os.path.isfile(path)]
        raise InputError(
            f"Column {field.name!r} names {len(missing):,} files that do not exist: "
            f"{some(missing)}."
        ) from error
    return identities
