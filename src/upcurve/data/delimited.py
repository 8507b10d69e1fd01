"""CSV and its relatives. Every cell stays text: kinds are inferred later, in one place."""

import re
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from upcurve.data.numbers import has_decimal_commas
from upcurve.data.raw import Raw, distinct_names
from upcurve.errors import InputError

_SNIFFED_BYTES = 1 << 16
_MOST_TITLE_ROWS = 10
_RAGGED = "The file is not a table: its rows differ in length, or a quote is never closed."
_ENCODINGS = "utf-8 utf-8-sig utf-16 cp1252 cp1250 cp1251 gb18030 cp932 cp949".split()  # noqa: SIM905


def read_delimited(path: Path) -> Raw:
    content = _as_utf8(path)
    delimiter, skipped, width = _sniff(content)
    names = [str(index) for index in range(width)]
    cells = csv.read_csv(
        pa.py_buffer(content),
        csv.ReadOptions(column_names=names, skip_rows=skipped, block_size=1 << 26),
        # In a file of one column, an empty line is an example with an empty cell.
        csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=width > 1
        ),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    )
    # A sniffer that finds no consistent delimiter settles for one column, and the parser lets a
    # quote that is never closed swallow the rest of the file.
    is_unsplit = width == 1 and re.search("[,;\t]", cells[0][0].as_py()) and content[:1] != b'"'
    if is_unsplit or ("\n" in cells[-1][-1].as_py() and not content.rstrip().endswith(b'"')):
        raise InputError(_RAGGED)
    top = [[cell.strip() for cell in row.values()] for row in cells[:_MOST_TITLE_ROWS].to_pylist()]
    # A spreadsheet pads a title, and the blank row under it, to the width of the table.
    least = min(2, max(1, width - 1))
    header = next((i for i, row in enumerate(top) if sum(map(bool, row)) >= least), 0)
    table = cells[header + 1 :].rename_columns(distinct_names(top[header]))
    is_padding = [
        not title and not pc.any(pc.not_equal(column, "")).as_py()
        for title, column in zip(top[header], table.columns, strict=True)
    ]
    table = table.select([index for index, padding in enumerate(is_padding) if not padding])
    decimal_comma = has_decimal_commas(table, when_unclear=delimiter == ";")
    return Raw(table, base=path.parent, decimal_comma=decimal_comma)


def _as_utf8(path: Path) -> bytes:
    import chardet

    with pa.input_stream(str(path)) as stream:
        content = stream.read()
    if not content.strip():
        raise InputError(f"{str(path)!r} is empty.")
    found = chardet.detect(content, max_bytes=len(content), include_encodings=_ENCODINGS)
    try:
        return content.decode(found["encoding"] or "utf-8").encode()
    except UnicodeError as error:
        raise InputError(f"{str(path)!r} is not a text file in one encoding: {error}.") from error


def _sniff(content: bytes) -> tuple[str, int, int]:
    """The delimiter, the number of lines above the header, and the number of columns."""
    import duckdb

    # Stop at the end of a row: a line break with an even number of quotes before it.
    end, quotes = 0, 0
    while end < len(content) and (end < _SNIFFED_BYTES or quotes % 2):
        following = content.find(b"\n", max(end, _SNIFFED_BYTES)) + 1 or len(content)
        end, quotes = following, quotes + content.count(b'"', end, following)
    query = """SELECT Delimiter, SkipRows, len(Columns) FROM sniff_csv(?, quote='"', escape='"',
        comment='', header=false, all_varchar=true, max_line_size=67108864)"""
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config={"threads": 1}) as database:
        sample = Path(folder, "sample.csv")
        sample.write_bytes(b"\n".join(content[:end].splitlines()))
        try:
            [(delimiter, skipped, width)] = database.execute(query, [str(sample)]).fetchall()
        except duckdb.Error as error:
            raise InputError(_RAGGED) from error
    if skipped > _MOST_TITLE_ROWS:
        raise InputError(f"Line {skipped + 1} has a different number of cells from those above it.")
    return delimiter, skipped, width
