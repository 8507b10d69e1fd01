"""From values to text, for the templates."""

from markupsafe import Markup, escape


def number(value: float | None) -> str:
    """Four digits, or all of those before the point."""
    if value is None:
        return "–"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:#.4g}"


def scored(value: float | None, metric: str) -> str:
    """A metric without a unit has four places, so that a column of them lines up."""
    return number(value) if value is None or metric in ("rmse", "mae") else f"{value:z.4f}"


def breakable(name: object) -> Markup:
    """A long name may wrap after an underscore."""
    return escape(name).replace("_", Markup("_<wbr>"))


def tick(value: float) -> str:
    return f"{value:,.12g}"


def percent(share: float | None, digits: int = 0) -> str:
    return "–" if share is None else f"{share:.{digits}%}"


def duration(seconds: float) -> str:
    if seconds >= 7200:
        return f"{seconds / 3600:.1f} h"
    return f"{seconds / 60:.0f} min" if seconds >= 600 else f"{seconds:.1f} s"


def commas(count: int) -> str:
    return f"{count:,}"


FILTERS = {f.__name__: f for f in (number, scored, breakable, tick, percent, duration, commas)}
