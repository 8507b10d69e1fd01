"""Whatever a standard writer saves is read back exactly, however the file falls into blocks."""

import csv
import gzip
import io
import json
from contextlib import suppress
from datetime import datetime
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pytest
import xlsxwriter
from helpers import people, prepared
from hypothesis import given, settings
from hypothesis import strategies as st

from upcurve import InputError
from upcurve.data import blocks, delimited
from upcurve.data.columns import typed_table
from upcurve.data.schema import Field
from upcurve.data.sources import open_data, open_text


def seeded(examples):
    return settings(max_examples=examples, derandomize=True, database=None, deadline=None)


TEXTS = st.text(st.sampled_from([*"ab1 ,;\t|'\"\n\\#é名🙂"]), max_size=8)
NUMBERS = st.integers(-(10**9), 10**9)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("properties") / "data"


def in_blocks(path, size):
    """Read as a large file is."""
    with (
        patch.object(blocks, "BLOCK_BYTES", size),
        patch.object(delimited, "_LEAST_BYTES_A_COLUMN", 0),
    ):
        return open_data(path, "train").table


@seeded(30)
@given(
    rows=st.lists(st.tuples(NUMBERS.map(str), TEXTS, TEXTS), min_size=1, max_size=12),
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ending=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    block=st.integers(120, 400),
)
def test_csv(path, rows, delimiter, quoting, ending, encoding, block):
    writer = csv.writer(
        text := io.StringIO(), delimiter=delimiter, quoting=quoting, lineterminator=ending
    )
    writer.writerows([("n", "one", "other"), *rows * 4])
    path.write_bytes(gzip.compress(text.getvalue().encode(encoding)))
    # A real first block is far longer than these, so the dialect is found from the whole text.
    parser = delimited._Parser.sniffed(text.getvalue().encode())
    with patch.object(delimited._Parser, "sniffed", return_value=parser):
        assert [tuple(row.values()) for row in in_blocks(path, block).to_pylist()] == rows * 4


@seeded(30)
@given(
    records=st.lists(
        st.fixed_dictionaries(
            {"n": NUMBERS | st.floats(-1e9, 1e9)},
            optional={"text": TEXTS | st.none(), "flag": st.booleans()},
        ),
        min_size=1,
        max_size=12,
    ),
    escapes=st.booleans(),
    block=st.integers(5, 200),
)
def test_json_lines(path, records, escapes, block):
    (path := path.with_suffix(".jsonl")).write_bytes(
        "\n".join(json.dumps(record, ensure_ascii=escapes) for record in records).encode()
    )
    table = in_blocks(path, block)
    assert set(table.column_names) == {key for record in records for key in record}
    assert table.to_pylist() == [dict.fromkeys(table.column_names) | record for record in records]


@seeded(15)
@given(
    rows=st.lists(st.tuples(NUMBERS, st.booleans(), TEXTS), min_size=1, max_size=6),
    corner=st.tuples(st.integers(0, 5), st.integers(0, 5)),
)
def test_workbooks(path, rows, corner):
    with xlsxwriter.Workbook(path, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([("n", "flag", "text"), *rows]):
            sheet.write_row(corner[0] + number, corner[1], row)
    read = [tuple(row.values()) for row in open_data(path, "train").table.to_pylist()]
    assert read == [(n, flag, text.strip() or None) for n, flag, text in rows]


@seeded(40)
@given(
    cents=st.lists(NUMBERS, min_size=1, max_size=6),
    marks=st.sampled_from([".,", ",.", ", ", ",\xa0", ".'", ".", ","]),
    pattern=st.sampled_from(["{}", "${}", "{} €", " {}%"]),
    minus=st.sampled_from(["-{}", "−{}"]),
    trained_with_comma=st.booleans(),
)
def test_numbers_in_any_locale(cents, marks, pattern, minus, trained_with_comma):
    local = str.maketrans({".": marks[0], ",": marks[1:]})
    texts = [pattern.format(f"{abs(n) / 100:,.2f}".translate(local)) for n in cents]
    texts = [minus.format(t.strip()) if n < 0 else t for n, t in zip(cents, texts, strict=True)]
    field = Field("n", "number", decimal_comma=trained_with_comma)
    table, _ = typed_table(open_data({"n": texts}, "test"), [field])
    assert table["n"].to_pylist() == [n / 100 for n in cents]


@seeded(40)
@given(
    moments=st.lists(st.datetimes(datetime(1970, 1, 1), datetime(2060, 1, 1)), max_size=5),
    day=st.sampled_from(
        [
            "%Y-%m-%d",
            "%d/%m/%Y",
            "%m/%d/%y",
            "%d.%m.%Y",
            "%a, %d %b %Y",
            "%B %d, %Y",
            "%Y年%m月%d日",
        ]
    ),
    time=st.sampled_from([" %H:%M:%S", "T%H:%M:%S+02:00", " %I:%M:%S %p"]),
    trained=st.sampled_from([None, "clear", "day first", "month first", "serial"]),
)
def test_dates_in_any_spelling(moments, day, time, trained):
    moments = [m.replace(microsecond=0) for m in [*moments, datetime(2024, 3, 25)]]
    raw = open_data({"when": [moment.strftime(day + time) for moment in moments]}, "test")
    table, _ = typed_table(raw, [Field("when", "date", trained)])
    assert table["when"].to_pylist() == np.array(moments, "datetime64[s]").astype(int).tolist()


FRAME = people(12)
FRAME.to_excel(BOOK := io.BytesIO(), index=False)
WHOLE = {
    ".csv": FRAME.to_csv(index=False).encode(),
    ".jsonl": FRAME.to_json(orient="records", lines=True).encode(),
    ".csv.gz": gzip.compress(FRAME.to_csv().encode(), mtime=0),
    ".parquet": FRAME.to_parquet(),
    ".xlsx": BOOK.getvalue(),
}


@seeded(60)
@given(
    suffix=st.sampled_from(sorted(WHOLE)),
    place=st.floats(0, 1),
    lost=st.sampled_from([0, 1, 9, 10**6]),
    noise=st.binary(max_size=4),
)
def test_a_damaged_file_is_read_or_refused_and_never_crashes(path, suffix, place, lost, noise):
    content, at = WHOLE[suffix], int(place * len(WHOLE[suffix]))
    path.with_suffix(suffix).write_bytes(content[:at] + noise + content[at + lost :])
    with suppress(InputError):
        assert 4 <= prepared(path.with_suffix(suffix)).dataset.profile.rows <= 13


def test_a_column_may_change_type_between_blocks(path):
    (path := path.with_suffix(".jsonl")).write_text('{"a": 1}\n' * 30 + '{"a": "many"}\n')
    assert in_blocks(path, 50)["a"].to_pylist() == ["1"] * 30 + ["many"]
    assert open_text(path.read_bytes(), "a.jsonl").table["a"].type == pa.large_string()
