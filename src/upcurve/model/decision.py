"""From probabilities to the answers that suit the metric, and the score of those answers."""

from collections.abc import Sequence

import numpy as np

from upcurve import metrics
from upcurve.data.objectives import objective_of
from upcurve.data.schema import Target


def choose_cutoffs(target: Target, y: np.ndarray, probabilities: np.ndarray) -> tuple[float, ...]:
    """The probabilities are calibrated, so most cutoffs follow from theory and need no search."""
    priors = np.array(target.priors)
    cutoffs = np.full(len(priors), 0.5)
    if target.metric == "balanced_accuracy":
        cutoffs = priors
    elif target.metric == "f1" and target.task == "multilabel":
        cutoffs = np.array(list(map(_f1_cutoff, y.T, probabilities.T)))
    elif target.metric == "f1" and target.outputs == 2:
        cutoff = _f1_cutoff(y[:, 1], probabilities[:, 1])
        cutoffs = np.array([1 - cutoff, cutoff])
    elif target.metric == "f1":
        choices = [priors**power for power in (0, 0.25, 0.5, 0.75, 1)]
        cutoffs = max(
            choices, key=lambda c: metrics.f1(y, decide(target, probabilities, c.tolist()))
        )
    return tuple(cutoffs.tolist())


def decide(target: Target, expected: np.ndarray, cutoffs: Sequence[float]) -> np.ndarray:
    """An n x K array of 0 and 1, or the values themselves."""
    if target.task == "regression":
        return expected
    if target.task == "multilabel":
        return (expected >= np.array(cutoffs)).astype(np.float32)
    chosen = np.zeros(expected.shape, np.float32)
    chosen[np.arange(len(chosen)), (expected / np.array(cutoffs)).argmax(axis=1)] = 1
    return chosen


def in_units(target: Target, expected: np.ndarray) -> np.ndarray:
    """Undo the standardising of a number. Probabilities pass unchanged."""
    return expected.astype(np.float64) * target.scale + target.centre


def expected_of(target: Target, scores: np.ndarray) -> np.ndarray:
    """Probabilities, or numbers in the user's units."""
    return in_units(target, objective_of(target).expected(scores))


def score(
    metric: str, target: Target, truth: np.ndarray, expected: np.ndarray, cutoffs: Sequence[float]
) -> float | None:
    """None where the metric is undefined, as AUC is with one class."""
    is_multilabel = target.task == "multilabel"
    if metric == "log_loss":
        value = (metrics.label_log_loss if is_multilabel else metrics.log_loss)(truth, expected)
    elif metric in ("auc", "nauc"):
        value = getattr(metrics, metric)(truth, expected)
    elif metric == "balanced_accuracy" and is_multilabel:
        value = metrics.balanced_label_accuracy(truth, decide(target, expected, cutoffs))
    elif metric == "f1" and target.task == "class" and target.outputs == 2:
        value = metrics.f1(truth[:, 1:], decide(target, expected, cutoffs)[:, 1:])
    else:
        value = getattr(metrics, metric)(truth, decide(target, expected, cutoffs))
    return None if np.isnan(value) else value


def _f1_cutoff(truth: np.ndarray, probabilities: np.ndarray) -> float:
    """Half the best F1 within reach (Lipton, Elkan and Naryanaswamy, 2014)."""
    order = np.argsort(-probabilities)
    # Mixed with the expected hits, which steady the estimate where a label is rare.
    hits = np.cumsum(0.8 * truth[order] + 0.2 * probabilities[order])
    best = (2 * hits / (hits[-1] + np.arange(1, len(hits) + 1))).max()
    return float(np.clip(best / 2, 1e-3, 0.5))
