"""Predictions as a table, and that table as CSV or Parquet."""

import csv
import re
import sys
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa

from upcurve.cli.terminal import printable, say
from upcurve.data.raw import distinct_names, is_text
from upcurve.data.schema import Target
from upcurve.errors import some
from upcurve.files import atomically
from upcurve.model.model import Predictions

#: A cell that a spreadsheet would run. A signed number is not one, nor is a sign alone.
_FORMULA = re.compile(r"\s*([=@]|[+-](?!([+-]*|[\d.,]+([eE][+-]?\d+)?%?)$))\s*\S")


def prediction_table(target: Target, predictions: Predictions, files: list[str] | None) -> pa.Table:
    blank = np.isnan(predictions.expected[:, 0])
    answers, order = (
        predictions.labels,
        sorted(range(len(target.classes)), key=target.classes.__getitem__),
    )
    columns = [("file", pa.array(files))] if files is not None else []
    flags = []
    if target.form == "columns":
        flags = [
            (str(name), pa.array(column, mask=blank))
            for name, column in zip(target.classes, answers.T, strict=True)
        ]
        answers = np.array([{target.classes[i] for i in np.flatnonzero(row)} for row in answers])
    if target.form in ("columns", "sets"):
        answers = np.array(["|".join(map(str, sorted(labels))) for labels in answers], object)
    columns.append(("prediction", pa.array(answers, mask=blank)))
    columns += [
        (f"p_{target.classes[i]}", pa.array(predictions.expected[:, i], mask=blank)) for i in order
    ]
    names, values = zip(*columns, *flags, strict=True)
    return pa.table(list(values), names=distinct_names(names))


def write_table(table: pa.Table, out: Path | None) -> None:
    if out is None:
        _write_csv(table, sys.stdout)
    elif out.exists() and not out.is_file():  # A pipe or a device cannot be replaced.
        _write_file(table, out, out.suffix)
    else:
        with atomically(out.resolve()) as draft:
            _write_file(table, draft, out.suffix)


def _write_file(table: pa.Table, path: Path, suffix: str) -> None:
    if suffix.lower() == ".parquet":
        from pyarrow import parquet

        parquet.write_table(table, path)
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            _write_csv(table, file)


def _write_csv(table: pa.Table, file: TextIO) -> None:
    escaped: dict[str, None] = {}

    def as_text(cell: str | None) -> str | None:
        if cell and _FORMULA.match(cell):
            escaped[cell] = None
            cell = f"'{cell}"
        return printable(cell) if cell and is_terminal else cell

    def cells(name: str, column: pa.Array) -> list[object]:
        if is_text(column):
            return list(map(as_text, column.to_pylist()))
        if name.startswith("p_"):  # Seven digits are all that a probability has.
            column = column.cast(pa.float32()).cast(pa.string())
        return column.to_pylist()

    is_terminal = file.isatty()
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(as_text, table.column_names))
    for batch in table.to_batches(max_chunksize=10_000):
        writer.writerows(zip(*map(cells, table.column_names, batch.columns), strict=True))
    if escaped:
        say(
            f"Put ' before cells that a spreadsheet would run: {some(escaped)}. "
            "Parquet keeps them exact."
        )
