"""Predictions as a table, and that table as CSV or Parquet."""

import re
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upcurve.cli.terminal import printable, say
from upcurve.data.raw import distinct_names
from upcurve.data.schema import Target
from upcurve.errors import some
from upcurve.files import atomically
from upcurve.model.model import Predictions

#: A cell that a spreadsheet would run. A signed number is not one, nor is a sign alone.
_FORMULA = re.compile(r"\s*([=@]|[+-](?!([+-]*|[\d.,]+([eE][+-]?\d+)?%?)$))\s*\S")
_NEEDS_QUOTES = re.compile(r'[",\r\n]')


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
    kind = pa.string() if answers.dtype == object else None
    columns.append(("prediction", pa.array(answers, kind, mask=blank)))
    columns += [
        (f"p_{target.classes[i]}", pa.array(predictions.expected[:, i], mask=blank)) for i in order
    ]
    names, values = zip(*columns, *flags, strict=True)
    return pa.table(list(values), names=distinct_names(names))


def write_tables(tables: Iterator[pa.Table], out: Path | None) -> None:
    """Write each as it comes. A file appears only when it is whole."""
    if out is None:
        _write_csv(tables, sys.stdout)
    elif out.exists() and not out.is_file():  # A pipe or a device cannot be replaced.
        _write_file(tables, out, out.suffix)
    else:
        with atomically(out.resolve()) as draft:
            _write_file(tables, draft, out.suffix)


def _write_file(tables: Iterator[pa.Table], path: Path, suffix: str) -> None:
    if suffix.lower() == ".parquet":
        from pyarrow import parquet

        first = next(tables)
        with parquet.ParquetWriter(path, first.schema) as writer:
            for table in chain([first], tables):
                writer.write_table(table)
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            _write_csv(tables, file)


def _write_csv(tables: Iterator[pa.Table], file: TextIO) -> None:
    escaped: dict[str, None] = {}
    is_terminal = file.isatty()

    def as_cell(value: object) -> str:
        if not isinstance(value, str):
            return str(value)
        if _FORMULA.match(value):
            escaped[value] = None
            value = f"'{value}"
        value = printable(value) if is_terminal else value
        return '"' + value.replace('"', '""') + '"' if _NEEDS_QUOTES.search(value) else value

    def cells(name: str, column: pa.ChunkedArray) -> pa.Array:
        if name.startswith("p_") and pa.types.is_floating(column.type):
            return column.cast(pa.float32()).cast(pa.string())  # A probability has seven digits.
        encoded = column.combine_chunks().dictionary_encode()
        texts = pa.array(map(as_cell, encoded.dictionary.to_pylist()), pa.string())
        return texts.take(encoded.indices)

    for number, table in enumerate(tables):
        header = [] if number else [",".join(map(as_cell, table.column_names))]
        columns = map(cells, table.column_names, table.columns)
        lines = pc.binary_join_element_wise(*columns, ",", null_handling="replace").to_pylist()
        # An empty line would not be read as a row.
        file.write("".join(f"{line}\n" if line else '""\n' for line in header + lines))
        file.flush()
    if escaped:
        say(
            f"Put ' before cells that a spreadsheet would run: {some(escaped)}. "
            "Parquet keeps them exact."
        )
