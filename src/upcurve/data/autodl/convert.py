"""Making an AutoDL dataset from anything that `fit` reads."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from upcurve.data import labels
from upcurve.data.autodl.bundles import Source, sources_of
from upcurve.data.autodl.layout import Layout
from upcurve.data.autodl.metadata import VARIES, Metadata
from upcurve.data.autodl.records import Bundle
from upcurve.data.autodl.writer import Example, write_dataset
from upcurve.data.columns import typed_table
from upcurve.data.longform import collapse
from upcurve.data.media import packed, references
from upcurve.data.prepare import prepare
from upcurve.data.raw import Raw, row_name
from upcurve.data.schema import TABULAR, Reading, Schema
from upcurve.data.sources import Split, is_path, open_data
from upcurve.errors import InputError, some
from upcurve.files import check_is_new
from upcurve.hardware import available_cores

_BATCH = 16


@dataclass(frozen=True)
class Converted:
    layout: Layout
    #: What the user should know: what was left out, or held out.
    notes: list[str]


def convert(
    data: Any,
    out: Path,
    test: Any = None,
    reading: Reading | None = None,
    test_share: float = 0.2,
    test_seed: int | None = None,
) -> Converted:
    """Write `data` as a new dataset in the folder `out`.

    `data` and `test` are each a path, or a pair `(X, y)`. Without `test`, the test split is the
    data's own or, if it has none, `test_share` of its rows, with copies and groups kept whole.
    The test rows are shuffled, since their order could give their labels away. Only a `test_seed`
    makes that repeatable.
    """
    check_is_new(out)
    if not 0 < test_share < 1:
        raise InputError(f"The test share must lie between 0 and 1, and is {test_share}.")
    raw = _open(data, "train")
    prepared = prepare(raw, reading or Reading(), available_cores())
    dataset, schema, notes = prepared.dataset, prepared.dataset.schema, prepared.notes
    if schema.target.task == "regression":
        raise InputError(
            "The AutoDL format holds classes and labels, and this target looks like a number. "
            "If its values are classes, use --task class."
        )
    table, y = dataset.table, dataset.y
    if (given := _test_split(data, test, raw)) is None:
        count = dataset.boundary(max(1, round(test_share * len(y))))
        (table, y), (test_table, test_y) = (table[count:], y[count:]), (table[:count], y[:count])
        notes.append(f"Held out {count:,} rows as the test split.")
    else:
        test_table, test_y = _typed(given, schema, notes)
    # An entry may learn from the first rows alone, so a group's rows do not stay together.
    mixed = np.random.default_rng(0).permutation(len(y))
    shuffled = np.random.default_rng(test_seed).permutation(len(test_y))
    table = _joined(table.take(mixed), test_table.take(shuffled), schema)
    training_rows, y = len(y), np.vstack([y[mixed], test_y[shuffled]])

    vocabulary: dict[str, int] = {}
    sources = sources_of(table, schema.used, dataset.profile.shapes, vocabulary)
    features = [field.name for field in schema.used if field.kind in TABULAR]
    metadata = Metadata(
        tuple(source.spec for source in sources),
        output_dim=schema.target.outputs,
        sequence_size=VARIES if any(source.has_steps for source in sources) else 1,
        label_to_index_map={str(name): index for index, name in enumerate(schema.target.classes)},
        feature_to_index_map={name: index for index, name in enumerate(features)},
        channel_to_index_map=vocabulary,
    )
    unreadable: list[str] = []

    def examples(rows: range) -> Iterator[Example]:
        for row, values in zip(rows, _values(sources, rows, bool(schema.media)), strict=True):
            if any(value is None for value in values):
                unreadable.append(row_name(table.select(schema.media), row, row))
            else:
                yield (*values, y[row])

    splits = range(training_rows), range(training_rows, len(y))
    layout = write_dataset(out, metadata, *map(examples, splits))
    if unreadable:
        notes.append(f"Left out {len(unreadable):,} unreadable examples: {some(unreadable)}.")
    return Converted(layout, notes)


def _joined(train: pa.Table, test: pa.Table, schema: Schema) -> pa.Table:
    tables = [train, test]
    for name in (field.name for field in schema.used if field.kind == "series"):
        if train[name].type != test[name].type:  # Their lengths differ.
            place = train.column_names.index(name)
            tables = [t.set_column(place, name, packed(references(t[name]))) for t in tables]
    try:
        return pa.concat_tables(tables)
    except pa.ArrowInvalid as error:
        raise InputError("The training and test examples differ in form or shape.") from error


def _values(sources: list[Source], rows: range, has_files: bool) -> Iterator[list[Bundle | None]]:
    """Each row's bundles. Files are decoded on all cores, a few rows ahead."""

    def batch(start: int) -> list[list[Bundle | None]]:
        return [[source.value(row) for source in sources] for row in rows[start : start + _BATCH]]

    starts, cores = range(0, len(rows), _BATCH), available_cores()
    with ThreadPoolExecutor(cores) as pool:  # `in_threads` would start new ones for each window.
        each = pool.map if has_files else map
        for first in range(0, len(starts), cores):
            yield from chain.from_iterable(each(batch, starts[first : first + cores]))


def _open(data: Any, split: Split) -> Raw:
    return open_data(data[0], split, data[1]) if isinstance(data, tuple) else open_data(data, split)


def _test_split(data: Any, test: Any, train: Raw) -> Raw | None:
    if test is not None:
        return _open(test, "test")
    if not is_path(data, None):
        return None
    # Data that has only one split gives that, whichever is asked for.
    raw = open_data(data, "test")
    return None if _content(raw) == _content(train) else raw


def _content(raw: Raw) -> list[pa.Buffer]:
    """Unlike tables, these are equal where both hold NaN."""
    return [batch.serialize() for batch in raw.table.combine_chunks().to_batches()]


def _typed(raw: Raw, schema: Schema, notes: list[str]) -> tuple[pa.Table, np.ndarray]:
    raw = collapse(raw, schema.long_form)
    y, labelled = labels.encode(raw, schema.target)
    if schema.target.task == "class":
        labelled = labelled & y.any(axis=1)
    if not labelled.any():
        raise InputError("No test row has a label that the training rows have.")
    if not labelled.all():
        notes.append(
            f"Left out {(~labelled).sum():,} test rows that have no label, or a class that the "
            "training rows lack."
        )
    table, strays = typed_table(raw.filtered(labelled), schema.fields)
    notes += [*raw.notes, *map(str, strays)]
    return table, y[labelled]
