"""CSV and its relatives. Every cell stays text: kinds are inferred later, in one place."""

import re
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, pairwise
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from upcurve.data import limits
from upcurve.data.blocks import whole_lines
from upcurve.data.numbers import uses_decimal_commas
from upcurve.data.raw import Raw, distinct_names
from upcurve.data.sheets import MOST_TITLE_ROWS, find_header
from upcurve.errors import InputError

_SNIFFED_BYTES = 1 << 16
#: Each column of a part has an overhead, so a part of a wide table takes several blocks.
_LEAST_BYTES_A_COLUMN = 4096


def read_delimited(blocks: Iterable[bytes]) -> Iterator[Raw]:
    parser, names, decimal_comma, pending = None, None, False, b""
    for block, following in pairwise(chain(whole_lines(blocks), [b""])):
        pending += block
        parser = parser or _Parser.sniffed(pending)
        if following and len(pending) < min(parser.width * _LEAST_BYTES_A_COLUMN, 1 << 25):
            continue
        cells, pending = parser.parse(pending, is_last=not following)
        if cells is None:
            continue
        if names is None:
            top = cells[: MOST_TITLE_ROWS + 1]
            rows = list(zip(*(column.to_pylist() for column in top.columns), strict=True))
            header, titles = find_header(rows)
            names, cells = distinct_names(titles), cells[header + 1 :]
            decimal_comma = _has_decimal_commas(cells, parser.delimiter)
        table = cells.rename_columns(names)
        yield Raw(table, is_sheet=True, is_untyped=True, decimal_comma=decimal_comma)
    if parser is None:
        raise InputError("It is empty.")


def _has_decimal_commas(cells: pa.Table, delimiter: str) -> bool:
    sample = pa.concat_arrays([column[:200].combine_chunks() for column in cells.columns[:200]])
    has_commas = pc.any(pc.match_substring_regex(sample, r"^[\d.-]+,\d+$")).as_py()
    return uses_decimal_commas(sample, when_unclear=delimiter == ";" and bool(has_commas))


@dataclass
class _Parser:
    delimiter: str
    width: int
    #: Lines above the header that are still to be passed over.
    titles: int = 0
    uses_quotes: bool = True
    #: A space follows each delimiter.
    is_spaced: bool = field(default=False, compare=False)
    lines_read: int = 0

    @classmethod
    def sniffed(cls, content: bytes) -> "_Parser":
        if not content.strip():
            raise InputError("It is empty.")
        if content[:1000].count(0) > 2:
            raise InputError("It is not a text file, or is UTF-16 without a byte-order mark.")
        lines = _first_lines(content)
        first = re.sub(rb'"[^"]*"', b"", lines[0]).decode(errors="replace")
        commonest = max(",;\t", key=first.count)
        by_first_line = cls(commonest, first.count(commonest) + 1)
        by_first_line.is_spaced = first.count(f"{commonest} ") == first.count(commonest) > 0
        limits.check_table(1, by_first_line.width)
        if by_first_line.width > 500:  # No title is like this, and the sniffer would be slow.
            return by_first_line
        found = cls(*_sniff(lines))
        # On a damaged file the sniffer settles for one column, or for the rows after the damage.
        # Go by the first line then, so that the parser names the row that is wrong.
        is_sound = found.width > 1 and found.titles <= min(MOST_TITLE_ROWS, len(lines) - 2)
        return found if is_sound and found != by_first_line else by_first_line

    def parse(self, content: bytes, is_last: bool) -> tuple[pa.Table | None, bytes]:
        """The whole rows that `content` begins with, and the rest of it."""
        if self.titles:
            *_, content = re.split(rb"\r\n?|\n", content, maxsplit=self.titles)
            self.lines_read, self.titles = self.titles, 0
        if self.is_spaced and self.uses_quotes:  # Arrow takes a quote after a space for text.
            quoted = rb'(^|[\n%b]) *("[^"]*(?:""[^"]*)*")' % self.delimiter.encode()
            content = re.sub(quoted, rb"\1\2", content)
        end = self._end_of_sound_rows(content)
        if end < len(content) and (is_last or len(content) - end > limits.MOST_ROW_BYTES):
            if self.delimiter != "\t":
                line = self._line_at(content, end)
                raise InputError(f"On line {line:,}, a quote opens a cell and does not close it.")
            self.uses_quotes, end = False, len(content)  # Tab-separated files often have none.
        cells = self._cells(content[:end]) if end else None
        self.lines_read += content.count(b"\n", 0, end)
        return cells, content[end:]

    def _end_of_sound_rows(self, content: bytes) -> int:
        """Quotes must enclose whole cells. Arrow would let a stray one swallow rows."""
        if not self.uses_quotes or b'"' not in content:
            return len(content)
        gap = rf"\x{ord(self.delimiter):02x}"
        cell = rf'(?:"(?:[^"]|"")*" *|[^"{gap}\r\n][^{gap}\r\n]*)?'
        rows = rf"^(?:{cell}(?:{gap}{cell})*[\r\n])*"
        rest = pc.replace_substring_regex(pa.scalar(content, pa.large_binary()), rows, "")
        return len(content) - len(rest.as_buffer())

    def _cells(self, content: bytes) -> pa.Table:
        ragged: list[csv.InvalidRow] = []

        def on_ragged(row: csv.InvalidRow) -> str:
            if row.text.strip(f" \t`\x1a{self.delimiter}") and not ragged:
                ragged.append(row)
            return "error" if ragged else "skip"

        names = [str(index) for index in range(self.width)]
        try:
            return csv.read_csv(
                pa.py_buffer(content),
                csv.ReadOptions(column_names=names, block_size=len(content) + 1, use_threads=False),
                csv.ParseOptions(
                    delimiter=self.delimiter,
                    quote_char='"' if self.uses_quotes else False,
                    newlines_in_values=True,
                    # In a file of one column, an empty line is an example with an empty cell.
                    ignore_empty_lines=self.width > 1,
                    invalid_row_handler=on_ragged,
                ),
                csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False
                ),
            )
        except pa.ArrowInvalid as error:
            if not ragged:
                raise
            [row] = ragged
            found = re.search(rb"(?m)^%b\r?$" % re.escape(row.text.encode()), content)
            place = f"Line {self._line_at(content, found.start()):,}" if found else "A row"
            raise InputError(
                f"{place} has {row.actual_columns:,} cells, and the header has {self.width:,}: "
                f"{row.text[:200]!r}."
            ) from error

    def _line_at(self, content: bytes, place: int) -> int:
        return self.lines_read + content.count(b"\n", 0, place) + 1


def _first_lines(content: bytes) -> list[bytes]:
    """Up to the end of a row: a line break with an even number of quotes before it."""
    end, quotes = 0, 0
    while end < min(len(content), 64 * _SNIFFED_BYTES) and (end < _SNIFFED_BYTES or quotes % 2):
        following = content.find(b"\n", max(end, _SNIFFED_BYTES)) + 1 or len(content)
        end, quotes = following, quotes + content.count(b'"', end, following)
    return [line if line.strip(b" `") else b"" for line in content[:end].splitlines()]


def _sniff(lines: list[bytes]) -> tuple[str, int, int]:
    """The delimiter, the number of columns, and the number of lines above the header."""
    import duckdb

    query = """SELECT Delimiter, len(Columns), SkipRows FROM sniff_csv(?, quote='"', escape='"',
        comment='', header=false, all_varchar=true, max_line_size=67108864)"""
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config={"threads": 1}) as database:
        sample = Path(folder, "sample.csv")
        sample.write_bytes(b"\n".join(lines))
        try:
            [(delimiter, width, titles)] = database.execute(query, [str(sample)]).fetchall()
        except duckdb.Error:
            return ",", 1, 0
    return delimiter, width, titles
