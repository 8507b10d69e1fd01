"""The challenge's measures: of one prediction, and of a learning curve."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from msgspec import Struct

from upcurve import metrics

#: Seconds. The log time axis of the final challenge bends here, whatever the budget.
T0 = 60.0


def is_scorable(solution: np.ndarray) -> bool:
    """AUC needs a label with both outcomes."""
    return bool((solution.any(axis=0) & ~solution.all(axis=0)).any())


def normalised_bac(solution: np.ndarray, prediction: np.ndarray) -> float:
    """2 BAC - 1 at a threshold of 0.5. A label's rate on an outcome that it never has is 1."""
    positive = solution > 0
    wrong = positive != (prediction >= 0.5)
    missed, false_alarms = (
        (wrong & side).sum(axis=0) / np.maximum(side.sum(axis=0), 1)
        for side in (positive, ~positive)
    )
    return float(1 - np.mean(missed + false_alarms))


def soft_accuracy(solution: np.ndarray, prediction: np.ndarray) -> float:
    """The mean share of a row's absolute sum that goes to its one true class."""
    totals = np.abs(prediction).sum(axis=1)
    return float(np.mean((solution * prediction).sum(axis=1) / np.where(totals, totals, 1)))


def log_time(seconds: float, budget: float) -> float:
    """The share of the ALC's weight that lies before this moment."""
    return math.log1p(seconds / T0) / math.log1p(budget / T0)


def seconds_at(share: float, budget: float) -> float:
    """The inverse of `log_time`."""
    return T0 * math.expm1(share * math.log1p(budget / T0))


def alc(times: Sequence[float], scores: Sequence[float], budget: float) -> float:
    """The final challenge's area: each score holds until the next, and the last until the end."""
    steps = [(log_time(t, budget), s) for t, s in zip(times, scores, strict=True) if t <= budget]
    return math.fsum(s * (end - x) for (x, s), (end, _) in pairwise([*steps, (1.0, 0.0)]))


def alc_paper(times: Sequence[float], scores: Sequence[float], budget: float) -> float:
    """The paper's area: trapezoids over ln(t + 2) / ln(T + 1), which reaches 1 at T - 1."""
    corners = [
        (math.log(t + 2) / math.log(budget + 1), score)
        for t, score in [(0.0, 0.0), *zip(times, scores, strict=True)]
        if t <= budget - 1
    ]
    return trapezoids(corners) if corners else 0.0


def trapezoids(corners: Sequence[tuple[float, float]]) -> float:
    """The area under straight lines between the corners, and then level up to 1."""
    x, y = zip(*corners, (1.0, corners[-1][1]), strict=True)
    return float(np.trapezoid(y, x))


class Curve(Struct):
    """Each prediction's time and its scores, which are 0 for guessing and 1 for perfect."""

    budget: float
    times: list[float] = []
    nauc: list[float] = []
    bac: list[float] = []
    #: Only for information, and only where each example has one class.
    accuracy: list[float] = []

    def add(self, seconds: float, solution: np.ndarray, prediction: np.ndarray) -> None:
        self.nauc.append(metrics.nauc(solution, prediction))
        self.bac.append(normalised_bac(solution, prediction))
        if (solution.sum(axis=1) == 1).all():
            self.accuracy.append(soft_accuracy(solution, prediction))
        self.times.append(seconds)

    @property
    def alc(self) -> float:
        return alc(self.times, self.nauc, self.budget)

    @property
    def alc_paper(self) -> float:
        return alc_paper(self.times, self.bac, self.budget)

    @property
    def first_prediction(self) -> float | None:
        return self.times[0] if self.times else None
