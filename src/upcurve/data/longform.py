"""Time series in a long table: one row for each step, and a column that says whose it is."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from upcurve.data.columns import canonical, typed_table
from upcurve.data.kinds import infer_field
from upcurve.data.media import pack
from upcurve.data.order import identities
from upcurve.data.raw import Raw, is_text
from upcurve.data.schema import LongForm, Reading
from upcurve.errors import InputError, some


def infer_long_form(raw: Raw, reading: Reading) -> LongForm:
    """Numbers that change within a series are its channels. What never changes is a column."""
    assert reading.series is not None
    series, firsts = _numbering(raw, reading.series)
    order = None
    if reading.order is not None:
        order = infer_field(raw, reading.order, reading.kinds.get(reading.order), is_alone=True)
        if order.kind not in ("number", "date"):
            raise InputError(f"The order column {reading.order!r} must hold numbers or dates.")
    channels, unused = [], []
    for name in raw.table.column_names:
        column = raw.column(name)
        values = identities(canonical(column) if is_text(column) else column, "category")
        if name == reading.order or (values == values[firsts][series]).all():
            continue
        if name in reading.labels:
            raise InputError(f"Each series has one label, but {name!r} changes within a series.")
        field = infer_field(raw, name, reading.kinds.get(name), is_alone=False)
        if field.kind == "number":
            channels.append(field)
        else:
            unused.append(name)
    if not channels:
        raise InputError(f"No column of numbers changes within a series of {reading.series!r}.")
    return LongForm(reading.series, order, tuple(channels), tuple(unused))


def collapse(raw: Raw, form: LongForm | None) -> Raw:
    """One row for each series, in order of first appearance. Its ID column becomes its values."""
    if form is None or not raw.named:
        return raw
    series, firsts = _numbering(raw, form.series)
    steps, strays = typed_table(raw, [*form.channels, *([form.order] if form.order else [])])
    times = steps[form.order.name].to_numpy() if form.order else np.arange(len(series))
    if form.order and len(blank := np.flatnonzero(np.isnan(times))):
        raise InputError(f"{form.order.name!r} gives no order in rows {some(map(int, blank + 1))}.")
    values = np.column_stack([steps[channel.name] for channel in form.channels])
    arrays = np.split(values[np.lexsort((times, series))], np.cumsum(np.bincount(series))[:-1])
    gone = set(map(raw.find, [*steps.column_names, *form.unused]))
    table = raw.table.select([n for n in raw.table.column_names if n not in gone]).take(firsts)
    name, packed = raw.name(form.series), pa.array(map(pack, arrays), pa.large_binary())
    table = table.set_column(table.column_names.index(name), name, packed)
    return replace(raw, table=table, opening=None, notes=(*raw.notes, *map(str, strays)))


def _numbering(raw: Raw, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Each row's series, and each series' first row."""
    encoded = canonical(raw.column(name, "series column")).dictionary_encode()
    series = encoded.indices.to_numpy()
    if "" in (ids := encoded.dictionary.to_pylist()):
        rows = np.flatnonzero(series == ids.index("")) + 1
        raise InputError(f"{name!r} names no series in rows {some(map(int, rows))}.")
    return series, np.unique(series, return_index=True)[1]
