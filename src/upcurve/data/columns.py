"""Reading columns by a schema: the same code in training and in prediction."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from upcurve.data import media_columns
from upcurve.data.dates import to_seconds
from upcurve.data.numbers import to_numbers
from upcurve.data.raw import Raw
from upcurve.data.schema import MEDIA, Field
from upcurve.errors import InputError, some


def typed_table(raw: Raw, fields: Sequence[Field]) -> pa.Table:
    """The columns in use: numbers and dates as floats, and the rest as text or media."""
    used = [field for field in fields if field.kind != "ignore"]
    names = _match(raw, fields, used)
    return pa.table({f.name: _typed(raw, name, f) for f, name in zip(used, names, strict=True)})


def canonical(column: pa.Array) -> pa.Array:
    """Values as text, spelt so that 3, 3.0 and "3" agree, and so do True and "TRUE"."""
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    encoded = column.cast(pa.large_string()).fill_null("").dictionary_encode()
    texts = pc.utf8_trim_whitespace(encoded.dictionary)
    texts = pc.replace_substring_regex(texts, r"^(-?\d+)\.0+$", r"\1")
    is_boolean = pc.match_substring_regex(texts, "^(true|false)$", ignore_case=True)
    return pc.if_else(is_boolean, pc.utf8_lower(texts), texts).take(encoded.indices)


def _match(raw: Raw, fields: Sequence[Field], used: Sequence[Field]) -> list[str]:
    """The name in `raw` of each used field."""
    given = [name for name in raw.table.column_names if name not in raw.labels]
    if raw.named:
        if missing := [field.name for field in used if field.name not in given]:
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


def _typed(raw: Raw, name: str, field: Field) -> pa.Array:
    column = raw.column(name)
    if field.kind in MEDIA:
        return media_columns.typed(raw, column, field)
    if raw.files is not None or media_columns.holds_media(column):
        raise InputError(f"The data holds media, and the model expects a {field.kind} column.")
    try:
        match field.kind:
            case "number":
                return pa.array(to_numbers(column, raw.decimal_comma))
            case "date":
                return pa.array(to_seconds(column, field.date_format))
            case "category":
                return canonical(column)
            case _:
                return column.cast(pa.large_string()).fill_null("")
    except pa.ArrowException as error:
        raise InputError(f"Column {name!r} ({column.type}) is not a {field.kind}.") from error
