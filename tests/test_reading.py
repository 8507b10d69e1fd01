import gzip
import unicodedata
import uuid
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import people, prepared, sentences

from upcurve import InputError
from upcurve.data.columns import canonical, typed_table
from upcurve.data.dates import date_format, to_seconds
from upcurve.data.numbers import to_numbers
from upcurve.data.schema import Field
from upcurve.data.sources import open_data

FRAME = people(120)
CLEAN = FRAME.to_csv(index=False)
DATES = pd.to_datetime(FRAME.joined).dt


def with_columns(**columns):
    return FRAME.assign(**columns).to_csv(index=False)


SPELLINGS = {
    "tabs": FRAME.to_csv(index=False, sep="\t").encode(),
    "decimal commas": FRAME.to_csv(index=False, sep=";", decimal=",").encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "title": f"Customers\n\n{CLEAN}".encode(),
    "padded title": f"Customers,,,,\n,,,,\n{CLEAN}".encode(),
    "blank rows": CLEAN.replace("\n", "\n\n", 9).encode(),
    "no-break spaces": CLEAN.replace(" ", "\xa0").encode(),
    "blank spaces": CLEAN.replace("\n", "\n  \n", 3).encode(),
    "thousands": with_columns(income=FRAME.income.map("{:,.2f}".format)).encode(),
    "currency": with_columns(income=FRAME.income.map("${:,.2f}".format)).encode(),
    "day first": with_columns(joined=DATES.strftime("%d/%m/%Y")).encode(),
    "month first": with_columns(joined=DATES.strftime("%m/%d/%y")).encode(),
    "serial dates": with_columns(
        joined=(DATES.date - date(1899, 12, 30)).map(lambda d: d.days)
    ).encode(),
    "compact dates": with_columns(joined=DATES.strftime("%Y%m%d")).encode(),
    "upper-case label": CLEAN.replace("label", "LABEL ").encode(),
    "separate accents": unicodedata.normalize("NFD", CLEAN).encode(),
    "spaces before quotes": FRAME.to_csv(index=False, quoting=1).replace('","', '", "').encode(),
    "end-of-file mark": f"{CLEAN}\x1a".encode(),
    "two files joined": (
        FRAME[:50].to_csv(index=False) + "\ufeff" + FRAME[50:].to_csv(index=False)
    ).encode(),
    "old line ends": CLEAN.replace("\n", "\r").encode(),
    "separator line": f"sep=,\n{CLEAN}".encode(),
    "month names": with_columns(joined=DATES.strftime("%b %d, %Y")).encode(),
}


def assert_same_as_clean(data, **reading):
    dataset, clean = prepared(data, **reading).dataset, prepared(FRAME).dataset
    assert dataset.table.equals(clean.table)
    assert dataset.schema.target.classes == ("no", "yes")
    assert np.array_equal(dataset.y, clean.y)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, spelling):
    (tmp_path / "data.csv").write_bytes(SPELLINGS[spelling])
    assert_same_as_clean(tmp_path / "data.csv")


def test_other_containers_read_the_same(tmp_path):
    (tmp_path / "data.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    typed = FRAME.assign(joined=pd.to_datetime(FRAME.joined), city=FRAME.city.astype("category"))
    typed.to_parquet(tmp_path / "data.parquet")
    for data in (tmp_path / "data.csv.gz", tmp_path / "data.parquet", typed, pl.from_pandas(FRAME)):
        assert_same_as_clean(data)
    assert_same_as_clean(FRAME.to_dict("records"))


def test_kinds_are_inferred():
    frame = FRAME.assign(
        row=range(120),
        code=[f"A{7 * n:05}" for n in range(120)],
        note=sentences(120)[0],
        empty=None,
        year=range(1900, 2020),
        weight=["?", "n/a", *map(str, np.linspace(50, 90, 118))],
    )
    assert {field.name: field.kind for field in prepared(frame).dataset.schema.fields} == {
        "age": "number", "income": "number", "city": "category", "joined": "date", "row": "ignore",
        "code": "ignore", "note": "text", "empty": "ignore", "year": "number", "weight": "number",
    }  # fmt: skip


def test_the_user_overrides_a_kind():
    fields = prepared(FRAME, kinds={"age": "category", "city": "ignore"}).dataset.schema.fields
    assert [field.kind for field in fields[:3]] == ["category", "number", "ignore"]


@pytest.mark.parametrize(
    ("texts", "decimal_comma", "numbers"),
    [
        (
            ["1,234.5", " 7 ", "-.5", "1e3", "12%", "(3)", "−2", "4-"],
            False,
            [1234.5, 7, -0.5, 1000, 12, -3, -2, -4],
        ),
        (["1.234,5", "0,25", "1 000"], True, [1234.5, 0.25, 1000]),
        (["", "abc", "inf", "1,5,7", None], False, [np.nan] * 5),
    ],
)
def test_numbers(texts, decimal_comma, numbers):
    np.testing.assert_array_equal(to_numbers(pa.array(texts), decimal_comma), numbers)


def test_times_keep_their_local_clock():
    texts = ["2021-03-04T15:30:00.250+02:00", "4 March 2021 3:30 PM", "2021/03/04 15:30", "later"]
    moment = pd.Timestamp("2021-03-04 15:30").timestamp()
    np.testing.assert_array_equal(to_seconds(pa.array(texts), None), [moment] * 3 + [np.nan])


def test_a_decimal_mark_is_read_for_each_column_and_remembered(tmp_path):
    rows = "".join(f"{n}.737;{n},5;{n % 2}\n" for n in range(1, 9))
    (tmp_path / "train.csv").write_text(f"point;comma;label\n0.5;0,5;0\n{rows}")
    (tmp_path / "new.csv").write_text("point;comma\n1.234;1,234\n")
    fields = prepared(tmp_path / "train.csv").dataset.schema.fields
    table, _ = typed_table(open_data(tmp_path / "new.csv", "test"), fields)
    assert table.to_pylist() == [{"point": 1.234, "comma": 1.234}]


def test_a_file_that_has_changed_its_decimal_mark_has_done_so_in_every_column(tmp_path):
    (tmp_path / "new.csv").write_text("A;b\n2,5;1,234\n")
    fields = Field("a", "number"), Field("b", "number")
    table, _ = typed_table(open_data(tmp_path / "new.csv", "test"), fields)
    assert table.to_pylist() == [{"a": 2.5, "b": 1.234}]


def test_a_column_is_not_taken_for_its_namesake_in_another_case():
    with pytest.raises(InputError, match="lacks the columns 'A'"):
        typed_table(open_data({"a": [1]}, "test"), [Field("a", "number"), Field("A", "number")])


def test_serial_numbers_are_dates_where_the_model_or_the_name_says_so():
    for cells in ([45355.5], ["45355.5"]):
        table, _ = typed_table(open_data({"d": cells}, "test"), [Field("d", "date", "clear")])
        assert table["d"].to_pylist() == [pd.Timestamp("2024-03-04 12:00").timestamp()]
    numbers = 40_000 + 7 * FRAME.age
    fields = prepared(FRAME.assign(salary=numbers, OrderDate=numbers)).dataset.schema.fields
    assert [field.kind for field in fields[-2:]] == ["number", "date"]


def test_ids_in_a_file_sorted_by_class_are_not_learnt_from(tmp_path):
    frame = FRAME.sort_values("label", ignore_index=True)
    frame.assign(CustomerID=range(9000, 9840, 7)).to_csv(tmp_path / "data.csv")
    assert prepared(tmp_path / "data.csv").dataset.table.column_names == list(FRAME)[:-1]


def test_uncommon_types_in_memory():
    frame = FRAME[["label"]].assign(
        band=pd.cut(FRAME.age, 3),
        key=[uuid.UUID(int=7 * n) for n in range(120)],
        word=[b"red", b"green"] * 60,
        version=[f"1.{n % 4 + 1}.{n % 9 + 1}" for n in range(120)],
        label=FRAME.label.str.encode("ascii"),
    )
    schema = prepared(frame).dataset.schema
    assert [field.kind for field in schema.fields] == ["category", "ignore", "category", "category"]
    assert schema.target.classes == ("no", "yes")
    assert_same_as_clean(pl.from_pandas(FRAME).lazy())


def test_masked_and_sparse_cells_in_memory():
    masked = np.ma.masked_equal([[1, -9], [2, 3]], -9)
    assert open_data(masked, "test").table["1"].to_pylist() == [None, 3]
    frame = pd.DataFrame({"a": pd.arrays.SparseArray([0, 2])})
    assert open_data(frame, "test").table["a"].to_pylist() == [0, 2]


def test_stray_quotes_in_a_tsv_lose_no_row(tmp_path):
    lines = [f"some words of row {n}\t{n % 2}" for n in range(6000)]
    lines[5000], lines[5400] = '"so he said\t0', '"and she said\t0'
    (tmp_path / "data.tsv").write_text("\n".join(["text\tlabel", *lines]))
    assert open_data(tmp_path / "data.tsv", "train").table.num_rows == 6000


def test_cells_that_cannot_be_read_are_named():
    [note] = prepared(FRAME.assign(age=FRAME.age.astype(str).mask(FRAME.age > 70, "old"))).notes
    assert "'age'" in note and "count as missing: 'old'" in note


def test_a_shuffled_count_is_not_an_id():
    dose = np.random.default_rng(0).permutation(120)
    assert prepared(FRAME.assign(dose=dose)).dataset.schema.fields[-1].kind == "number"


def test_ambiguous_dates_are_refused():
    with pytest.raises(InputError, match="'01/02/2024' could have the day or the month first"):
        date_format("when", pa.array(["01/02/2024", "03/04/2024"]))


def test_a_category_is_spelt_one_way():
    spellings = [pa.array([3]), pa.array([3.0]), pa.array([" 3.0"])]
    assert [canonical(column)[0].as_py() for column in spellings] == ["3"] * 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"a,label\n", "has no rows"),
        (b"a,lable\n1,x\n2,y\n", "no label column 'label'. The nearest: 'lable'"),
        (b"a,label\n" + b"1,x\n" * 9, "Every row has the class 'x'"),
        (b"label\n" + b"x\ny\n" * 9, "no column to learn from"),
        (
            b"a,label\n" + b"1,x\n2,y\n" * 20 + b"3,x,extra\n",
            "Line 42 has 3 cells, and the header has 2: '3,x,extra'",
        ),
        (b"a,label\n" + b"1,x\n2,y\n" * 20 + b'3,"x\n4,y\n', "On line 42, a quote"),
        (b"photo,label\n" + b"gone.jpg,x\nlost.jpg,y\n" * 3, "do not exist: .*gone.jpg"),
        (CLEAN.encode() + CLEAN.encode("cp1252"), "not a text file in one encoding"),
        (bytes(range(256)) * 9, "not a text file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_refused_with_the_cause(tmp_path, content, message):
    (tmp_path / "data.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        prepared(tmp_path / "data.csv")


def test_rows_without_a_label_are_left_out_and_named():
    result = prepared(FRAME.assign(label=FRAME.label.mask(FRAME.index.isin([2, 5]))))
    assert result.dataset.profile.rows == 118
    assert result.notes == ["Left out 2 rows that have no label: 3, 6."]


def test_a_leak_is_named():
    [note] = prepared(FRAME.assign(outcome=FRAME.label.str.upper())).notes
    assert note.startswith("'outcome' alone gives the label away")


def test_the_fingerprint_follows_the_content():
    changed = FRAME.assign(age=FRAME.age + 1)
    assert prepared(FRAME).fingerprint == prepared(FRAME.copy()).fingerprint
    assert prepared(FRAME).fingerprint != prepared(changed).fingerprint
