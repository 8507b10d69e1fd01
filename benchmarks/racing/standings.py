"""Scoring the kept runs of one dataset."""

import csv
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from run import first_model

from racing.courses import Course
from racing.heats import PREDICTIONS, Heat, folder_of, kept_heats
from racing.tools import EXPERT, UPCURVE
from upcurve import metrics
from upcurve.arena.scoring import Curve

_RESAMPLES = 100


class Finish(NamedTuple):
    heat: Heat
    score: float


class Standings:
    def __init__(self, course: Course, folder: Path) -> None:
        self.course, self._folder = course, folder
        self.heats = kept_heats(folder)
        #: Quickest first.
        self.finishes = [
            Finish(heat, self._score(self._truth, self._prediction(heat)))
            for heat in self.heats
            if not heat.failure
        ]

    def of(self, *tools: str) -> list[Finish]:
        return [finish for finish in self.finishes if finish.heat.tool in tools]

    def at(self, tool: str, budget: float) -> Finish | None:
        return next((f for f in self.of(tool) if f.heat.budget == budget), None)

    def best(self, *tools: str) -> Finish | None:
        return _best(self.of(*tools))

    def best_automl(self, least_budget: float = 0) -> Finish | None:
        rivals = self.of(*{heat.tool for heat in self.heats} - {UPCURVE, EXPERT})
        return _best(finish for finish in rivals if finish.heat.budget >= least_budget)

    def matching(self, score: float) -> Finish | None:
        """Upcurve's quickest run that is at least as good."""
        return next((finish for finish in self.of(UPCURVE) if finish.score >= score), None)

    @property
    def is_won(self) -> bool:
        return all(self.matching(finish.score) for finish in self.finishes)

    def first_model(self, heat: Heat) -> float:
        return first_model(folder_of(self._folder, heat.tool, heat.budget))

    def noise(self, heat: Heat) -> float:
        """The standard error of its score, by resampling the test rows."""
        truth, prediction = self._truth, self._prediction(heat)
        samples = np.random.default_rng(0).integers(len(truth), size=(_RESAMPLES, len(truth)))
        return float(np.std([self._score(truth[rows], prediction[rows]) for rows in samples]))

    def curve(self, tool: str, horizon: float) -> Curve:
        curve = Curve(horizon)
        for heat, _ in self.of(tool):
            curve.add(heat.seconds, self._truth, self._prediction(heat))
        return curve

    def _score(self, truth: np.ndarray, prediction: np.ndarray) -> float:
        return getattr(metrics, self.course.measure)(truth, prediction)

    @cached_property
    def _labels(self) -> np.ndarray:
        return np.array([row["label"] for row in _rows(self._folder / "tables" / "labels.csv")])

    @cached_property
    def _truth(self) -> np.ndarray:
        return (self._labels[:, None] == np.unique(self._labels)).astype(float)

    def _prediction(self, heat: Heat) -> np.ndarray:
        """For accuracy, 1 for the likeliest class. One that the test rows lack gets no column."""
        rows = _rows(folder_of(self._folder, heat.tool, heat.budget) / PREDICTIONS)
        names = [name for name in rows[0] if name.startswith("p_")]
        values = np.array([[row[name] for name in names] for row in rows], float)
        if self.course.measure == "accuracy":
            values = np.eye(len(names))[values.argmax(axis=1)]
        return values @ (np.array(names)[:, None] == np.char.add("p_", np.unique(self._labels)))


def _best(finishes: Iterable[Finish]) -> Finish | None:
    """The first of those with the top score."""
    return max(finishes, key=lambda finish: finish.score, default=None)


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as text:
        return list(csv.DictReader(text))
