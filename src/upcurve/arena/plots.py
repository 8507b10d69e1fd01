"""Learning curves over the ALC's own time axis, so that the area on the page is the score."""

import io
import threading
import warnings
from bisect import bisect_right
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import matplotlib
from matplotlib.figure import Figure

from upcurve.arena.scoring import Curve, log_time

COLOURS = ("#2563eb", "#ea580c", "#059669", "#c026d3", "#ca8a04", "#0891b2", "#dc2626", "#64748b")
MEASURES = {"nauc": "NAUC", "accuracy": "Accuracy"}
_ROUND_SECONDS = (0.2, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200, 21_600)
_STYLE: dict[Any, Any] = {
    "font.size": 10,
    "text.parse_math": False,
    "svg.fonttype": "none",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#cbd5e1",
    "axes.labelcolor": "#475569",
    "xtick.color": "#64748b",
    "ytick.color": "#64748b",
    "grid.color": "#eef2f6",
}
#: Matplotlib's settings are global.
_drawing = threading.Lock()


class Line(NamedTuple):
    curve: Curve
    colour: str = COLOURS[0]
    label: str = ""
    #: For a run that is still going, the seconds so far.
    until: float | None = None


def plot(
    lines: Sequence[Line],
    budget: float,
    format: str,
    title: str = "",
    inches: tuple[float, float] = (7, 4.2),
    measure: Literal["nauc", "accuracy"] = "nauc",
    scores: tuple[float, float] | None = None,
) -> bytes:
    """`scores` is the range to show, where the whole scale would hide the differences."""
    with _drawing, matplotlib.rc_context(_STYLE):
        figure = Figure(inches, dpi=130)
        left, bottom, top = 0.62 / inches[0], 0.5 / inches[1], (0.4 if title else 0.1) / inches[1]
        axes = figure.add_axes((left, bottom, 1 - left - 0.25 / inches[0], 1 - bottom - top))
        handles, lowest = [], 0.0
        for place, (curve, colour, _, until) in enumerate(lines):
            x = [log_time(t, budget) for t in (0, *curve.times, budget if until is None else until)]
            y = [0, *getattr(curve, measure)]
            y, lowest = [*y, y[bisect_right(curve.times, budget)]], min(lowest, *y)
            handles += axes.step(x, y, where="post", color=colour, lw=1.8, zorder=99 - place)
            if len(lines) == 1:
                axes.fill_between(x, y, step="post", color=colour, alpha=0.1, lw=0)
        axes.set(xlim=(0, 1), ylim=scores or (lowest - 0.03, 1.03), ylabel=MEASURES[measure])
        axes.set_xlabel("Time, on the ALC's scale")
        ticks = _ticks(budget, 0.6 / inches[0])
        axes.set_xticks([log_time(t, budget) for t in ticks], list(map(seconds_text, ticks)))
        axes.set_axisbelow(True)
        axes.grid()
        axes.set_title(title, loc="left", fontsize=11)
        if any(line.label for line in lines):
            axes.legend(handles, [line.label for line in lines], frameon=False, fontsize=9)
        file = io.BytesIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure.savefig(file, format=format)
        return file.getvalue()


def plot_run(curve: Curve, title: str) -> bytes:
    return plot([Line(curve)], curve.budget, "png", f"{title}: ALC {curve.alc:.4f}")


def seconds_text(seconds: float) -> str:
    for unit, name in ((3600, "h"), (60, "min")):
        if seconds >= unit and seconds % unit == 0:
            return f"{seconds / unit:g} {name}"
    return f"{seconds:g} s"


def _ticks(budget: float, gap: float) -> list[float]:
    """Round times that are at least `gap` apart on the axis."""
    ticks = [0.0]
    for seconds in _ROUND_SECONDS:
        if log_time(ticks[-1], budget) + gap <= log_time(seconds, budget) <= 1 - gap:
            ticks.append(seconds)
    return [*ticks, budget]
