"""Reading columns by a schema: the same code in training and in prediction."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upcurve.data import media_columns, vectors
from upcurve.data.dates import to_seconds
from upcurve.data.numbers import is_missing, to_numbers
from upcurve.data.raw import Raw, is_text
from upcurve.data.schema import MEDIA, Field
from upcurve.errors import InputError, some


def typed_table(raw: Raw, fields: Sequence[Field]) -> tuple[pa.Table, list[str]]:
    """The columns in use, and a note for each that has cells which could not be read.

    Numbers and dates become floats, and the rest text or media.
    """
    used = [field for field in fields if field.kind != "ignore"]
    raw, columns, notes = _as_trained(raw, fields), {}, []
    for field, name in zip(used, _match(raw, fields, used), strict=True):
        given = raw.column(name)
        columns[field.name] = typed = _typed(raw, given, field)
        if field.kind in ("number", "date") and is_text(given):
            strays = given.filter(np.isnan(typed.to_numpy()))
            if len(strays) and len(strays := strays.filter(~is_missing(strays))):
                notes.append(
                    f"In {name!r}, {len(strays):,} cells are no {field.kind} and count as missing: "
                    f"{some(pc.unique(strays).to_pylist())}."
                )
    return pa.table(columns), notes


def canonical(column: pa.Array) -> pa.Array:
    """Values as text, spelt so that 3, 3.0 and "3" agree, and so do True, "TRUE" and 1."""
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    encoded = column.cast(pa.large_string()).fill_null("").dictionary_encode()
    texts = pc.utf8_trim_whitespace(pc.replace_substring(encoded.dictionary, "\xa0", " "))
    texts = pc.replace_substring_regex(texts, r"^(-?\d+)\.0+$", r"\1")
    for word, digit in (("true", "1"), ("false", "0")):
        texts = pc.replace_substring_regex(texts, f"(?i)^{word}$", digit)
    return texts.take(encoded.indices)


def _as_trained(raw: Raw, fields: Sequence[Field]) -> Raw:
    """A matrix may be sparse in training and dense in prediction, or the other way round."""
    given = [name for name in raw.table.column_names if name not in raw.labels]
    is_sparse = len(given) == 1 and vectors.is_vectors(raw.table[given[0]])
    wants_sparse = len(fields) == 1 and fields[0].kind == "vector"
    if is_sparse and not wants_sparse and vectors.width(raw.table[given[0]]) == len(fields):
        columns = list(vectors.to_matrix(raw.table[given[0]]).toarray().T)
    elif wants_sparse and not is_sparse and len(given) == fields[0].width:
        numbers = [to_numbers(raw.column(name)) for name in given]
        columns = [vectors.from_matrix(np.column_stack(numbers))]
    else:
        return raw
    return Raw(pa.table(columns, names=[field.name for field in fields]))


def _match(raw: Raw, fields: Sequence[Field], used: Sequence[Field]) -> list[str]:
    """The name in `raw` of each used field."""
    given = [name for name in raw.table.column_names if name not in raw.labels]
    if raw.named:
        present = set(given)
        if missing := [field.name for field in used if field.name not in present]:
            raise InputError(f"The data lacks the columns {some(missing)}. It has {some(given)}.")
        return [field.name for field in used]
    if len(given) == len(fields):
        return [name for name, field in zip(given, fields, strict=True) if field.kind != "ignore"]
    if len(given) == len(used):
        return given
    raise InputError(
        f"The data has {len(given)} unnamed columns, and the model expects {len(fields)}: "
        f"{some(field.name for field in fields)}."
    )


def _typed(raw: Raw, column: pa.Array, field: Field) -> pa.Array:
    if field.kind in MEDIA:
        return media_columns.typed(raw, column, field)
    if field.kind == "vector":
        if not vectors.is_vectors(column) or vectors.width(column) != field.width:
            raise InputError(f"Column {field.name!r} should hold {field.width:,} numbers a row.")
        return column
    if raw.files is not None or media_columns.holds_media(column):
        raise InputError(f"The data holds media, and the model expects a {field.kind} column.")
    try:
        match field.kind:
            case "number":
                return pa.array(to_numbers(column, field.decimal_comma))
            case "date":
                return pa.array(to_seconds(column, field.date_format))
            case "category":
                return canonical(column)
            case _:
                return column.cast(pa.large_string()).fill_null("")
    except pa.ArrowException as error:
        raise InputError(f"Column {field.name!r} ({column.type}) is not a {field.kind}.") from error
