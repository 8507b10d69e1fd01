"""The held-out rows that the model got most wrong, and those where the label is the suspect."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from upcurve.data.schema import Label
from upcurve.report.held_out import HeldOut
from upcurve.report.previews import Preview, preview

_SHOWN = 8
#: A label is suspect if the model gives it less than this, and a rival more than `_SURE`.
_DOUBT, _SURE = 0.05, 0.9
#: A number is suspect if it is this many times further off than nine in ten are.
_OUTLIER = 4


class Mistake(NamedTuple):
    preview: Preview
    given: Sequence[Label]
    predicted: Sequence[Label]
    #: The probability of the predicted class.
    probability: float | None


class Mistakes(NamedTuple):
    suspects: list[Mistake]
    suspect_count: int
    #: Of the rest.
    worst: list[Mistake]


def mistakes(held: HeldOut, columns: Sequence[str], beats_guessing: bool) -> Mistakes:
    """`columns` are in order of importance."""
    errors = np.abs(held.expected - held.truth)
    if held.target.task == "regression":
        severity, is_wrong = errors[:, 0], errors[:, 0] > 0
        is_suspect = severity > _OUTLIER * np.quantile(severity, 0.9)
    else:
        severity, is_wrong = errors.sum(axis=1), (held.truth != held.chosen).any(axis=1)
        is_suspect = errors.max(axis=1) > 1 - _DOUBT
        if held.target.task == "class":
            is_suspect &= held.expected.max(axis=1) > _SURE
        # Where a class is rare, most of its rows are unexpected, and rightly labelled.
        is_suspect &= ~(held.truth * (errors > 1 - _DOUBT))[:, ~_is_recognised(held)].any(axis=1)
    is_suspect &= is_wrong & beats_guessing
    order = np.argsort(-severity, kind="stable")
    suspects, worst = (
        [_mistake(held, row, columns) for row in order[chosen[order]][:_SHOWN]]
        for chosen in (is_suspect, is_wrong & ~is_suspect)
    )
    return Mistakes(suspects, int(is_suspect.sum()), worst)


def _is_recognised(held: HeldOut) -> np.ndarray:
    """For each class, whether its rows get it more than half the probability, on average."""
    return (held.expected * held.truth).sum(axis=0) > held.truth.sum(axis=0) / 2


def _mistake(held: HeldOut, row: int, columns: Sequence[str]) -> Mistake:
    shown, classes = preview(held.dataset, held.rows[row], columns, held.base), held.target.classes
    if not classes:
        return Mistake(shown, held.truth[row].tolist(), held.expected[row].tolist(), None)
    given, chosen = (np.flatnonzero(flags[row]) for flags in (held.truth, held.chosen))
    probability = held.expected[row, chosen[0]] if held.target.task == "class" else None
    return Mistake(shown, [classes[i] for i in given], [classes[i] for i in chosen], probability)
