"""Each format of file, and the layouts that people give a sheet."""

import bz2
import gzip
import json
import lzma
import zipfile
from datetime import date, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xlsxwriter
from helpers import people, prepared, stripes
from PIL import Image
from pyarrow import parquet
from scipy import sparse
from test_reading import CLEAN, FRAME, assert_same_as_clean

from upcurve import InputError
from upcurve.data.sources import open_data, open_text
from upcurve.data.vectors import to_matrix

LINES = FRAME.to_json(orient="records", lines=True).encode()
CONTENTS = {
    "data.csv.bz2": bz2.compress(CLEAN.encode()),
    "data.csv.xz": lzma.compress(CLEAN.encode()),
    "data.csv.zst": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "DATA.CSV.GZ": gzip.compress(CLEAN[:999].encode()) + gzip.compress(CLEAN[999:].encode()),
    "packed in secret.csv": gzip.compress(CLEAN.encode()),
    "tabs.xls": FRAME.to_csv(index=False, sep="\t").encode("utf-16"),
    "data.parquet.gzip": FRAME.to_parquet(compression="gzip"),
    "data.jsonl": LINES,
    "data.ndjson.gz": gzip.compress(LINES),
    "windows.jsonl": LINES.decode().replace("\n", "\r\n\r\n").encode("utf-16"),
    "lines.json": LINES,
    "records.json": FRAME.to_json(orient="records", indent=2).encode(),
    "columns.json": FRAME.to_json().encode(),
    "wrapped.json": FRAME.to_json(orient="table", index=False).encode(),
}


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


def rows_of(frame):
    return [list(frame), *frame.assign(joined=pd.to_datetime(frame.joined)).to_numpy().tolist()]


def lines_file(path, records):
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return path


@pytest.mark.parametrize("name", CONTENTS)
def test_every_format_reads_like_the_plain_csv(tmp_path, name):
    (tmp_path / name).write_bytes(CONTENTS[name])
    assert_same_as_clean(tmp_path / name)


def test_a_zip_holds_one_table_or_one_for_each_split(tmp_path):
    with zipfile.ZipFile(tmp_path / "data.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("set/train.csv", CLEAN)
        archive.writestr("set/test.csv", people(7).to_csv())
        archive.writestr("__MACOSX/set/._train.csv", b"\0")
    assert_same_as_clean(tmp_path / "data.zip")
    assert open_data(tmp_path / "data.zip", "test").table.num_rows == 7


def test_a_workbooks_table_is_found_behind_a_cover_and_below_a_title(tmp_path):
    rows = [["Customers"], [], *([None, *row] for row in rows_of(FRAME))]
    path = workbook(tmp_path / "data.xlsx", About=[["Exported", "today"]], Customers=rows)
    assert_same_as_clean(path)
    assert prepared(path).notes == ["Read the sheet 'Customers', and not 'About'."]


def test_sheets_may_be_named_for_the_splits(tmp_path):
    path = workbook(tmp_path / "data.xlsx", Test=rows_of(people(200)), Training=rows_of(FRAME))
    assert_same_as_clean(path)
    assert open_data(path, "test").table.num_rows == 200


def test_a_workbooks_cells_keep_their_meaning(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "data.xlsx", {"default_date_format": "d/m/yy"}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["site", "code", 2024, "when", "label"])
        sheet.write_row(1, 1, ["01", 1.234, date(2024, 2, 1), 3])
        sheet.write_row(2, 1, [1, None, datetime(2024, 2, 1, 12), 7])
        sheet.merge_range(1, 0, 2, 0, "north ")
    assert open_data(tmp_path / "data.xlsx", "train").table.to_pydict() == {
        "site": ["north", "north"],
        "code": ["01", "1"],
        "2024": [1.234, None],
        "when": ["2024-02-01", "2024-02-01 12:00:00"],
        "label": [3, 7],
    }


def test_units_totals_and_a_repeated_header_are_no_examples(tmp_path):
    header, *lines = CLEAN.splitlines()
    lines = [header, "years,EUR,,,yes/no", *lines[:50], header, *lines[50:], "Total,9e5,,,120"]
    (tmp_path / "data.csv").write_text("\n".join(lines))
    assert_same_as_clean(tmp_path / "data.csv")
    assert prepared(tmp_path / "data.csv").notes == [
        "Left out 3 rows that are no examples: 1 (units), 52 (the header again), 123 (totals)."
    ]


def test_records_and_lists_become_columns_alike_in_every_container(tmp_path):
    records = [
        {
            "home": {"city": f"c{n % 3}", "place": {"north": n / 2}} if n else None,
            "tags": ["red", f"t{n % 2}"],
            "embedding": [n + 0.5, 0, 2],
            "pulse": [1.5] * (n + 1),
            "events": [{"at": n}],
            "label": str(n % 2),
        }
        for n in range(8)
    ]
    parquet.write_table(pa.Table.from_pylist(records), tmp_path / "data.parquet")
    files = lines_file(tmp_path / "data.jsonl", records), tmp_path / "data.parquet"
    for data in (*files, records, pd.read_parquet(files[1])):
        dataset = prepared(data).dataset
        assert {field.name: field.kind for field in dataset.schema.fields} == {
            "home.city": "category", "home.place.north": "number", "tags": "text",
            "embedding": "vector", "pulse": "series", "events": "ignore",
        }  # fmt: skip
        last = dataset.table.take([dataset.origins.argmax()])
        assert to_matrix(last["embedding"]).toarray().tolist() == [[7.5, 0, 2]]
        assert (last["tags"][0].as_py(), last["home.place.north"][0].as_py()) == ("red, t1", 3.5)
        assert dataset.schema.target.classes == ("0", "1")


def test_json_as_python_writes_it(tmp_path):
    records = [
        {"x": float("nan"), "note": "cut \ud83d", "label": "ab"},
        {"x": 2, "label": ["ab", "c"]},
    ]
    assert open_data(lines_file(tmp_path / "data.jsonl", records), "train").table.to_pylist() == [
        {"x": None, "note": "cut ?", "label": ["ab"]},
        {"x": 2, "note": None, "label": ["ab", "c"]},
    ]


def test_pictures_within_parquet_are_read_and_their_names_are_not(tmp_path):
    cells = []
    for image in stripes(8)[0]:
        Image.fromarray(image).save(tmp_path / "one.png")
        cells.append({"bytes": (tmp_path / "one.png").read_bytes(), "path": "gone.png"})
    parquet.write_table(pa.table({"image": cells, "label": [0, 1] * 4}), tmp_path / "data.parquet")
    [field] = prepared(tmp_path / "data.parquet").dataset.schema.fields
    assert (field.name, field.kind) == ("image", "image")


def test_saved_matrices(tmp_path):
    np.save(tmp_path / "x.npy", np.eye(3))
    sparse.save_npz(tmp_path / "x.npz", sparse.eye_array(3).tocsr())
    assert open_data(tmp_path / "x.npy", "test").table["1"].to_pylist() == [0, 1, 0]
    assert to_matrix(open_data(tmp_path / "x.npz", "test").table["0"]).trace() == 3


def test_a_folder_of_texts(tmp_path):
    texts = ["", "🙂 中文没有空格", "word " * 200_000, "Grüße aus Köln"]
    for number, text in enumerate(texts):
        (folder := tmp_path / str(number % 2)).mkdir(exist_ok=True)
        (folder / f"{number}.txt").write_bytes(text.encode("cp1252" if number == 3 else "utf-8"))
    (tmp_path / "README.txt").write_text("clutter")
    dataset = prepared(tmp_path).dataset
    assert sorted(dataset.table["text"].to_pylist()) == sorted(texts)
    assert dataset.schema.target.classes == (0, 1)


@pytest.mark.parametrize(
    ("encoding", "cells"),
    [
        ("cp1250", ["Łódź", "Gdańsk", "Wrocław"]),
        ("cp1250", ["Plzeň", "Třebíč", "Přerov"]),
        ("cp1250", ["Győr", "Pécs"]),
        ("cp1251", ["Москва", "Казань"]),
        ("cp1252", ["España", "Sète", "Tromsø"]),
        ("cp1252", [f"£{n}.50" for n in range(90, 140)]),
        ("cp1254", ["İzmir", "Eskişehir", "Muğla"]),
        ("gb18030", ["北京", "上海", "广州"]),
        ("cp932", ["東京", "大阪", "はい"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_windows_encodings(encoding, cells):
    content = "n;city\r\n" + "".join(f"{n};{cell}\r\n" for n, cell in enumerate(cells * 5))
    assert open_text(content.encode(encoding), "a.csv").table["city"].to_pylist() == cells * 5


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", b'{"a": 1}\n{"a": \n', "Line 2 is not valid JSON"),
        ("a.jsonl", b'{"a": 1}\n7\n', "Line 2 is not a JSON object"),
        ("a.json", b"[1, 2]", "a list of objects"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:500], "Truncated"),
        ("a.csv.xz", lzma.compress(CLEAN.encode())[:500], "ended before"),
        ("a.parquet", FRAME.to_parquet()[:900], "Parquet magic bytes not found"),
        ("a.xlsx", b"PK\x03\x04 and no more", "not a zip file"),
        ("a.xls", b"\xd0\xcf\x11\xe0" + bytes(600), "not a workbook"),
        ("a.tar.gz", gzip.compress(bytes(600)), "Unpack an archive first"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_is_refused_with_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        open_data(tmp_path / name, "train")


def test_text_that_is_given_as_content_is_never_unpacked():
    with pytest.raises(InputError, match="not a text file"):
        open_text(gzip.compress(CLEAN.encode(), mtime=0), "a.csv")
