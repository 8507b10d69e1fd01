"""The examples in a request, as data for a model.

A model reads text in a column of media as a path. So a table leaves here with the model's own
columns only, and with the content of files where it had their names.
"""

import base64
import binascii
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import PureWindowsPath
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from upcurve.data import images, media, vectors
from upcurve.data.raw import Raw
from upcurve.data.schema import MEDIA, Field, Schema
from upcurve.data.sources import open_text
from upcurve.data.values import to_column
from upcurve.errors import InputError, some

#: Only plain text, for which the limit on a request's size is a limit on the table's.
TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl")
_MOST_ROWS, _MOST_OUTPUTS = 100_000, 2_000_000
#: Many rows may name one upload, and each gets a copy.
_MOST_COPIED_BYTES = 256 << 20


class TooManyError(InputError):
    pass


class Upload(NamedTuple):
    name: str
    content: bytes


def inputs_of(schema: Schema) -> list[Field]:
    """The columns that a request must have."""
    if not (form := schema.long_form):
        return list(schema.used)
    steps = [Field(form.series, "category"), *filter(None, [form.order]), *form.channels]
    return steps + [field for field in schema.used if field.name != form.series]


def from_rows(rows: Sequence[Any], schema: Schema) -> Raw:
    _check_count(len(rows), schema)
    inputs = inputs_of(schema)
    records = [_record(row, number, inputs, schema) for number, row in enumerate(rows, 1)]
    columns = [_column([record[field.name] for record in records], field) for field in inputs]
    return Raw(pa.table(columns, names=[field.name for field in inputs]))


def from_uploads(uploads: Sequence[Upload], schema: Schema) -> Raw:
    """One example for each file; or one table, and the files that it names."""
    inputs = inputs_of(schema)
    tables = [upload for upload in uploads if upload.name.lower().endswith(TABLE_SUFFIXES)]
    if len(tables) == 1:
        return _from_table(tables[0], uploads, schema)
    if tables or len(inputs) > 1 or inputs[0].kind not in MEDIA:
        raise InputError(
            f"Upload one table, whose name ends in {some(TABLE_SUFFIXES)}, and any files that it "
            f"names. These came: {some(upload.name for upload in uploads)}."
        )
    _check_count(len(uploads), schema)
    names, contents = zip(*uploads, strict=True)
    return Raw(pa.table({inputs[0].name: pa.array(contents, pa.large_binary())}), files=list(names))


def _check_count(rows: int, schema: Schema) -> None:
    if rows > (most := min(_MOST_ROWS, _MOST_OUTPUTS // schema.target.outputs)):
        raise TooManyError(f"The request has {rows:,} rows. Send at most {most:,} at a time.")


def _record(row: Any, number: int, inputs: Sequence[Field], schema: Schema) -> Mapping[str, Any]:
    """A row is an object, a list of values in the columns' order, or the only column's value."""
    if isinstance(row, dict):
        row = _flattened(row, {field.name for field in inputs})
        if missing := [field.name for field in inputs if field.name not in row]:
            raise InputError(
                f"Row {number} lacks the columns {some(missing)}. Use null for a missing value."
            )
        return row
    if len(inputs) == 1 and (_takes_arrays(inputs[0]) or not isinstance(row, list)):
        return {inputs[0].name: row}
    for fields in (inputs,) if schema.long_form else (inputs, schema.fields):
        if isinstance(row, list) and len(row) == len(fields):
            return {field.name: value for field, value in zip(fields, row, strict=True)}
    raise InputError(
        f"Row {number} must be an object, or a list of {len(inputs):,} values: "
        f"{some(field.name for field in inputs)}."
    )


def _flattened(row: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
    """As in a JSON file, an object within a row gives columns such as `address.city`."""
    flat, pending = {}, list(row.items())
    while pending:
        key, value = pending.pop()
        if key in names:
            flat[key] = value
        elif isinstance(value, dict) and any(name.startswith(f"{key}.") for name in names):
            pending += ((f"{key}.{inner}", part) for inner, part in value.items())
    return flat


def _takes_arrays(field: Field) -> bool:
    return field.kind in (*MEDIA, "vector")


def _column(values: list[Any], field: Field) -> pa.Array:
    if field.kind == "vector":
        return vectors.from_matrix(_numbers(values, field))
    if field.kind in MEDIA:
        return pa.array([_media(value, field) for value in values], pa.large_binary())
    if any(isinstance(value, list | dict) for value in values):
        raise InputError(f"{field.name!r} takes one {field.kind}, not a list or an object.")
    if field.kind == "number" and all(type(value) in (int, float) for value in values):
        return pa.array(_numbers(values, field))
    if field.kind == "number" and any(isinstance(value, str) for value in values):
        values = [_spelt(value, field) for value in values]
    return to_column(values)


def _spelt(value: Any, field: Field) -> Any:
    """Beside text a number becomes text too, in a form that can be read in only one way."""
    if type(value) not in (int, float):
        return value
    return f"{Decimal(value):.17e}".replace(".", "," if field.decimal_comma else ".")


def _media(value: Any, field: Field) -> bytes | None:
    if value is None:
        return None
    if isinstance(value, str) and field.kind != "series":
        try:
            return base64.b64decode("".join(value.split()), validate=True)
        except (binascii.Error, ValueError):
            raise InputError(
                f"{field.name!r} takes a file's content in base64, or an array. The server opens "
                "no path or URL."
            ) from None
    array = _numbers(value, field)
    if field.pixel_range:
        array = images.to_bytes(array, *field.pixel_range)
    elif field.kind in ("image", "video") and _are_bytes(np.array(value)):
        array = array.astype(np.uint8)
    return media.pack(array)


def _are_bytes(array: np.ndarray) -> bool:
    return bool(array.dtype.kind == "i" and array.min() >= 0 and array.max() <= 255)


def _numbers(values: Any, field: Field) -> np.ndarray:
    try:
        array = np.array(values, np.float64)
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(f"{field.name!r} takes an array of numbers: {error}") from error
    if not array.ndim or not array.size:
        raise InputError(f"{field.name!r} takes an array of numbers.")
    return array


def _from_table(table: Upload, uploads: Sequence[Upload], schema: Schema) -> Raw:
    raw = open_text(table.content, table.name)
    _check_count(len(raw.table), schema)
    columns = {}
    for field in inputs_of(schema):
        column = raw.column(field.name)
        columns[field.name] = _named_files(column, uploads) if field.kind in MEDIA else column
    return replace(raw, table=pa.table(columns), named=True)


def _named_files(names: pa.Array, uploads: Sequence[Upload]) -> pa.Array:
    """Browsers send no folders, so a file's last name will do where that is unmistakable."""
    files = dict(uploads)
    cells = [str(name or "").strip() for name in names.to_pylist()]
    keys = {cell: cell if cell in files else PureWindowsPath(cell).name for cell in cells if cell}
    if missing := [cell for cell, key in keys.items() if key not in files]:
        raise InputError(f"The table names files that were not uploaded: {some(missing)}.")
    if len(files) < len(uploads) or len(set(keys.values())) < len(keys):
        raise InputError("Two files have one name. Upload each under its name in the table.")
    contents = [files[keys[cell]] if cell else None for cell in cells]
    if sum(map(len, filter(None, contents))) > _MOST_COPIED_BYTES + sum(map(len, files.values())):
        raise TooManyError("Too many rows name the same files. Send fewer at a time.")
    return pa.array(contents, pa.large_binary())
