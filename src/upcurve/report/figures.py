"""How good the held-out predictions are: overall, by class, and as probabilities."""

import math
from typing import NamedTuple

import numpy as np

from upcurve.data.objectives import objective_of
from upcurve.data.schema import METRICS, Label
from upcurve.model import decision
from upcurve.report.held_out import HeldOut

_Z = 1.96
_RESAMPLES, _RESAMPLED_VALUES, _LEAST_GROUPS = 200, 100_000, 200
_RANGES = {"nauc": (-1, 1), "r2": (-math.inf, 1)} | dict.fromkeys(
    ("log_loss", "rmse", "mae"), (0, math.inf)
)
_BINS = 10


class Metric(NamedTuple):
    name: str
    value: float | None
    guessing: float | None


class ClassFigures(NamedTuple):
    label: Label
    rows: int
    #: None where it was never chosen, or never occurs.
    precision: float | None
    recall: float | None
    f1: float


class Confusion(NamedTuple):
    truth: Label
    chosen: Label
    rows: int
    #: Of the true class.
    share: float


class Bin(NamedTuple):
    predicted: float
    observed: float
    rows: int


def metrics(held: HeldOut) -> list[Metric]:
    target, truth = held.target, held.truth
    guesses = decision.expected_of(target, np.tile(objective_of(target).guess(), (len(truth), 1)))
    cutoffs = decision.choose_cutoffs(target, truth, guesses)
    return [
        Metric(
            name,
            decision.score(name, target, truth, held.expected, held.cutoffs),
            decision.score(name, target, truth, guesses, cutoffs),
        )
        for name in METRICS[target.task]
    ]


def interval(held: HeldOut, value: float) -> tuple[float, float] | None:
    """A 95% interval for the run's metric. None if resampling the rows never moves it."""
    groups = np.searchsorted(held.dataset.boundaries, held.rows, "right")
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    error = _standard_error(held, starts)
    if held.target.metric == "accuracy":  # Wilson's interval, which holds near 0 and 1 too.
        count = value * (1 - value) / error**2 if error else len(starts)
        centre = value + _Z**2 / (2 * count)
        reach = _Z * math.sqrt(value * (1 - value) / count + (_Z / (2 * count)) ** 2)
        return (centre - reach) / (1 + _Z**2 / count), (centre + reach) / (1 + _Z**2 / count)
    low, high = _RANGES.get(held.target.metric, (0, 1))
    return (max(low, value - _Z * error), min(high, value + _Z * error)) if error else None


def _standard_error(held: HeldOut, starts: np.ndarray) -> float:
    """By resampling groups, whose rows err together. Of very many, a share is drawn each time."""
    sizes, share = np.diff(starts, append=len(held.rows)), _RESAMPLED_VALUES / held.truth.size
    drawn = min(len(starts), max(_LEAST_GROUPS, int(share * len(starts))))
    random, target, values = np.random.default_rng(0), held.target, []
    for picks in random.integers(len(starts), size=(_RESAMPLES, drawn)):
        ends = sizes[picks].cumsum()
        rows = np.arange(ends[-1]) + np.repeat(starts[picks] + sizes[picks] - ends, sizes[picks])
        sample = held.truth[rows], held.expected[rows]
        values.append(decision.score(target.metric, target, *sample, held.cutoffs))
    defined = [value for value in values if value is not None]
    return float(np.std(defined)) * math.sqrt(drawn / len(starts)) if defined else 0


def by_class(held: HeldOut) -> list[ClassFigures]:
    """The weakest first. A class that neither occurs nor is chosen is left out."""
    counts = (held.truth * held.chosen).sum(axis=0), held.truth.sum(axis=0), held.chosen.sum(axis=0)
    figures = [
        ClassFigures(
            label,
            int(true),
            hits / chosen if chosen else None,
            hits / true if true else None,
            2 * hits / (true + chosen),
        )
        for label, hits, true, chosen in zip(held.target.classes, *counts, strict=True)
        if true + chosen
    ]
    return sorted(figures, key=lambda one: (one.f1, -one.rows))


def confusions(held: HeldOut) -> dict[tuple[int, int], Confusion]:
    """Each pair of a true and a chosen class that occurs, the commonest first."""
    classes, totals = held.target.classes, held.truth.sum(axis=0)
    pairs = np.c_[held.truth.argmax(axis=1), held.chosen.argmax(axis=1)]
    found, counts = (array.tolist() for array in np.unique(pairs, axis=0, return_counts=True))
    return {
        (true, chosen): Confusion(classes[true], classes[chosen], count, count / totals[true])
        for (true, chosen), count in sorted(zip(found, counts, strict=True), key=lambda p: -p[1])
    }


def calibration(held: HeldOut) -> list[Bin]:
    """What was predicted and what came true, in bands of the prediction."""
    predicted, observed = held.expected, held.truth
    if held.target.task == "class":
        rows = np.arange(len(predicted))
        asked = 1 if held.target.outputs == 2 else predicted.argmax(axis=1)
        predicted, observed = predicted[rows, asked], observed[rows, asked]
    predicted, observed = predicted.ravel(), observed.ravel()
    edges = np.linspace(0, 1, _BINS + 1)[1:-1]
    bands = np.digitize(predicted, edges if held.target.classes else np.quantile(predicted, edges))
    masks = (bands == band for band in np.unique(bands))
    return [Bin(predicted[m].mean(), observed[m].mean(), int(m.sum())) for m in masks]
