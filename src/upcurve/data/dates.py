"""Dates and times, as seconds since 1970 on the local clock."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upcurve.errors import InputError

# Formats of the text that `_normalise` makes, in which every separator is a space.
_ISO = "%Y %m %d"
_DAY_FIRST, _MONTH_FIRST = ("%d %m %y", "%d %m %Y"), ("%m %d %y", "%m %d %Y")
_FORMATS = ("%d %b %y", "%d %b %Y", "%b %d %Y", *_DAY_FIRST, *_MONTH_FIRST, _ISO)
_PARTS = (
    r"^\s*(?P<date>\w{1,9}[-/. ]\w{1,9}(?:[-/. ]|, )\d{1,4})"
    r"(?:(?:T|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?"
    r" ?(?P<half>[AaPp][Mm])? ?(?:Z|UTC|[+-]\d\d:?\d*)?)?\s*$"
)


def is_date_type(column: pa.Array) -> bool:
    return bool(pa.types.is_timestamp(column.type) or pa.types.is_date(column.type))


def date_format(name: str, texts: pa.Array) -> str | None:
    """The format that reads these distinct texts, or None if they are not dates."""
    if pc.mean(pc.match_substring_regex(texts[:100], _PARTS)).as_py() < 0.8:
        return None
    parts = pc.extract_regex(texts, _PARTS)
    days = {format: _days(parts, format) for format in _FORMATS}
    read = {format: int(np.isfinite(values).sum()) for format, values in days.items()}
    best = max(read, key=read.__getitem__)
    if read[best] < 0.8 * len(texts):
        return None
    for pair in zip(_DAY_FIRST, _MONTH_FIRST, strict=True):
        differs = np.flatnonzero(np.abs(days[pair[0]] - days[pair[1]]) > 0)
        if best in pair and read[pair[0]] == read[pair[1]] and len(differs):
            if "." in (example := texts[int(differs[0])].as_py())[:3]:
                return pair[0]  # Where dates have dots, the day comes first.
            raise InputError(
                f"In column {name!r}, {example!r} could have the day or the month first, and no "
                f"other row settles it. Write dates as YYYY-MM-DD, or use --kind {name}=category."
            )
    return best


def to_seconds(column: pa.Array, format: str | None) -> np.ndarray:
    """Float64 seconds, with NaN for what is not a date. Text may be in any clear format."""
    if is_date_type(column):
        if getattr(column.type, "tz", None):
            column = pc.local_timestamp(column)
        return _as_floats(column)
    parts = pc.extract_regex(column.cast(pa.large_string()), _PARTS)
    if format not in _DAY_FIRST + _MONTH_FIRST:
        # Training did not show which comes first, so read only what cannot be mistaken.
        one, other = _first_read(parts, _DAY_FIRST), _first_read(parts, _MONTH_FIRST)
        numeric = np.where(np.abs(one - other) > 0, np.nan, np.fmin(one, other))
    else:
        numeric = _first_read(parts, _DAY_FIRST if format in _DAY_FIRST else _MONTH_FIRST)
    days = np.where(np.isnan(numeric), _first_read(parts, (_ISO, *_FORMATS[:3])), numeric)
    hour, minute, second = (_integers(parts, name) for name in ("hour", "minute", "second"))
    half = pc.utf8_lower(pc.struct_field(parts, "half").fill_null("")).to_numpy(False)
    hour = np.where(half == "", hour, hour % 12 + 12 * (half == "pm"))
    return days + 3600 * hour + 60 * minute + second


def _first_read(parts: pa.Array, formats: tuple[str, ...]) -> np.ndarray:
    days = np.full(len(parts), np.nan)
    for format in formats:
        if np.isnan(days).any():
            days = np.where(np.isnan(days), _days(parts, format), days)
    return days


def _days(parts: pa.Array, format: str) -> np.ndarray:
    encoded = pc.struct_field(parts, "date").dictionary_encode()
    days = _as_floats(pc.strptime(_normalise(encoded.dictionary), format, "s", error_is_null=True))
    days = np.where(days < -3e10, np.nan, days)  # %Y also accepts "03", as the year 3.
    return np.append(days, np.nan)[encoded.indices.fill_null(len(days)).to_numpy()]


def _normalise(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(texts, r"[-/., ]+", " ")


def _integers(parts: pa.Array, name: str) -> np.ndarray:
    digits = pc.utf8_lpad(pc.struct_field(parts, name).fill_null(""), 1, "0")
    return digits.cast(pa.int64()).to_numpy()


def _as_floats(dates: pa.Array) -> np.ndarray:
    seconds = dates.cast(pa.timestamp("s"), safe=False).cast(pa.int64()).cast(pa.float64())
    return seconds.to_numpy(zero_copy_only=False)
