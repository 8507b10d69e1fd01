"""One sheet of an Excel or OpenDocument workbook. Cells keep their types."""

import re
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from upcurve.data.raw import Raw, distinct_names
from upcurve.data.sheets import MOST_TITLE_ROWS, find_header
from upcurve.data.values import to_column
from upcurve.errors import InputError, some


def read_workbook(path: Path, split: str) -> Raw:
    try:
        # As a file and not a path, so that the content decides the format and not the suffix.
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheet, others = _chosen_sheet(book, split)
            rows = _rows(sheet)
    except CalamineError as error:
        raise InputError(f"It is not a workbook that can be opened: {error}.") from error
    header, titles = find_header(rows[: MOST_TITLE_ROWS + 1])
    columns = [to_column(cells[header + 1 :]) for cells in zip(*rows, strict=True)]
    notes = (f"Read the sheet {sheet.name!r}, and not {some(others)}.",) if others else ()
    return Raw(pa.table(columns, names=distinct_names(titles)), is_sheet=True, notes=notes)


def _chosen_sheet(book: CalamineWorkbook, split: str) -> tuple[CalamineSheet, list[str]]:
    """The one named for the split, or else the first that is not slight beside the largest."""
    names = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    named = [name for name in names if re.search(rf"(?i)(?<![a-z]){split}(ing)?(?![a-z])", name)]
    sheets = [sheet for name in named[:1] or names if (sheet := _sheet(book, name)).height]
    if not sheets:
        raise InputError("It is empty.")
    cells = [sheet.height * sheet.width for sheet in sheets]
    chosen = next(sheet for sheet, n in zip(sheets, cells, strict=True) if n > max(cells) / 5)
    return chosen, [sheet.name for sheet in sheets if sheet is not chosen]


def _sheet(book: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _rows(sheet: CalamineSheet) -> list[list[Any]]:
    rows = [list(map(_value, row)) for row in sheet.to_python()]
    top, left = sheet.start or (0, 0)
    for (first, column), (last, _) in _merged(sheet):  # A merged cell belongs to all of its rows.
        if 0 <= first - top < len(rows) and 0 <= column - left < len(rows[0]):
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    return rows


def _merged(sheet: CalamineSheet) -> list[tuple[tuple[int, int], tuple[int, int]]]:
    try:
        return sheet.merged_cell_ranges
    except CalamineError:  # OpenDocument.
        return []


def _value(cell: Any) -> Any:
    if isinstance(cell, str):
        return cell.strip() or None
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15 else cell
