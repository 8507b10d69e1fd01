"""CSV and its relatives. Every cell stays text: kinds are inferred later, in one place."""

import re
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from upcurve.data.numbers import uses_decimal_commas
from upcurve.data.raw import Raw, distinct_names
from upcurve.errors import InputError

_SNIFFED_BYTES = 1 << 16
_MOST_TITLE_ROWS = 10
# Not Windows-1250: in a short file it cannot be told from Windows-1252, which is far commoner.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252", "cp1251", "gb18030", "cp932", "cp949")


def read_delimited(path: Path) -> Raw:
    content = _as_utf8(path)
    delimiter, skipped, width = _sniff(content)
    names = [str(index) for index in range(width)]
    cells = csv.read_csv(
        pa.py_buffer(content),
        csv.ReadOptions(
            column_names=names, skip_rows=skipped, block_size=1 << 26, use_threads=False
        ),
        csv.ParseOptions(
            delimiter=delimiter,
            quote_char='"' if _uses_quotes(content, delimiter) else False,
            newlines_in_values=True,
            # In a file of one column, an empty line is an example with an empty cell.
            ignore_empty_lines=width > 1,
            invalid_row_handler=lambda row: "error" if row.text.strip() else "skip",
        ),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    )
    table = _below_header(cells)
    sample = pa.chunked_array(
        [c.chunk(0)[:200] for c in table.columns if len(c)], pa.large_string()
    )
    has_commas = pc.any(pc.match_substring_regex(sample, r"^[\d.-]+,\d+$")).as_py()
    decimal_comma = uses_decimal_commas(pc.unique(sample), delimiter == ";" and bool(has_commas))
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
    while end < min(len(content), 64 * _SNIFFED_BYTES) and (end < _SNIFFED_BYTES or quotes % 2):
        following = content.find(b"\n", max(end, _SNIFFED_BYTES)) + 1 or len(content)
        end, quotes = following, quotes + content.count(b'"', end, following)
    lines = [line if line.strip(b" ") else b"" for line in content[:end].splitlines()]
    query = """SELECT Delimiter, SkipRows, len(Columns) FROM sniff_csv(?, quote='"', escape='"',
        comment='', header=false, all_varchar=true, max_line_size=67108864)"""
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config={"threads": 1}) as database:
        sample = Path(folder, "sample.csv")
        sample.write_bytes(b"\n".join(lines))
        try:
            [(delimiter, skipped, width)] = database.execute(query, [str(sample)]).fetchall()
        except duckdb.Error:
            delimiter, skipped, width = ",", 0, 1
    # On a damaged file the sniffer settles for one column, or for the rows after the damage. Go
    # by the first line then, so that the parser names the row that is wrong.
    if width == 1 or skipped > min(_MOST_TITLE_ROWS, len(lines) - 2):
        header = re.sub(rb'"[^"]*"', b"", lines[0]).decode()
        delimiter = max(",;\t", key=header.count)
        return delimiter, 0, header.count(delimiter) + 1
    return delimiter, skipped, width


def _uses_quotes(content: bytes, delimiter: str) -> bool:
    """Check that quotes enclose whole cells. The parser would let a stray one swallow rows."""
    if b'"' not in content:
        return True
    gap = rf"\x{ord(delimiter):02x}\r\n"
    sound_cells = rf'^(?:(?:"(?:[^"]|"")*" *|[^"{gap}][^{gap}]*)?(?:[{gap}]|$))*'
    rest = pc.replace_substring_regex(
        pa.scalar(content, pa.large_binary()), sound_cells, ""
    ).as_py()
    if rest and delimiter != "\t":  # Tab-separated files often have no quoting at all.
        line = content.count(b"\n", 0, len(content) - len(rest)) + 1
        raise InputError(f"On line {line:,}, a quote opens a cell and does not close at its end.")
    return not rest


def _below_header(cells: pa.Table) -> pa.Table:
    """A spreadsheet pads a title, and the columns beside a table, with empty cells."""
    top = [[cell.strip() for cell in row.values()] for row in cells[:_MOST_TITLE_ROWS].to_pylist()]
    filled = [sum(map(bool, row)) for row in top]
    least = max(1, min(2, cells.num_columns - 1), 0.6 * max(filled))
    header = next((index for index, count in enumerate(filled) if count >= least), 0)
    table = cells[header + 1 :].rename_columns(distinct_names(top[header])).combine_chunks()
    titled = zip(top[header], table.columns, strict=True)
    is_used = [title or pc.any(pc.not_equal(column, "")).as_py() for title, column in titled]
    return table.select([index for index, used in enumerate(is_used) if used])
