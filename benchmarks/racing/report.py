"""The race's tables and curves."""

import io
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path

from PIL import Image
from run import markdown

from racing import tools
from racing.standings import Finish, Standings
from racing.tools import EXPERT, LONG, RIVALS, SHORT, UPCURVE
from upcurve.arena.plots import COLOURS, Line, plot
from upcurve.arena.scoring import alc

TOOLS = (UPCURVE, *dict.fromkeys(rival.name for rival in RIVALS))
#: Seconds on the curves, and in the area under them.
HORIZON = 300
_PLOTS_A_ROW = 3


def tables(standings: Sequence[Standings]) -> Iterator[str]:
    yield markdown(["Data", *TOOLS], map(_best_scores, standings))
    header = ["Data", f"Best AutoML at {LONG} s", "Best AutoML at any budget", EXPERT]
    yield markdown([*header, "Error over the expert's"], map(_ratios, standings))
    header = ["Data", "First model", f"{SHORT} s", f"{LONG} s", "Standard error", "Latest end"]
    yield markdown([*header, "Area", "Best other area"], map(_own_figures, standings))
    if ratios := list(filter(None, map(error_ratio, standings))):
        yield f"Geometric mean of the error ratios: {statistics.geometric_mean(ratios):.2f}"


def versions(environments: Path) -> str:
    installed = (name for name in TOOLS[1:] if (environments / name.lower()).exists())
    return "\n".join(f"{name}: {tools.versions(name, environments)}" for name in installed)


def curves(standings: Sequence[Standings]) -> bytes:
    """One picture, with a plot for each dataset."""
    plots = [Image.open(io.BytesIO(_plot(each))) for each in standings]
    (width, height), rows = plots[0].size, -(-len(plots) // _PLOTS_A_ROW)
    sheet = Image.new("RGB", (_PLOTS_A_ROW * width, rows * height), "white")
    for place, picture in enumerate(plots):
        sheet.paste(picture, (place % _PLOTS_A_ROW * width, place // _PLOTS_A_ROW * height))
    sheet.quantize().save(file := io.BytesIO(), "png", optimize=True)
    return file.getvalue()


def error_ratio(standings: Standings) -> float | None:
    ours, theirs = standings.at(UPCURVE, LONG), standings.best(EXPERT)
    return (1 - ours.score) / (1 - theirs.score) if ours and theirs and theirs.score < 1 else None


def _best_scores(standings: Standings) -> list[str]:
    def cell(tool: str) -> str:
        best = standings.at(tool, LONG) if tool == UPCURVE else standings.best(tool)
        failures = [heat.failure for heat in standings.heats if heat.tool == tool and heat.failure]
        return f"{best.score:.4f}, {best.heat.seconds:.0f} s" if best else "".join(failures[-1:])

    return [standings.course.name, *map(cell, TOOLS)]


def _ratios(standings: Standings) -> list[str]:
    def chase(rival: Finish | None) -> str:
        if rival is None:
            return ""
        if (ours := standings.matching(rival.score)) is None:
            return "never"
        theirs, own = rival.heat.seconds, ours.heat.seconds
        return f"**{theirs / own:.1f}×** ({theirs:.1f} s / {own:.1f} s)"

    rivals = standings.best_automl(LONG), standings.best_automl(), standings.best(EXPERT)
    ratio = error_ratio(standings)
    return [standings.course.name, *map(chase, rivals), "" if ratio is None else f"{ratio:.2f}"]


def _own_figures(standings: Standings) -> list[str]:
    def area(tool: str) -> float:
        curve = standings.curve(tool, HORIZON)
        return alc(curve.times, getattr(curve, standings.course.measure), HORIZON)

    short, long = standings.at(UPCURVE, SHORT), standings.at(UPCURVE, LONG)
    if short is None or long is None:
        return [standings.course.name]
    late = max(heat.stages[0] - heat.budget for heat in standings.heats if heat.tool == UPCURVE)
    scores = (f"{value:.4f}" for value in (short.score, long.score, standings.noise(long.heat)))
    areas = (f"{value:.3f}" for value in (area(UPCURVE), max(map(area, TOOLS[1:]))))
    first = f"{standings.first_model(short.heat):.1f} s"
    return [standings.course.name, first, *scores, f"{late:+.1f} s", *areas]


def _plot(standings: Standings) -> bytes:
    lines = [
        Line(standings.curve(tool, HORIZON), colour, tool)
        for tool, colour in zip(TOOLS, COLOURS, strict=False)
        if standings.of(tool)
    ]
    scores = [finish.score for finish in standings.finishes] or [0]
    # A hopeless run is left below the plot, so that it does not flatten the others.
    spread = max(
        min(max(scores) - min(scores), 5 * (max(scores) - statistics.median(scores))), 0.01
    )
    shown = max(scores) - 1.1 * spread, max(scores) + 0.1 * spread
    course = standings.course
    return plot(lines, HORIZON, "png", course.name, (4.4, 3), course.measure, shown)
