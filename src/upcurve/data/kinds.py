"""Deciding what each column holds."""

import re
from collections import Counter
from collections.abc import Container
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upcurve.data import lists, media, media_columns, vectors
from upcurve.data.dates import date_format, is_date_type, numeric_format
from upcurve.data.numbers import is_missing, plain_numbers, to_numbers, uses_decimal_commas
from upcurve.data.raw import THREADED_ROWS, Raw, decoded, is_text, plain
from upcurve.data.schema import MEDIA, Field, Kind
from upcurve.errors import InputError
from upcurve.threads import in_threads

_SAMPLE = 2000
#: With fewer rows, values are all different by chance.
_LEAST_ROWS_FOR_AN_ID = 20
_ID_NAME = re.compile(r"(^|[\W_])(?i:id|index|idx|key|row)($|[\W_])|[a-z]I[dD]$|^$|^Unnamed")


def with_numbers(raw: Raw, spared: Container[str | None], threads: int) -> Raw:
    """Parse each column that is plainly numbers, once and for all."""

    def parsed(place: int) -> pa.Array | pa.ChunkedArray:
        column = raw.table.column(place)
        if names[place] in spared or column.type != pa.large_string():
            return column
        numbers = plain_numbers(column, raw.decimal_comma)
        return column if numbers is None or numbers.null_count == len(column) else plain(numbers)

    names = raw.table.column_names
    threads = threads if raw.table.num_rows > THREADED_ROWS else 1
    columns = in_threads(parsed, range(len(names)), threads)
    return replace(raw, table=pa.table(columns, names=names))


def infer_field(raw: Raw, name: str, kind: Kind | None, is_alone: bool) -> Field:
    """Describe a column. `kind` is the user's choice; a column that `is_alone` is never an ID."""
    if kind == "ignore":
        return Field(name, kind)
    column = raw.column(name)
    if kind is None and pa.types.is_primitive(column.type):
        return _typed_field(name, column, kind, is_alone, raw.decimal_comma)
    column = column if kind in MEDIA else decoded(column)
    if field := _vector_field(name, column, kind):
        return field
    if lists.is_lists(column) and (unlisted := lists.unlisted(column)) is not None:
        column, kind = unlisted, kind or ("text" if is_text(unlisted) else None)
    if media_columns.holds_media(column) and column.null_count < len(column):
        return media_columns.describe(name, column, kind)
    if pa.types.is_nested(column.type):
        if kind:
            raise InputError(f"Column {name!r} holds lists of records, so it is no {kind}.")
        return Field(name, "ignore")
    if kind not in (None, "number", "date"):
        return Field(name, kind)
    if not is_text(column):
        return _typed_field(name, column, kind, is_alone, raw.decimal_comma)
    distinct = pc.unique(column)
    distinct = distinct.filter(~is_missing(pc.utf8_slice_codeunits(distinct, 0, 64)))
    if kind != "number" and len(distinct) and (format := date_format(name, distinct)):
        return Field(name, "date", format)
    found = kind or _text_kind(name, column, distinct, is_alone)
    if found not in ("number", "date"):
        return Field(name, found)
    comma = uses_decimal_commas(distinct, raw.decimal_comma)
    return _typed_field(name, pa.array(to_numbers(column, comma)), kind, is_alone, comma)


def _vector_field(name: str, column: pa.Array, kind: Kind | None) -> Field | None:
    if vectors.is_vectors(column):
        if kind not in (None, "vector"):
            raise InputError(f"Column {name!r} is a sparse matrix, so its kind is vector.")
        return Field(name, "vector", width=vectors.width(column))
    matrix = lists.as_matrix(column) if kind in (None, "vector") else None
    if matrix is not None and (kind or matrix.shape[1] < media.LEAST_AUDIO_SAMPLES):
        return Field(name, "vector", width=matrix.shape[1])
    if kind == "vector":
        raise InputError(f"Column {name!r} does not hold lists of numbers, all of one length.")
    return None


def _typed_field(
    name: str, column: pa.Array, kind: Kind | None, is_alone: bool, decimal_comma: bool
) -> Field:
    if column.null_count == len(column):
        return Field(name, kind or "ignore")
    if is_date_type(column):
        return Field(name, "date")
    if kind is None and (pa.types.is_boolean(column.type) or pa.types.is_time(column.type)):
        return Field(name, "category")
    numbers = to_numbers(column)
    if kind != "number" and ((format := numeric_format(name, numbers)) or kind):
        return Field(name, "date", format or "serial")
    if not kind and (np.isnan(numbers).all() or (not is_alone and _is_row_number(name, numbers))):
        return Field(name, "ignore")
    return Field(name, "number", decimal_comma=decimal_comma)


def _text_kind(name: str, column: pa.Array, distinct: pa.Array, is_alone: bool) -> Kind:
    if len(distinct) == 0:
        return "category" if len(pc.unique(column)) > 1 else "ignore"
    sample = distinct.take(
        np.linspace(0, len(distinct) - 1, min(_SAMPLE, len(distinct)), dtype=int)
    )
    texts = [text.strip().lower() for text in pc.utf8_slice_codeunits(sample, 0, 1024).to_pylist()]
    files = Counter(media.kind_of_file(text) for text in texts if "://" not in text)
    for kind, count in files.items():
        if kind and count > len(texts) / 2:
            return kind
    words = np.mean([_word_count(text[:200]) for text in texts])
    if words < 5 and np.isnan(to_numbers(sample)).mean() < 0.5:
        strays = np.isnan(to_numbers(column)) & ~is_missing(column)
        # A few words or typing errors among numbers. Many different ones make the column codes.
        are_few = len(pc.unique(column.filter(strays))) <= max(3, 0.01 * len(distinct))
        if are_few and (strays.mean() < 0.1 or len(distinct) > 20):
            return "number"
    variety = len(distinct) / len(column)
    if (words >= 4 and (variety > 0.3 or words >= 10)) or (
        is_alone and (words > 1 or variety > 0.3)
    ):
        return "text"
    is_unique = variety == 1 and len(column) >= _LEAST_ROWS_FOR_AN_ID
    is_code = not any(" " in text for text in texts) and any(map(str.isdigit, "".join(texts[:20])))
    if is_unique and (is_code or _ID_NAME.search(name)):
        return "ignore"
    return "text" if variety > 0.7 and len(distinct) > 100 else "category"


def _word_count(text: str) -> float:
    """Scripts without spaces have about two characters to a word."""
    unspaced = 0 if text.isascii() else sum("\u0e00" <= c <= "\u9fff" for c in text)
    return max(len(text.split()), unspaced / 2)


def _is_row_number(name: str, values: np.ndarray) -> bool:
    """Whole numbers that never repeat, and are named like an ID or count along the file."""
    if values[0] % 1 > 0 or len(set(values[:100].tolist())) < len(values[:100]):
        return False
    values = values[~np.isnan(values)]
    if len(values) < _LEAST_ROWS_FOR_AN_ID or (values != np.round(values)).any():
        return False
    if len(np.unique(values)) < len(values) or re.search(r"(?i)year|time", name):
        return False
    return bool(_ID_NAME.search(name) or np.mean(np.abs(np.diff(values)) == 1) > 0.7)
