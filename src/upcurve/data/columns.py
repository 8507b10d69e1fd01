"""Reading columns by a schema: the same code in training and in prediction."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from upcurve.data import lists, media_columns, vectors
from upcurve.data.dates import shown_order, to_seconds
from upcurve.data.numbers import decimal_votes, is_missing, to_numbers
from upcurve.data.raw import Raw, decoded, is_tensor, is_text, plain, to_tensor
from upcurve.data.schema import MEDIA, Field
from upcurve.errors import InputError, some

_EXAMPLES = 6
#: For fewer, Python is quicker than a call to Arrow.
_FEW_CELLS = 32
_TRUTHS = {"true": "1", "false": "0"}


@dataclass(frozen=True)
class Strays:
    """The cells of one column that could not be read."""

    field: Field
    count: int
    examples: tuple[object, ...]

    def __add__(self, other: "Strays") -> "Strays":
        examples = tuple(dict.fromkeys(self.examples + other.examples))
        return Strays(self.field, self.count + other.count, examples[:_EXAMPLES])

    def __str__(self) -> str:
        return (
            f"In {self.field.name!r}, {self.count:,} cells are no {self.field.kind} and count as "
            f"missing: {some(self.examples)}."
        )


def typed_table(raw: Raw, fields: Sequence[Field]) -> tuple[pa.Table, list[Strays]]:
    """The columns in use. Numbers and dates become floats, and the rest text or media."""
    raw = raw if raw.named else _as_trained(raw, fields)
    used = [field for field in fields if field.kind != "ignore"]
    names = _match(raw, fields, used)
    columns, notes = {}, []
    for field, name in zip(_as_spelt(raw, used, names), names, strict=True):
        given = raw.column(name)
        columns[field.name] = typed = _typed(raw, name, given, field)
        if field.kind == "date" or (field.kind == "number" and is_text(given)):
            strays = given.filter(np.isnan(typed.to_numpy())).cast(pa.large_string())
            if len(strays) and len(strays := strays.filter(~is_missing(strays))):
                examples = tuple(pc.unique(strays)[:_EXAMPLES].to_pylist())
                notes.append(Strays(field, len(strays), examples))
    return pa.table(columns), notes


def canonical(column: pa.Array) -> pa.Array:
    """Values as text, spelt so that 3, 3.0 and "3" agree, and so do True, "TRUE" and 1."""
    if is_text(column) and len(column) < _FEW_CELLS:
        return pa.array([_canonical(text or "") for text in column.to_pylist()], pa.large_string())
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    encoded = column.cast(pa.large_string()).fill_null("").dictionary_encode()
    texts = pa.array(map(_canonical, encoded.dictionary.to_pylist()), pa.large_string())
    return texts.take(encoded.indices)


def _canonical(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\xa0", " ")
    text = text.strip()
    if text.endswith("0"):
        whole, _, fraction = text.partition(".")
        return whole if not fraction.strip("0") and whole.removeprefix("-").isdecimal() else text
    return _TRUTHS.get(text.lower(), text)


def _as_trained(raw: Raw, fields: Sequence[Field]) -> Raw:
    """A matrix may be read as columns, vectors or sounds. This reads it as training did."""
    given = [raw.table[name] for name in raw.table.column_names if name not in raw.labels]
    kind = fields[0].kind if len(fields) == 1 else None
    is_sparse = len(given) == 1 and vectors.is_vectors(given[0])
    is_sound = len(given) == 1 and is_tensor(given[0]) and len(given[0].type.shape) == 1
    if is_sparse and kind != "vector" and vectors.width(given[0]) == len(fields):
        matrix = vectors.to_matrix(given[0]).toarray()
    elif is_sound and (kind == "vector" or given[0].type.shape[0] == len(fields)):
        matrix = plain(given[0]).to_numpy_ndarray()
    elif not is_sparse and (
        (kind == "audio" and len(given) > 1) or (kind == "vector" and len(given) == fields[0].width)
    ):
        matrix = np.column_stack([to_numbers(plain(column)) for column in given])
    else:
        return raw
    if kind in ("vector", "audio"):
        columns = [vectors.from_matrix(matrix) if kind == "vector" else to_tensor(matrix)]
    else:
        columns = list(matrix.T)
    return Raw(pa.table(columns, names=[field.name for field in fields]))


def _match(raw: Raw, fields: Sequence[Field], used: Sequence[Field]) -> list[str]:
    """The name in `raw` of each used field."""
    given = [name for name in raw.table.column_names if name not in raw.labels]
    if raw.named:
        # A column is not taken for one of another case if that is a field of its own.
        names, taken = [raw.find(f.name) for f in used], {f.name for f in fields} | {None}
        if missing := [
            field.name
            for field, name in zip(used, names, strict=True)
            if name in raw.labels or (name != field.name and name in taken)
        ]:
            raise InputError(f"The data lacks the columns {some(missing)}. It has {some(given)}.")
        return [name or "" for name in names]
    if len(given) == len(fields):
        return [name for name, field in zip(given, fields, strict=True) if field.kind != "ignore"]
    if len(given) == len(used):
        return given
    raise InputError(
        f"The data has {len(given)} unnamed columns, and the model expects {len(fields)}: "
        f"{some(field.name for field in fields)}."
    )


def _as_spelt(raw: Raw, fields: Sequence[Field], names: Sequence[str]) -> list[Field]:
    """The stored spellings hold, unless the data's first rows show others."""
    opening, spelt, numbers = raw.first_rows(), list(fields), {}
    for place, (field, name) in enumerate(zip(fields, names, strict=True)):
        if field.kind in ("number", "date") and is_text(texts := plain(opening[name])):
            if field.kind == "number":
                numbers[place] = texts
            elif order := shown_order(texts):
                spelt[place] = replace(field, date_format=order)
    if not numbers:
        return spelt
    stored = np.array([fields[place].decimal_comma for place in numbers])
    if stored.any() or pc.any(pc.match_substring(pa.chunked_array(numbers.values()), ",")).as_py():
        votes = decimal_votes(list(numbers.values()))
        # If every column that shows its mark has changed it, so have the others.
        has_changed = votes.any() and ((votes > 0) != stored)[votes != 0].all()
        marks = np.where(votes != 0, votes > 0, stored ^ has_changed)
        for place, is_comma in zip(numbers, marks.tolist(), strict=True):
            spelt[place] = replace(fields[place], decimal_comma=is_comma)
    return spelt


def _typed(raw: Raw, name: str, column: pa.Array, field: Field) -> pa.Array:
    if field.kind == "vector":
        return _vectors(column, field)
    if lists.is_lists(column) and (unlisted := lists.unlisted(column)) is not None:
        column = unlisted
    if field.kind in MEDIA:
        return media_columns.typed(raw, column, field)
    column = decoded(column)
    if raw.kinds.get(name) in MEDIA or media_columns.holds_media(column):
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


def _vectors(column: pa.Array, field: Field) -> pa.Array:
    if column.null_count == len(column):
        column = vectors.from_matrix(np.zeros((len(column), field.width), np.float32))
    elif (matrix := lists.as_matrix(column)) is not None:
        column = vectors.from_matrix(matrix)
    if not vectors.is_vectors(column) or vectors.width(column) != field.width:
        raise InputError(f"Column {field.name!r} should hold {field.width:,} numbers a row.")
    return column
