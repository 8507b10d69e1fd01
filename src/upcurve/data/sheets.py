"""Tables as people lay them out: with titles above, and units, totals or more headers within."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upcurve.data.numbers import is_missing, to_numbers
from upcurve.data.raw import Raw, is_text

MOST_TITLE_ROWS = 20
_TOTALS = {"total", "totals", "grand total", "sum", "summe", "gesamt", "totale", "итого", "合计"}
_PROBED_ROWS, _PROBED_COLUMNS = 20, 30


def find_header(rows: Sequence[Sequence[object]]) -> tuple[int, list[str]]:
    """Its place among a sheet's first rows, and its cells. Titles are padded with empty cells."""
    top = [["" if cell is None else str(cell).strip() for cell in row] for row in rows]
    filled = [sum(map(bool, row)) for row in top]
    least = max(1, min(2, len(top[0]) - 1), 0.6 * max(filled))
    header = next((index for index, count in enumerate(filled) if count >= least), 0)
    return header, top[header]


def without_margins(table: pa.Table) -> pa.Table:
    """Drop the columns that have neither a title nor a value."""

    def is_margin(name: str, column: pa.ChunkedArray) -> bool:
        is_untitled = not name or (name[0] == "." and name[1:].isdecimal())
        return is_untitled and not pc.any(pc.not_equal(column.cast(pa.large_string()), "")).as_py()

    pairs = zip(table.column_names, table.columns, strict=True)
    return table.select([index for index, pair in enumerate(pairs) if not is_margin(*pair)])


def count_blank_rows(table: pa.Table) -> int:
    rows = np.arange(table.num_rows)
    for column in table.columns:
        if not len(rows):
            break
        cells = column.take(rows)
        rows = rows[is_missing(cells) if is_text(cells) else cells.is_null().to_numpy()]
    return len(rows)


def furniture(raw: Raw) -> dict[int, str]:
    """The rows that are no examples, and what each is."""
    if not raw.is_sheet or raw.table.num_columns < 2 or raw.table.num_rows < 3:
        return {}
    table = raw.table.select(range(min(_PROBED_COLUMNS, raw.table.num_columns)))
    found = dict.fromkeys(_repeated_headers(table), "the header again")
    if _begins_with_units(table[:_PROBED_ROWS]):
        found.setdefault(0, "units")
    if _ends_with_totals(table):
        found[table.num_rows - 1] = "totals"
    return found


def _repeated_headers(table: pa.Table) -> list[int]:
    """As in files that were joined end to end."""
    if not all(map(is_text, table.columns)) or all(map(str.isdecimal, table.column_names)):
        return []
    names = table.column_names
    rows = np.flatnonzero(pc.equal(table.column(1), names[1]).fill_null(False))
    return [
        row
        for row, cells in zip(rows.tolist(), table.take(rows).to_pylist(), strict=True)
        if all((cell or "").strip("\ufeff ") == name for name, cell in cells.items())
    ]


def _begins_with_units(top: pa.Table) -> bool:
    """Words above every column of numbers, where there are two or more of those."""
    above_numbers = []
    for column in top.columns:
        if not is_text(column) and pa.types.is_primitive(column.type) and column[0].is_valid:
            return False
        if is_text(column):
            is_number = ~np.isnan(to_numbers(cells := column.combine_chunks()))
            if is_number[0]:
                return False
            if is_number[1:].mean() > 0.8:
                above_numbers.append(not is_missing(cells[:1])[0])
    return sum(above_numbers) >= 2


def _ends_with_totals(table: pa.Table) -> bool:
    column = next((c for c in table.columns if c[-1].as_py() not in (None, "")), None)
    if column is None or not is_text(column):
        return False
    is_total = column[-1].as_py().strip(" :").lower() in _TOTALS
    return is_total and pc.sum(pc.equal(column, column[-1])).as_py() == 1
