"""Dates and times, as seconds since 1970 on the local clock."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upcurve.data.numbers import to_numbers
from upcurve.data.raw import is_text
from upcurve.data.schema import DateFormat
from upcurve.errors import InputError

# Formats of the text that `_normalise` makes, in which every separator is a space.
_CLEAR = ("%Y %m %d", "%d %b %y", "%d %b %Y", "%b %d %y", "%b %d %Y", "%Y %b %d")
_DAY_FIRST, _MONTH_FIRST = ("%d %m %y", "%d %m %Y"), ("%m %d %y", "%m %d %Y")
_PARTS = (
    r"^\s*(?i:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<date>\w{1,9}[-/. 年] ?\w{1,9}[-/., 月] ?\d{1,4})[日.]?"
    r"(?:(?:T|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?"
    r"[ \x{202f}]?(?P<half>[AaPp][Mm])? ?(?:Z|UTC|GMT|[+-]\d\d:?\d*)?)?\s*$"
)
_DAY = 86_400
#: A spreadsheet counts days. This is its number for 1970-01-01.
_SERIAL_EPOCH = 25_569
#: Names that say "date" go with serial numbers from 1927 to 2099; those that hint, 1990 to 2039.
_SERIALS = {
    r"(?i)(?<!candi)(?<!up)date|datum|fecha|birth|(^|[\W_])(dob|day)$|timestamp": (10_000, 73_051),
    r"(?i)(ed|[\W_](at|on)|since|until|when|seen|start|end|due)$": (32_874, 51_136),
}


def is_date_type(column: pa.Array) -> bool:
    return bool(pa.types.is_timestamp(column.type) or pa.types.is_date(column.type))


def date_format(name: str, texts: pa.Array) -> DateFormat | None:
    """The format that reads these distinct texts, or None if they are not dates."""
    if pc.mean(pc.match_substring_regex(texts[:100], _PARTS)).as_py() < 0.8:
        return None
    dates = pc.unique(pc.struct_field(pc.extract_regex(texts[:100_000], _PARTS), "date"))
    clear, by_day, by_month = (_days(dates, f) for f in (_CLEAR, _DAY_FIRST, _MONTH_FIRST))
    if np.isfinite(np.fmin(clear, np.fmin(by_day, by_month))).sum() < 0.8 * len(dates.drop_null()):
        return None
    if order := _order(by_day, by_month):
        return order
    if not len(differs := np.flatnonzero(np.abs(by_day - by_month) > 0)):
        return "clear"
    if "." in (example := dates[int(differs[0])].as_py()):
        return "day first"  # As everywhere that dates have dots.
    raise InputError(
        f"In column {name!r}, {example!r} could have the day or the month first, and no "
        f"other row settles it. Write dates as YYYY-MM-DD, or use --kind {name}=category."
    )


def shown_order(texts: pa.Array) -> DateFormat | None:
    """Whether the day or the month comes first, if these dates show it."""
    dates = pc.unique(pc.struct_field(pc.extract_regex(texts, _PARTS), "date"))
    if not pc.any(pc.match_substring_regex(dates, r"^\d\d?\D+\d\d?\D")).as_py():
        return None
    has_dots = pc.any(pc.match_substring(dates, ".")).as_py()
    order = _order(_days(dates, _DAY_FIRST), _days(dates, _MONTH_FIRST))
    return order or ("day first" if has_dots else None)


def numeric_format(name: str, numbers: np.ndarray) -> DateFormat | None:
    """Whether numbers are dates: like 20240131, or a spreadsheet's count of days."""
    low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    if 19_000_101 <= low < high <= 20_991_231:
        distinct = np.unique(numbers[~np.isnan(numbers)])
        return "clear" if len(distinct) > 4 and np.isfinite(_compact(distinct)).all() else None
    for pattern, (first, last) in _SERIALS.items():
        if first <= low and high < last and re.search(pattern, name):
            return "serial"
    return None


def to_seconds(column: pa.Array, format: DateFormat | None) -> np.ndarray:
    """Float64 seconds, with NaN for what is not a date, or could be either of two."""
    if is_date_type(column):
        if getattr(column.type, "tz", None):
            column = pc.local_timestamp(column)
        return _as_floats(column)
    if not is_text(column):
        return _from_numbers(to_numbers(column), format)
    try:
        column[:20].cast(pa.timestamp("us"))
        return _as_floats(column.cast(pa.timestamp("us")))
    except pa.ArrowInvalid:
        encoded = column.fill_null("").dictionary_encode()
        return _from_texts(encoded.dictionary, format)[encoded.indices.to_numpy()]


def _order(by_day: np.ndarray, by_month: np.ndarray) -> DateFormat | None:
    lead = np.isfinite(by_day).sum() - np.isfinite(by_month).sum()
    return "day first" if lead > 0 else "month first" if lead < 0 else None


def _from_texts(texts: pa.Array, format: DateFormat | None) -> np.ndarray:
    parts = pc.extract_regex(texts, _PARTS)
    encoded = pc.struct_field(parts, "date").fill_null("").dictionary_encode()
    clear, by_day, by_month = (
        _days(encoded.dictionary, formats) for formats in (_CLEAR, _DAY_FIRST, _MONTH_FIRST)
    )
    chosen = {"day first": by_day, "month first": by_month}.get(format or "", np.nan)
    days = np.where(np.abs(by_day - by_month) > 0, chosen, np.fmin(by_day, by_month))
    days = np.where(np.isnan(days), clear, days)[encoded.indices.to_numpy()]
    hour, minute, second = (_integers(parts, name) for name in ("hour", "minute", "second"))
    half = pc.utf8_lower(pc.struct_field(parts, "half").fill_null("")).to_numpy(False)
    hour = np.where(half == "", hour, hour % 12 + 12 * (half == "pm"))
    seconds = days + 3600 * hour + 60 * minute + second
    if (others := np.isnan(seconds)).any():
        seconds[others] = _from_numbers(to_numbers(texts.filter(others)), format)
    return seconds


def _from_numbers(numbers: np.ndarray, format: DateFormat | None) -> np.ndarray:
    # Among dates that were spelt out, 2024 is more likely a year than a day in 1905.
    is_serial = (numbers < 100_000) & (numbers > (0 if format == "serial" else 3000))
    return np.where(is_serial, np.round((numbers - _SERIAL_EPOCH) * _DAY), _compact(numbers))


def _compact(numbers: np.ndarray) -> np.ndarray:
    is_date = (numbers >= 1e7) & (numbers < 3e7)
    digits = np.where(is_date, numbers, 0).astype(int)
    year, month, day = digits // 10_000, digits // 100 % 100, digits % 100
    is_date &= (digits == numbers) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    first = (12 * (year - 1970) + month - 1).astype("datetime64[M]").astype("datetime64[D]")
    return np.where(is_date, (first.astype(int) + day - 1) * _DAY, np.nan)


def _days(dates: pa.Array, formats: tuple[str, ...]) -> np.ndarray:
    """Each date by the first of the formats that reads it."""
    dates, days = _normalise(dates), np.full(len(dates), np.nan)
    for format in formats:
        read = _as_floats(pc.strptime(dates, format, "s", error_is_null=True))
        # %Y also accepts "03", as the year 3.
        days = np.where(np.isnan(days) & (read > -3e10), read, days)
    return days


def _normalise(texts: pa.Array) -> pa.Array:
    texts = pc.replace_substring_regex(texts, r"(?i)(\d)(?:st|nd|rd|th)|(sep)t\b", r"\1\2")
    texts = pc.replace_substring_regex(texts, r"[-/., 年月]+", " ")
    return pc.replace_substring_regex(texts, r"^\d\d? \d+ \d$", "")  # A version, such as 1.2.3.


def _integers(parts: pa.Array, name: str) -> np.ndarray:
    digits = pc.utf8_lpad(pc.struct_field(parts, name).fill_null(""), 1, "0")
    return digits.cast(pa.int64()).to_numpy()


def _as_floats(dates: pa.Array) -> np.ndarray:
    seconds = dates.cast(pa.timestamp("s"), safe=False).cast(pa.int64()).cast(pa.float64())
    return seconds.to_numpy(zero_copy_only=False)
