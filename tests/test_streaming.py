import json
import os

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import csv_rows, launch, people, run

import upcurve
from upcurve.data import blocks, delimited, sources
from upcurve.data.columns import typed_table
from upcurve.data.schema import Field
from upcurve.data.sources import open_data, stream_data


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 2000)
    monkeypatch.setattr(delimited, "_LEAST_BYTES_A_COLUMN", 0)
    monkeypatch.setattr(sources, "_PART_BYTES", 1)


def streamed(path, fields):
    parts = list(stream_data(path, [field.name for field in fields]))
    table = pa.concat_tables(typed_table(part, fields)[0] for part in parts)
    assert len(parts) > 2 and parts[-1].rows_before == len(table) - len(parts[-1].table)
    whole, _ = typed_table(open_data(path, "test"), fields)
    np.testing.assert_equal(table.to_pydict(), whole.to_pydict())
    return table


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_every_part_is_read_as_the_first_rows_are_spelt(tmp_path, small_parts, suffix):
    frame = pd.DataFrame({"n": ["2,5", *["1,234"] * 1999], "d": ["3/25/24", *["3/4/24"] * 1999]})
    getattr(frame, f"to_{suffix}")(path := tmp_path / f"new.{suffix}", index=False)
    table = streamed(path, [Field("n", "number"), Field("d", "date", "day first")])
    assert table[-1:].to_pylist() == [{"n": 1.234, "d": pd.Timestamp("2024-03-04").timestamp()}]


def test_a_key_may_be_absent_from_whole_parts(tmp_path, small_parts):
    records = [{"n": n} | ({"rare": "x"} if n == 1500 else {}) for n in range(2000)]
    (tmp_path / "new.jsonl").write_text("\n".join(map(json.dumps, records)))
    table = streamed(tmp_path / "new.jsonl", [Field("n", "number"), Field("rare", "category")])
    assert table["rare"].to_pylist() == [""] * 1500 + ["x"] + [""] * 499


def test_rows_are_written_while_the_input_is_still_coming(table_run, tmp_path):
    """Wide rows make many blocks of few rows. The pipe stays open until a row has come out."""
    new = people(2500, seed=1).assign(padding="x" * 8000)
    new["age"] = new.age.astype(object).mask(new.index.isin([3, 2400]), "old")
    os.mkfifo(pipe := tmp_path / "new.csv")
    with launch("predict", table_run, pipe) as process:
        with pipe.open("w", encoding="utf-8") as file:
            file.write(new[:2300].to_csv(index=False))
            file.flush()
            early = process.stdout.readline() + process.stdout.readline()
            file.write(new[2300:].to_csv(index=False, header=False) + ",,,,,\n")
        rows, errors = csv_rows(early + process.stdout.read()), process.stderr.read()
    expected = upcurve.load(table_run).predict_proba(new)[:, 1]
    np.testing.assert_allclose([float(row["p_yes"]) for row in rows[:-1]], expected, atol=1e-6)
    assert errors.count("'age'") == 1 and "In 'age', 2 cells are no number" in errors
    assert "1 rows have no values" in errors


def test_a_fault_late_in_the_data_leaves_the_earlier_output_file(table_run, tmp_path):
    new = people(2500).assign(padding="x" * 8000).to_csv(index=False)
    (tmp_path / "new.csv").write_text(f"{new}one,cell too few\n")
    (out := tmp_path / "out.parquet").write_text("earlier")
    assert (
        "Line 2,502" in run("predict", table_run, tmp_path / "new.csv", "--out", out, code=2).stderr
    )
    assert out.read_text() == "earlier" and len(list(tmp_path.iterdir())) == 2
