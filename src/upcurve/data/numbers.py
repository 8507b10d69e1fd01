"""Numbers, as people and spreadsheets spell them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upcurve.data.raw import is_text

_MISSING = pa.array(["", "na", "n/a", "#n/a", "nan", "null", "none", "nil", "?", "-", "--", "."])
_DECORATION = r"[\s\x{a0}\x{202f}$€£¥%]"
_PLAIN = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def to_numbers(column: pa.Array, decimal_comma: bool = False) -> np.ndarray:
    """Float64 values, with NaN for what is missing, infinite or not a number."""
    if is_text(column):
        encoded = column.dictionary_encode()
        column = _parse(encoded.dictionary, decimal_comma).take(encoded.indices)
    values = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(values), values, np.nan)


def is_missing(texts: pa.Array) -> np.ndarray:
    """Which cells use one of the usual marks for "no number here"."""
    marks = pc.utf8_lower(pc.utf8_trim_whitespace(texts.fill_null("")))
    return pc.is_in(marks, _MISSING.cast(marks.type)).to_numpy(zero_copy_only=False)


def has_decimal_commas(table: pa.Table, when_unclear: bool) -> bool:
    """Decide for a whole file, since `1,234` alone could be either."""
    cells = pa.chunked_array(
        [chunk for c in table[:500].columns for chunk in c.chunks], "large_string"
    )
    cells = pc.unique(cells.filter(pc.less(pc.binary_length(cells), 32)))
    with_comma, with_point = (_parse(cells, comma).null_count for comma in (True, False))
    return when_unclear if with_comma == with_point else bool(with_comma < with_point)


def _parse(texts: pa.Array, decimal_comma: bool) -> pa.Array:
    point, separator = (",", r"\.") if decimal_comma else (r"\.", ",")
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
