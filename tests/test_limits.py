import gzip
import struct
import zipfile
import zlib

import numpy as np
import pyarrow as pa
import pytest
import xlsxwriter
from helpers import prepared, write_images

from upcurve import InputError
from upcurve.data import arrangement, limits
from upcurve.data.raw import row_name
from upcurve.data.sources import open_data


def test_an_image_of_a_billion_pixels_is_named_with_the_limit(tmp_path):
    def chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", 32_000, 32_000, 8, 0, 0, 0, 0))
    for path in (paths := list(write_images(tmp_path, 6).glob("*/*"))):
        path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT" + bytes(path)))
    with pytest.raises(InputError, match="over the limit of 178,956,970 pixels"):
        prepared(tmp_path)
    assert "over the limit" in row_name(pa.table({"image": [str(paths[0])]}), 0, 0)


def test_a_file_that_unpacks_to_far_more_than_its_size(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_UNPACKED_BYTES", 1 << 20)
    (tmp_path / "bomb.gz").write_bytes(gzip.compress(b"1234567,1234567\n" * (1 << 20)) * 20)
    monkeypatch.setattr(limits, "MOST_COMPRESSION", 50)
    with pytest.raises(InputError, match="more than 50 times its size"):
        open_data(tmp_path / "bomb.gz", "train")


def test_a_table_too_large_for_the_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_UNPACKED_BYTES", 0)
    monkeypatch.setattr(limits, "available_memory", lambda: 10_000)
    (tmp_path / "data.csv").write_text("a,b\n" * 1000)
    with pytest.raises(InputError, match="half of the memory"):
        open_data(tmp_path / "data.csv", "train")


@pytest.mark.parametrize("member", ["table.csv", "x.npy", "xl/worksheets/sheet1.xml"])
def test_a_zip_that_declares_a_terabyte(tmp_path, member):
    with zipfile.ZipFile(tmp_path / "bomb", "w") as archive:
        archive.writestr(member, "a,b\n")
        archive.getinfo(member).file_size = 10**12
    with pytest.raises(InputError, match="more than 500 times its size"):
        open_data(tmp_path / "bomb", "train")


def test_an_archive_writes_nothing_outside_its_folder(tmp_path):
    (tmp_path / "inner").mkdir()
    with zipfile.ZipFile(path := tmp_path / "inner" / "data.zip", "w") as archive:
        archive.writestr("../escaped.csv", "a,b\n1,2\n")
    with pytest.raises(InputError, match="unpack it first"):
        open_data(path, "train")
    assert sorted(tmp_path.rglob("*")) == [tmp_path / "inner", path]


def test_a_sheet_with_a_cell_in_its_far_corner(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "label")
        sheet.write(1_048_575, 16_383, "here")
    with pytest.raises(InputError, match="Cell limit exceeded.* max 100000000"):
        open_data(tmp_path / "far.xlsx", "train")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", lambda: b"a," * 100_000 + b"label\n", "100,001 columns; the limit is 100,000"),
        ("a.csv", lambda: b"a" * (65 << 20), "longer than the limit of 64 MB"),
        ("a.jsonl", lambda: b'{"a":' * 40 + b"1" + b"}" * 40, "deeper than the limit of 32"),
        ("a.json", lambda: b"[" * 100_000, "deeper than the limit of 32"),
    ],
    ids=["columns", "row", "records", "lists"],
)
def test_a_file_beyond_a_limit(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content())
    with pytest.raises(InputError, match=message):
        open_data(tmp_path / name, "train")


def test_a_folder_that_holds_itself(tmp_path):
    (write_images(tmp_path, 4) / "down" / "again").symlink_to(tmp_path)
    with pytest.raises(InputError, match="Folders are nested deeper than the limit of 32"):
        prepared(tmp_path)


@pytest.mark.parametrize(
    ("classes", "message"), [(1_000_000, "the limit is 10,000"), (5000, "rows times classes")]
)
def test_too_many_classes(classes, message):
    with pytest.raises(InputError, match=message):
        prepared(np.zeros((10**6, 1)), np.arange(10**6) % classes, task="class")


def test_of_many_files_those_that_were_compared_come_first(tmp_path, monkeypatch):
    monkeypatch.setattr(arrangement, "MOST_COMPARED_FILES", 20)
    paths = sorted(write_images(tmp_path, 60).glob("*/*"))
    for number, path in enumerate(paths):
        path.write_bytes(paths[number // 10 * 10].read_bytes())
    dataset = prepared(tmp_path).dataset
    sizes = np.diff(dataset.boundaries)
    assert 20 in dataset.boundaries and len(sizes) <= 6 + 40 and (sizes[-40:] == 1).all()
    assert dataset.y[:20].sum(axis=0).tolist() == [10, 10]
