"""Numbers, as people and spreadsheets spell them."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upcurve.data.raw import is_text

_MISSING = pa.array(["", "na", "n/a", "#n/a", "nan", "null", "none", "nil", "?", "-", "--", "."])
_DECORATION = r"[\s\x{a0}\x{202f}$€£¥₹%]"
_PLAIN = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
#: A number whose decimal mark can only be {mark}. In `1,234` alone, the comma could be either.
_TELLING = (
    r"^[^a-zA-Z\d]*(\d*[{mark}](\d\d?|\d{{4,}})|(0?|\d{{4,}})[{mark}]\d{{3}}"
    r"|\d{{1,3}}([{other} '’\x{{a0}}\x{{202f}}]\d{{2,3}})+[{mark}]\d+"
    r"|\d{{1,3}}([{other}]\d{{2,3}})+[{other}]\d{{3}})([eE][+-]?\d+)?[^a-zA-Z\d,.]*$"
)


def to_numbers(column: pa.Array, decimal_comma: bool = False) -> np.ndarray:
    """Float64 values, with NaN for what is missing, infinite or not a number.

    `decimal_comma` decides only the cells that can be read both ways, such as `1,234`.
    """
    if pa.types.is_duration(column.type):
        column = column.cast(pa.duration("us"), safe=False).cast(pa.int64())
    if is_text(column):
        plain = plain_numbers(column, decimal_comma)
        column = _spelt_numbers(column, decimal_comma) if plain is None else plain
    if not (pa.types.is_floating(column.type) or pa.types.is_integer(column.type)):
        column = column.cast(pa.float64(), safe=False)
    values = column.to_numpy(zero_copy_only=False).astype(np.float64, copy=False)
    return values if np.isfinite(values).all() else np.where(np.isfinite(values), values, np.nan)


def plain_numbers(texts: pa.Array, decimal_comma: bool) -> pa.Array | None:
    """Quickly read cells that are all missing, or numbers as a program writes them; else None."""
    if decimal_comma:
        if pc.any(pc.match_substring(texts, ".")).as_py():
            return None
        texts = pc.replace_substring(texts, ",", ".")
    if (numbers := _cast(texts)) is not None:
        return numbers
    if len(texts) > 20 and plain_numbers(texts[:20], False) is None:
        return None
    return _cast(pc.if_else(is_missing(texts), None, pc.ascii_trim_whitespace(texts)))


def is_missing(texts: pa.Array) -> np.ndarray:
    """Which cells use one of the usual marks for "no number here"."""
    marks = pc.ascii_lower(pc.utf8_trim_whitespace(texts.fill_null("")))
    return pc.is_in(marks, _MISSING.cast(marks.type)).to_numpy(zero_copy_only=False)


def decimal_votes(columns: Sequence[pa.Array]) -> np.ndarray:
    """For each column: how many more of its texts show a decimal comma than a point."""
    cells = pa.concat_arrays([column.cast(pa.large_string()) for column in columns])
    comma, point = (
        pc.match_substring_regex(cells, _TELLING.format(mark=mark, other=other))
        .fill_null(False)
        .to_numpy(zero_copy_only=False)
        for mark, other in (",.", ".,")
    )
    totals = np.r_[0, np.cumsum(comma.astype(int) - point)]
    return np.diff(totals[np.cumsum([0, *map(len, columns)])])


def uses_decimal_commas(column: pa.Array, when_unclear: bool) -> bool:
    votes = decimal_votes([pc.unique(column)[:5000]])[0] if is_text(column) else 0
    return bool(votes > 0) if votes else when_unclear


def _cast(texts: pa.Array) -> pa.Array | None:
    try:
        if len(texts) > 5000:  # Failing is slow, so fail early.
            texts[:20].cast(pa.float64())
        return texts.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def _spelt_numbers(column: pa.Array, decimal_comma: bool) -> pa.Array:
    encoded = column.dictionary_encode()
    texts = pc.utf8_normalize(encoded.dictionary, "NFKC")
    for pattern, replacement in (
        (f"^{_DECORATION}+|{_DECORATION}+$", ""),
        (r"^[−–-][$€£¥₹]?", "-"),
        (r"^\([$€£¥₹]?([\d.,]+)\)$|^([\d.,]+)-$", r"-\1\2"),
    ):
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    numbers = _parse(texts, decimal_comma)
    if numbers.null_count:
        others = _parse(texts.filter(numbers.is_null()), not decimal_comma)
        numbers = pc.replace_with_mask(numbers, numbers.is_null(), others)
    return numbers.take(encoded.indices)


def _parse(texts: pa.Array, decimal_comma: bool) -> pa.Array:
    point, separator = (",", r"\.") if decimal_comma else (r"\.", ",")
    gap = rf"[{separator} '’]"
    grouped = pc.match_substring_regex(
        texts, rf"^[+-]?[1-9]\d?\d?({gap}\d\d\d?)*{gap}\d\d\d({point}\d*)?$"
    )
    texts = pc.if_else(grouped, pc.replace_substring_regex(texts, gap, ""), texts)
    if decimal_comma:
        # A point left over is no decimal point here: swap the two, and it fails to match below.
        texts = pc.replace_substring(pc.replace_substring(texts, ".", "_"), ",", ".")
    return pc.if_else(pc.match_substring_regex(texts, _PLAIN), texts, None).cast(pa.float64())
