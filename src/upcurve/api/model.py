"""A loaded model that can also tell the story of its run."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from upcurve.model import model
from upcurve.model.parts import Parts
from upcurve.report.record import Record, read_run

if TYPE_CHECKING:
    from upcurve.report.page import Report


class Model(model.Model):
    # A pickle leaves these out: they hold, or lead to, training examples.
    record: Record | None = None
    _report: "Report | None" = None

    def __init__(self, parts: Parts, record: Record | None, earlier: "Model | None" = None) -> None:
        super().__init__(parts, earlier)
        self.record = record

    def report(self) -> "Report":
        """One HTML page, to `save` or to show in a notebook."""
        from upcurve.report.page import make_report

        self._report = self._report or make_report(self, self.record)
        return self._report

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()


def load(path: str | os.PathLike[str]) -> Model:
    """An exported model, or the latest model of a run, also while that run is still training."""
    return Model(*read_run(Path(path).expanduser()))
