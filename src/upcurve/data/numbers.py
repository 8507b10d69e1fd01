"""Numbers, as people and spreadsheets spell them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upcurve.data.raw import is_text

_MISSING = pa.array(["", "na", "n/a", "#n/a", "nan", "null", "none", "nil", "?", "-", "--", "."])
_DECORATION = r"[\s\x{a0}\x{202f}$€£¥%]"
_PLAIN = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def to_numbers(column: pa.Array, decimal_comma: bool = False) -> np.ndarray:
    """Float64 values, with NaN for what is missing, infinite or not a number.

    `decimal_comma` decides only where the column itself does not show its decimal mark.
    """
    if pa.types.is_duration(column.type):
        column = column.cast(pa.duration("us"), safe=False).cast(pa.int64())
    if is_text(column) and (decimal_comma or not is_plain(column)):
        encoded = column.dictionary_encode()
        texts = encoded.dictionary
        column = _parse(texts, uses_decimal_commas(texts, decimal_comma)).take(encoded.indices)
    values = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(values), values, np.nan)


def is_plain(texts: pa.Array) -> bool:
    """Whether every cell is a number as a program would write it, which is quick to read."""
    try:
        texts[:20].cast(pa.float64())
        texts.cast(pa.float64())
    except pa.ArrowInvalid:
        return False
    return True


def is_missing(texts: pa.Array) -> np.ndarray:
    """Which cells use one of the usual marks for "no number here"."""
    marks = pc.utf8_lower(pc.utf8_trim_whitespace(texts.fill_null("")))
    return pc.is_in(marks, _MISSING.cast(marks.type)).to_numpy(zero_copy_only=False)


def uses_decimal_commas(texts: pa.Array, when_unclear: bool) -> bool:
    """Whichever mark reads more of these cells. `1,234` alone could be either."""
    texts = texts.filter(pc.less(pc.binary_length(texts), 32))[:5000]
    if not when_unclear and not pc.any(pc.match_substring(texts, ",")).as_py():
        return False
    with_comma, with_point = (_parse(texts, comma).null_count for comma in (True, False))
    return when_unclear if with_comma == with_point else bool(with_comma < with_point)


def _parse(texts: pa.Array, decimal_comma: bool) -> pa.Array:
    point, separator = (",", r"\.") if decimal_comma else (r"\.", ",")
    texts = pc.utf8_normalize(texts, "NFKC")
    texts = pc.replace_substring_regex(texts, f"^{_DECORATION}+|{_DECORATION}+$", "")
    texts = pc.replace_substring_regex(texts, r"^[−-][$€£¥]?", "-")
    texts = pc.replace_substring_regex(texts, r"^\([$€£¥]?([\d.,]+)\)$", r"-\1")
    gap = rf"[{separator} '’\x{{a0}}\x{{202f}}]"
    grouped = pc.match_substring_regex(
        texts, rf"^[+-]?[1-9]\d?\d?({gap}\d\d\d?)*{gap}\d\d\d({point}\d*)?$"
    )
    texts = pc.if_else(grouped, pc.replace_substring_regex(texts, gap, ""), texts)
    if decimal_comma:
        # A point left over is no decimal point here: swap the two, and it fails to match below.
        texts = pc.replace_substring(pc.replace_substring(texts, ".", "_"), ",", ".")
    return pc.if_else(pc.match_substring_regex(texts, _PLAIN), texts, None).cast(pa.float64())
