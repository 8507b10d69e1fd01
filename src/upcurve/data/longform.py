"""Time series in a long table: one row for each step, and a column that says whose it is."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from upcurve.data.columns import canonical
from upcurve.data.dates import to_seconds
from upcurve.data.kinds import infer_field
from upcurve.data.media import pack
from upcurve.data.numbers import to_numbers
from upcurve.data.raw import Raw
from upcurve.data.schema import LongForm, Reading
from upcurve.errors import InputError, some


def infer_long_form(raw: Raw, reading: Reading, labels: Sequence[str]) -> LongForm:
    """Numbers that change within a series are its channels. What never changes is a column."""
    assert reading.series is not None
    series, firsts = _numbering(raw, reading.series)
    order = None
    if reading.order is not None:
        raw.column(reading.order, "order column")
        order = infer_field(raw, reading.order, None, is_alone=True)
        if order.kind not in ("number", "date"):
            raise InputError(f"The order column {reading.order!r} must hold numbers or dates.")
    channels: list[str] = []
    unused: list[str] = []
    for name in raw.table.column_names:
        values = canonical(raw.column(name)).dictionary_encode().indices.to_numpy()
        if name == reading.order or (values == values[firsts][series]).all():
            continue
        if name in labels:
            raise InputError(f"Each series has one label, but {name!r} changes within a series.")
        kind = infer_field(raw, name, reading.kinds.get(name), is_alone=False).kind
        (channels if kind == "number" else unused).append(name)
    if not channels:
        raise InputError(f"No column of numbers changes within a series of {reading.series!r}.")
    return LongForm(reading.series, order, tuple(channels), tuple(unused))


def collapse(raw: Raw, form: LongForm | None) -> Raw:
    """One row for each series, in order of first appearance. Its ID column becomes its values."""
    if form is None or not raw.named:
        return raw
    series, firsts = _numbering(raw, form.series)
    times = np.arange(len(series), dtype=float)
    if form.order:
        column = raw.column(form.order.name, "order column")
        is_date = form.order.kind == "date"
        times = (
            to_seconds(column, form.order.date_format)
            if is_date
            else to_numbers(column, raw.decimal_comma)
        )
        if len(blank := np.flatnonzero(np.isnan(times))):
            raise InputError(
                f"{form.order.name!r} gives no order in rows {some(map(int, blank + 1))}."
            )
    values = np.column_stack([to_numbers(raw.column(c), raw.decimal_comma) for c in form.channels])
    arrays = np.split(values[np.lexsort((times, series))], np.cumsum(np.bincount(series))[:-1])
    gone = {*form.channels, *form.unused, *([form.order.name] if form.order else [])}
    table = raw.table.select([n for n in raw.table.column_names if n not in gone]).take(firsts)
    packed = pa.array(map(pack, arrays), pa.large_binary())
    table = table.set_column(table.column_names.index(form.series), form.series, packed)
    return replace(raw, table=table)


def _numbering(raw: Raw, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Each row's series, and each series' first row."""
    encoded = canonical(raw.column(name, "series column")).dictionary_encode()
    series = encoded.indices.to_numpy()
    if "" in (ids := encoded.dictionary.to_pylist()):
        rows = np.flatnonzero(series == ids.index("")) + 1
        raise InputError(f"{name!r} names no series in rows {some(map(int, rows))}.")
    return series, np.unique(series, return_index=True)[1]
