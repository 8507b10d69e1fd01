"""From raw data to a dataset, with a note of everything that was left out or looks wrong."""

import hashlib
from dataclasses import dataclass

import msgspec
import numpy as np
import pyarrow as pa

from upcurve.data import labels, order
from upcurve.data.arrangement import arrange
from upcurve.data.columns import canonical, typed_table
from upcurve.data.dataset import Dataset
from upcurve.data.kinds import infer_field, with_numbers
from upcurve.data.leaks import find_leaks
from upcurve.data.longform import collapse, infer_long_form
from upcurve.data.raw import THREADED_ROWS, Raw, plain
from upcurve.data.schema import Field, Profile, Reading, Schema, Target
from upcurve.data.shapes import measure
from upcurve.data.sheets import furniture
from upcurve.errors import InputError, some
from upcurve.threads import in_threads

LEAST_ROWS = 4


@dataclass(frozen=True)
class Prepared:
    dataset: Dataset
    #: Depends on the content alone, so that it survives a move.
    fingerprint: str
    notes: list[str]


def prepare(raw: Raw, reading: Reading, threads: int = 1) -> Prepared:
    reading, notes, long_form = _with_true_names(reading, raw), [], None
    origins = np.arange(raw.table.num_rows)
    if extras := furniture(raw):
        shown = ", ".join(f"{row + 1} ({what})" for row, what in sorted(extras.items())[:5])
        notes.append(f"Left out {len(extras):,} rows that are no examples: {shown}.")
        is_example = ~np.isin(origins, list(extras))
        raw, origins = raw.filtered(is_example), origins[is_example]
    spared = {*reading.labels, *reading.kinds, *raw.kinds, reading.group, reading.series}
    raw = with_numbers(raw, spared, threads)
    if reading.series is not None:
        long_form = infer_long_form(raw, reading)
        raw = collapse(raw, long_form)
        origins = np.arange(raw.table.num_rows)
        if long_form.unused:
            notes.append(f"Left out {some(long_form.unused)}: a series' channels must be numbers.")
    notes += raw.notes
    target = labels.infer_target(raw, reading)
    y, labelled = labels.encode(raw, target, flags=bool)
    if not labelled.all():
        rows = origins[~labelled]
        which = (raw.files[row] if raw.files else int(row) + 1 for row in rows)
        notes.append(f"Left out {len(rows):,} rows that have no label: {some(which)}.")
        raw, y, origins = raw.filtered(labelled), y[labelled], origins[labelled]
    if len(y) < LEAST_ROWS:
        raise InputError(f"Learning needs at least {LEAST_ROWS} labelled rows; there are {len(y)}.")
    target = labels.with_statistics(target, y)
    if target.task == "regression":
        y = ((y - target.centre) / target.scale).astype(np.float32)

    schema = Schema(_fields(raw, reading, target), target, long_form)
    table, strays = typed_table(raw, schema.fields)
    notes += map(str, strays)
    strata, given = order.strata_of(y, target.task), _given_groups(raw, reading)
    visit, boundaries, contents = arrange(table, schema.used, strata, given, reading.seed, threads)
    table, y = _taken(table, visit, threads), y[visit]

    shapes = tuple(measure(table[field.name].chunk(0), field) for field in schema.used)
    if leaks := find_leaks(table, schema, y, boundaries):
        notes.append(
            f"{some(leaks)} alone gives the label away. If that will not be known at prediction "
            "time, leave it out with --kind COLUMN=ignore."
        )
    profile = Profile(len(y), target.task, target.outputs, shapes)
    fingerprint = _fingerprint(schema, table, contents[visit], y, boundaries)
    y = y.astype(np.float32, copy=False)
    return Prepared(
        Dataset(schema, profile, table, y, boundaries, origins[visit]), fingerprint, notes
    )


def _with_true_names(reading: Reading, raw: Raw) -> Reading:
    """The columns that the user names, spelt as the data spells them."""
    if reading.order is not None and reading.series is None:
        raise InputError("--order needs --series, to say which rows belong together.")
    roles = {"group": reading.group, "series": reading.series, "order": reading.order}
    return msgspec.structs.replace(
        reading,
        labels=labels.label_names(raw, reading),
        kinds={raw.name(name): kind for name, kind in reading.kinds.items()},
        **{role: raw.name(n, f"{role} column") for role, n in roles.items() if n is not None},
    )


def _fields(raw: Raw, reading: Reading, target: Target) -> tuple[Field, ...]:
    kinds = {**raw.kinds, **reading.kinds}
    if reading.group is not None:
        kinds.setdefault(reading.group, "ignore")
    names = [name for name in raw.table.column_names if name not in target.columns]
    fields = tuple(infer_field(raw, name, kinds.get(name), len(names) == 1) for name in names)
    if all(field.kind == "ignore" for field in fields):
        raise InputError("There is no column to learn from: only the label, IDs and empty columns.")
    return fields


def _given_groups(raw: Raw, reading: Reading) -> np.ndarray | None:
    if reading.group is None:
        return None
    return order.identities(canonical(raw.column(reading.group, "group column")), "category")


def _taken(table: pa.Table, rows: np.ndarray, threads: int) -> pa.Table:
    indices, threads = pa.array(rows), threads if len(rows) > THREADED_ROWS else 1
    columns = in_threads(lambda column: plain(column.take(indices)), table.columns, threads)
    return pa.table(columns, names=table.column_names)


def _fingerprint(schema: Schema, table: pa.Table, *arrays: np.ndarray) -> str:
    digest = hashlib.sha256(msgspec.json.encode(schema))
    for array in arrays:
        packed = np.packbits(array) if array.dtype == bool else np.ascontiguousarray(array)
        digest.update(packed.data)
    for field in schema.used:
        if field.kind in ("category", "text"):  # Their identities say only which rows are equal.
            digest.update(table[field.name].chunk(0).buffers()[-1] or b"")
    return digest.hexdigest()[:32]
