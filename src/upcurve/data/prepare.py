"""From raw data to a dataset, with a note of everything that was left out or looks wrong."""

import hashlib
import os
from dataclasses import dataclass

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upcurve.data import labels, order
from upcurve.data.columns import canonical, typed_table
from upcurve.data.dataset import Dataset
from upcurve.data.kinds import infer_field, with_numbers
from upcurve.data.longform import collapse, infer_long_form
from upcurve.data.raw import Raw
from upcurve.data.schema import MEDIA, TABULAR, Field, Profile, Reading, Schema, Target
from upcurve.data.shapes import measure
from upcurve.data.sheets import furniture
from upcurve.errors import InputError, some

LEAST_ROWS = 4
_PROBED_ROWS = 2000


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
    y, labelled = labels.encode(raw, target)
    if not labelled.all():
        rows = origins[~labelled]
        which = (raw.files[row] if raw.files else int(row) + 1 for row in rows)
        notes.append(f"Left out {len(rows):,} rows that have no label: {some(which)}.")
        raw, y, origins = raw.filtered(labelled), y[labelled], origins[labelled]
    if len(y) < LEAST_ROWS:
        raise InputError(f"Learning needs at least {LEAST_ROWS} labelled rows; there are {len(y)}.")
    target = labels.with_statistics(target, y)
    y = ((y - target.centre) / target.scale).astype(np.float32, copy=False)

    schema = Schema(_fields(raw, reading, target), target, long_form)
    table, strays = typed_table(raw, schema.fields)
    notes += map(str, strays)
    contents = [_identities(table, field) for field in schema.used]
    given = _given_groups(raw, reading)
    if given is None and (videos := [f.name for f in schema.used if f.kind == "video"]):
        from upcurve.data.scenes import find_scenes

        given = find_scenes(table[videos[0]], order.strata_of(y, target.task), threads)
    groups = order.find_groups(order.find_copies(contents, [f.kind for f in schema.used]), given)
    if groups.max() == 0:
        raise InputError("All rows are in one group, so none can be held out for validation.")
    visit = order.visiting_order(groups, y, target.task, reading.seed)
    table, y = table.take(visit).combine_chunks(), y[visit]
    boundaries = np.r_[0, np.flatnonzero(np.diff(groups[visit])) + 1, len(y)]

    shapes = tuple(measure(table[field.name].chunk(0), field) for field in schema.used)
    if leaks := [
        f.name for f in schema.used if f.kind in TABULAR and _leaks(table, f, y, boundaries)
    ]:
        notes.append(
            f"{some(leaks)} alone gives the label away. If that will not be known at prediction "
            "time, leave it out with --kind COLUMN=ignore."
        )
    profile = Profile(len(y), target.task, target.outputs, shapes)
    dataset = Dataset(schema, profile, table, y, boundaries, origins[visit])
    return Prepared(dataset, _fingerprint(dataset, order.row_identities(contents)[visit]), notes)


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


def _identities(table: pa.Table, field: Field) -> np.ndarray:
    column = table[field.name].combine_chunks()
    if field.kind in ("number", "date") and np.isnan(column.to_numpy()).all():
        raise InputError(f"No value in column {field.name!r} is a {field.kind}.")
    try:
        return order.identities(column, field.kind)
    except OSError as error:
        missing = [path for path in column.to_pylist() if path and not os.path.isfile(path)]
        raise InputError(
            f"Column {field.name!r} names {len(missing):,} files that do not exist: "
            f"{some(missing)}."
        ) from error


def _given_groups(raw: Raw, reading: Reading) -> np.ndarray | None:
    if reading.group is None:
        return None
    return order.identities(canonical(raw.column(reading.group, "group column")), "category")


def _leaks(table: pa.Table, field: Field, y: np.ndarray, boundaries: np.ndarray) -> bool:
    """Whether sorting by this column puts rows with the same label next to each other."""
    rows = boundaries[:-1][:_PROBED_ROWS]
    if len(rows) < 30:
        return False
    y = y[rows]
    by_column = y[pc.sort_indices(table[field.name].take(rows)).to_numpy()]
    jumps = np.square(np.diff(by_column, axis=0)).sum(axis=1)
    # Even a perfect column changes label once between each class and the next.
    beyond_need = np.sort(jumps)[: len(jumps) - y.shape[1] + 1]
    return len(beyond_need) > 20 and bool(beyond_need.mean() < 0.002 * 2 * y.var(axis=0).sum())


def _fingerprint(dataset: Dataset, contents: np.ndarray) -> str:
    digest = hashlib.sha256(msgspec.json.encode(dataset.schema))
    for array in (contents, dataset.y, dataset.boundaries):
        digest.update(np.ascontiguousarray(array).data)
    for field in dataset.schema.used:
        if field.kind not in MEDIA:  # A file is known by its content, above, and not by its path.
            digest.update(dataset.table[field.name].chunk(0).buffers()[-1] or b"")
    return digest.hexdigest()[:32]
