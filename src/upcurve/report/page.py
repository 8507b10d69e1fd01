"""The page: one file, with no script and nothing to fetch."""

import html
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from upcurve.errors import InputError
from upcurve.files import atomically
from upcurve.model.model import Model
from upcurve.report import axes, figures, wording
from upcurve.report.held_out import HeldOut, held_out
from upcurve.report.mistakes import mistakes
from upcurve.report.record import Record
from upcurve.report.reliance import reliance
from upcurve.report.story import Story, lineage

_OPENING = "<!doctype html>\n<!-- Upcurve report -->"


@dataclass(frozen=True, repr=False)
class Report:
    html: str
    #: Why the parts that need the run's record or its data are absent, if they are.
    gap: str | None

    def save(self, path: str | os.PathLike[str]) -> None:
        path = Path(path).expanduser()
        check_destination(path)
        with atomically(path.resolve()) as draft:
            draft.write_text(self.html, "utf-8", errors="replace")

    def _repr_html_(self) -> str:
        """In a frame, so that its style and the notebook's leave each other alone."""
        return (
            f'<iframe sandbox title="Upcurve report" srcdoc="{html.escape(self.html)}" '
            'style="width: 100%; height: 720px; border: 0; resize: vertical"></iframe>'
        )


def check_destination(path: Path) -> None:
    """A report replaces only an earlier one, or an empty file."""
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(_OPENING)) in (_OPENING.encode(), b""):
                return
    if path.exists():
        raise InputError(f"{str(path)!r} exists, and is no report. Name a new file.")


def make_report(model: Model, record: Record | None) -> Report:
    facts: dict[str, Any] = {"story": None, "held": None, "interval": None}
    blend, gap = model.parts.manifest.blend, None
    if record is None:
        gap = "This model has no record of its run, so only its score and members can be shown."
    else:
        facts["story"] = story = Story(record.events(blend))
        try:
            held = held_out(record, story.history, blend)
        except InputError as error:
            if record.data:
                raise
            gap = f"The figures that need the training data are left out. {error}"
        else:
            facts |= _findings(model, held)
    page = _templates().get_template("page.html")
    return Report(f"{_OPENING}\n{page.render(facts, model=model, gap=gap)}", gap)


def _findings(model: Model, held: HeldOut) -> dict[str, Any]:
    names, score, task = held.dataset.table.column_names, model.validation, held.target.task
    relied_on = reliance(model, held.dataset) if len(names) > 1 else None
    columns = list(dict.fromkeys([*(relied_on.shifts if relied_on else ()), *names]))
    return {
        "held": held,
        "metrics": figures.metrics(held),
        "interval": None if score.value is None else figures.interval(held, score.value),
        "classes": None if task == "regression" else figures.by_class(held),
        "confusions": figures.confusions(held) if task == "class" else None,
        "calibration": figures.calibration(held),
        "reliance": relied_on,
        "mistakes": mistakes(held, columns, score.beats_guessing),
    }


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("upcurve.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"Axis": axes.Axis, "lineage": lineage}
    environment.filters |= wording.FILTERS
    return environment
