"""From raw data to a dataset, with a note of everything that was left out or looks wrong."""

import hashlib
import os
from dataclasses import dataclass

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upcurve.data import images, labels, order
from upcurve.data.columns import canonical, typed_table
from upcurve.data.dataset import Dataset
from upcurve.data.kinds import infer_field
from upcurve.data.raw import Raw, is_text
from upcurve.data.schema import TABULAR, Field, Profile, Reading, Schema, Shape, Target
from upcurve.errors import InputError, some

LEAST_ROWS = 4
_PROBED_IMAGES = 24
_PROBED_ROWS = 2000


@dataclass(frozen=True)
class Prepared:
    dataset: Dataset
    #: Depends on the content alone, so that it survives a move.
    fingerprint: str
    notes: list[str]


def prepare(raw: Raw, reading: Reading) -> Prepared:
    target = labels.infer_target(raw, reading)
    y, labelled = labels.encode(raw, target)
    notes = []
    if not labelled.all():
        rows = np.flatnonzero(~labelled)
        which = (raw.files[row] if raw.files else int(row) + 1 for row in rows)
        notes.append(f"Left out {len(rows):,} rows that have no label: {some(which)}.")
        raw, y = raw.filtered(labelled), y[labelled]
    if len(y) < LEAST_ROWS:
        raise InputError(f"Learning needs at least {LEAST_ROWS} labelled rows; there are {len(y)}.")
    target = labels.with_statistics(target, y)
    y = ((y - target.centre) / target.scale).astype(np.float32, copy=False)

    schema = Schema(_fields(raw, reading, target), target)
    table = typed_table(raw, schema.fields)
    contents = order.row_identities(_identities(table, field) for field in schema.used)
    groups = _groups(raw, reading, contents)
    visit = order.visiting_order(groups, y, target.task, reading.seed)
    table, y = table.take(visit).combine_chunks(), y[visit]
    boundaries = np.r_[0, np.flatnonzero(np.diff(groups[visit])) + 1, len(y)]

    shapes = tuple(_shape(table[field.name].chunk(0), field) for field in schema.used)
    if leaks := [
        f.name for f in schema.used if f.kind in TABULAR and _leaks(table, f, y, boundaries)
    ]:
        notes.append(
            f"{some(leaks)} alone gives the label away. If that will not be known at prediction "
            "time, leave it out with --kind COLUMN=ignore."
        )
    dataset = Dataset(
        schema, Profile(len(y), target.task, target.outputs, shapes), table, y, boundaries
    )
    return Prepared(dataset, _fingerprint(dataset, contents[visit]), notes)


def _fields(raw: Raw, reading: Reading, target: Target) -> tuple[Field, ...]:
    for name in reading.kinds:
        raw.column(name)
    kinds = dict(reading.kinds)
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


def _groups(raw: Raw, reading: Reading, contents: np.ndarray) -> np.ndarray:
    given = None
    if reading.group is not None:
        given = order.identities(canonical(raw.column(reading.group, "group column")), "category")
    groups = order.find_groups(contents, given)
    if groups.max() == 0:
        raise InputError("All rows are in one group, so none can be held out for validation.")
    return groups


def _shape(column: pa.Array, field: Field) -> Shape:
    if field.kind == "category":
        return Shape(field.name, field.kind, pc.count_distinct(column).as_py())
    if field.kind == "text":
        sample = column[:_PROBED_ROWS]
        start = pc.utf8_slice_codeunits(sample, 0, 200).to_pylist()[:200]
        letters = [letter for letter in "".join(start) if letter.isalpha()]
        non_ascii = sum(not letter.isascii() for letter in letters) / max(1, len(letters))
        size = np.minimum(pc.utf8_length(sample).to_numpy(), 10_000).mean()
        return Shape(field.name, field.kind, float(size), non_ascii)
    if field.kind == "image":
        return _image_shape(column, field)
    return Shape(field.name, field.kind)


def _image_shape(column: pa.Array, field: Field) -> Shape:
    sample = images.references(column.drop_null()[:_PROBED_IMAGES])
    small = [images.decode(reference, 16) for reference in sample]
    readable = [(r, pixels) for r, pixels in zip(sample, small, strict=True) if pixels is not None]
    if len(readable) <= len(sample) / 2:
        names = [r for r, p in zip(sample, small, strict=True) if p is None and is_text(column)]
        raise InputError(f"Most images in {field.name!r} cannot be read. {some(names)}")
    side = np.median(
        [images.side_of(reference) for reference, _ in readable if reference is not None]
    )
    is_grey = not any(np.ptp(pixels, axis=2).any() for _, pixels in readable)
    return Shape(field.name, field.kind, float(side), channels=1 if is_grey else 3)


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
        if field.kind != "image":  # An image is known by its content, above, and not by its path.
            digest.update(dataset.table[field.name].chunk(0).buffers()[-1] or b"")
    return digest.hexdigest()[:32]
