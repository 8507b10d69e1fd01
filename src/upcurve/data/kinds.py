"""Deciding what each column holds."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upcurve.data import media, media_columns, vectors
from upcurve.data.dates import date_format, is_date_type
from upcurve.data.numbers import is_missing, is_plain, to_numbers, uses_decimal_commas
from upcurve.data.raw import Raw, is_text
from upcurve.data.schema import Field, Kind
from upcurve.errors import InputError

_SAMPLE = 2000
#: With fewer rows, values are all different by chance.
_LEAST_ROWS_FOR_AN_ID = 20
_ID_NAME = re.compile(r"(^|[\W_])(?i:id|index|idx|key|row)($|[\W_])|[a-z]I[dD]$|^$|^Unnamed")


def infer_field(raw: Raw, name: str, kind: Kind | None, is_alone: bool) -> Field:
    """Describe a column. `kind` is the user's choice; a column that `is_alone` is never an ID."""
    column = raw.column(name)
    if kind == "ignore":
        return Field(name, kind)
    if vectors.is_vectors(column):
        if kind not in (None, "vector"):
            raise InputError(f"Column {name!r} is a sparse matrix, so its kind is vector.")
        return Field(name, "vector", width=vectors.width(column))
    if media_columns.holds_media(column) and column.null_count < len(column):
        return media_columns.describe(name, column, kind)
    if pa.types.is_nested(column.type):
        raise InputError(f"Column {name!r} holds lists or records. Use --kind {name}=ignore.")
    if not is_text(column):
        return Field(name, kind or _typed_kind(name, column, is_alone))
    if kind is None and not raw.decimal_comma and is_plain(column):
        return Field(name, _typed_kind(name, column, is_alone))
    distinct = pc.unique(column)
    distinct = distinct.filter(~is_missing(pc.utf8_slice_codeunits(distinct, 0, 64)))
    if kind in (None, "date") and len(distinct) and (format := date_format(name, distinct)):
        return Field(name, "date", format)
    kind = kind or _text_kind(raw, name, distinct, is_alone)
    has_comma = kind == "number" and uses_decimal_commas(distinct, raw.decimal_comma)
    return Field(name, kind, decimal_comma=has_comma)


def _typed_kind(name: str, column: pa.Array, is_alone: bool) -> Kind:
    if column.null_count == len(column):
        return "ignore"
    if is_date_type(column):
        return "date"
    if pa.types.is_boolean(column.type) or pa.types.is_time(column.type):
        return "category"
    numbers = to_numbers(column)
    is_useless = np.isnan(numbers).all() or (not is_alone and _is_row_number(name, numbers))
    return "ignore" if is_useless else "number"


def _text_kind(raw: Raw, name: str, distinct: pa.Array, is_alone: bool) -> Kind:
    column = raw.column(name)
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
    if words < 5 and np.isnan(to_numbers(sample, raw.decimal_comma)).mean() < 0.5:
        numbers = to_numbers(column, raw.decimal_comma)
        strays = np.isnan(numbers) & ~is_missing(column)
        # A few words or typing errors among numbers. Many different ones make the column codes.
        are_few = len(pc.unique(column.filter(strays))) <= max(3, 0.01 * len(distinct))
        if are_few and (strays.mean() < 0.1 or len(distinct) > 20):
            return "ignore" if not is_alone and _is_row_number(name, numbers) else "number"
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
    values = values[~np.isnan(values)]
    if len(values) < _LEAST_ROWS_FOR_AN_ID or (values != np.round(values)).any():
        return False
    if len(np.unique(values)) < len(values) or re.search(r"(?i)year|time", name):
        return False
    return bool(_ID_NAME.search(name) or np.mean(np.abs(np.diff(values)) == 1) > 0.7)
