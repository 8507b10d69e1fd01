"""The pages of a challenge, and their plots."""

import platform
import zlib
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache
from importlib import metadata

import jinja2
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import HTMLResponse

from upcurve.arena.hosting.api import entry_of
from upcurve.arena.hosting.challenge import Challenge
from upcurve.arena.hosting.config import Phase
from upcurve.arena.hosting.disclosure import PARTS, Disclosure, Place, Report
from upcurve.arena.limits import size_text
from upcurve.arena.plots import COLOURS, Line, plot, seconds_text
from upcurve.arena.scoring import Curve, seconds_at
from upcurve.arena.submission import MOST_BYTES

_PACKAGES = ("numpy", "scipy", "scikit-learn", "lightgbm", "torch", "tensorflow", "upcurve")
_PAGE_ROWS = 50


def page_routes(challenge: Challenge, disclosure: Disclosure) -> APIRouter:
    router, budget = APIRouter(), challenge.limits.seconds
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("upcurve.arena.hosting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters |= {"size": size_text, "seconds": seconds_text, "moment": _moment}
    # In a plot's address, so that a browser fetches it again only when it has changed.
    templates.filters["version"] = lambda value: zlib.crc32(repr(value).encode())
    config = challenge.config
    templates.globals |= {
        "title": config.title,
        "description": config.description,
        "deadline": config.deadline and config.deadline.timestamp(),
        "quotas": (config.daily_submissions, config.daily_hours, config.total_submissions),
        "limits": challenge.limits,
        "counts": (len(config.practice), len(config.final)),
        "coloured": len(COLOURS),
        "parts": PARTS,
        "most_bytes": MOST_BYTES,
        "software": _software(),
    }

    def page(name: str, **values: object) -> Response:
        template = templates.get_template(f"{name}.html")
        return HTMLResponse(template.render(page=name, stage=disclosure.stage(), **values))

    @router.get("/")
    def leaderboard(phase: Phase | None = None) -> Response:
        phase = phase or ("final" if config.final and disclosure.stage() == "over" else "practice")
        places, waiting = disclosure.leaderboard(phase), disclosure.waiting()
        return page(
            "leaderboard",
            phase=phase,
            places=places,
            datasets=disclosure.datasets(phase),
            progress=disclosure.final_progress(),
            next=disclosure.report(waiting[0]) if waiting else None,
            waiting=len(waiting),
        )

    @router.get("/submissions")
    def submissions(before: int | None = None) -> Response:
        entries = [e for e in reversed(disclosure.entries()) if before is None or e.id < before]
        return page(
            "submissions",
            reports=list(map(disclosure.report, entries[:_PAGE_ROWS])),
            has_more=len(entries) > _PAGE_ROWS,
            datasets=disclosure.datasets("practice"),
        )

    @router.get("/submissions/{number}")
    def submission(number: int) -> Response:
        entry = entry_of(disclosure, number)
        final = disclosure.report(entry, "final")
        return page("submission", report=disclosure.report(entry), final=final)

    @router.get("/datasets")
    def datasets(request: Request) -> Response:
        return page("datasets", cards=challenge.cards, server=str(request.base_url).rstrip("/"))

    @router.get("/submit")
    def submit(request: Request) -> Response:
        return page("submit", server=str(request.base_url).rstrip("/"))

    @router.get("/curves/{phase}/{position}.svg")
    def curves(phase: Phase, position: int, submission: int | None = None) -> Response:
        if submission is None:
            reports = _leaders(disclosure.leaderboard(phase))
        else:
            reports = [disclosure.report(entry_of(disclosure, submission), phase)]
        if not reports or not 0 <= position < len(reports[0].runs):
            raise HTTPException(404, "There is no such curve.")
        picture = _plot(tuple(report.runs[position].curve for report in reports), budget)
        return Response(picture, media_type="image/svg+xml")

    return router


def _leaders(places: Sequence[Place]) -> list[Report]:
    return [place.submission for place in places[: len(COLOURS)]]


@lru_cache(maxsize=512)
def _plot(curves: tuple[tuple[float, ...], ...], budget: float) -> bytes:
    lines = []
    for means, colour in zip(curves, COLOURS, strict=False):
        *times, until = (seconds_at(part / PARTS, budget) for part in range(len(means) + 1))
        lines.append(Line(Curve(budget, times, list(means)), colour, until=until))
    return plot(lines, budget, "svg", inches=(5, 3))


def _moment(unix_time: float) -> str:
    return f"{datetime.fromtimestamp(unix_time, UTC):%Y-%m-%d %H:%M} UTC"


def _software() -> list[str]:
    installed = [
        found for name in _PACKAGES for found in list(metadata.distributions(name=name))[:1]
    ]
    return [f"Python {platform.python_version()}", *(f"{d.name} {d.version}" for d in installed)]
