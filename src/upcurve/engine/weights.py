"""The weighted sum of scores with the least loss. Calibrating and blending are both this."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from upcurve.data.objectives import Objective, Sigmoid, Softmax

_MOST_STEPS, _MOST_LABELS_APART = 12, 300


def calibrate(
    objective: Objective, scores: np.ndarray, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The scales and biases that turn raw scores into honest ones."""
    guess = objective.guess()
    offset = scores.mean() if len(guess) == 1 or not isinstance(objective, Softmax) else 0
    spread = float(np.std(scores - scores.mean(axis=0)) + np.std(scores.mean(axis=0))) or 1
    terms = [(scores - offset) / spread, *(np.broadcast_to(t, y.shape) for t in (guess, 1))]
    scale, prior, shift = fit_weights(objective, terms, y, np.array([0.0, 1, 0]), free=2, pull=0.01)
    scales, biases = np.array([scale / spread]), prior * guess + shift - scale * offset / spread
    if isinstance(objective, Sigmoid) and len(guess) <= _MOST_LABELS_APART:
        slopes, shifts = _adjust_each_label(objective, scales * scores + biases - guess, y)
        scales, biases = slopes * scales, slopes * (biases - guess) + guess + shifts
    return scales.astype(np.float32), biases.astype(np.float32)


def _adjust_each_label(objective: Sigmoid, departures: np.ndarray, y: np.ndarray) -> np.ndarray:
    """A slope and a shift for each label, near 1 and 0 unless it has many examples."""
    adjustments = []
    for label, prior in enumerate(objective.target.priors):
        alone = Sigmoid(replace(objective.target, priors=(prior,)))
        terms, start = [departures[:, [label]], np.ones((len(y), 1))], np.array([1.0, 0])
        weights = fit_weights(alone, terms, y[:, [label]], start, alone.guess(), free=1, pull=10)
        adjustments.append(weights)
    return np.array(adjustments).T


def fit_weights(
    objective: Objective,
    terms: Sequence[np.ndarray],
    y: np.ndarray,
    start: np.ndarray,
    base: np.ndarray | float = 0.0,
    free: int = 0,
    pull: float = 1.0,
) -> np.ndarray:
    """Newton's method, for `base` plus the weighted terms.

    Weights are not negative, but for the last `free` of them. They are drawn to `start` with the
    force of `pull` rows, which matters only when rows are few.
    """
    # With rows along the last axis, NumPy's sums over a few classes are many times faster.
    stack = np.array([term.T for term in terms], np.float32)
    flat, y = stack.reshape(len(stack), -1), np.asfortranarray(objective.smoothed(y))
    lowest = np.where(np.arange(len(stack)) < len(stack) - free, 0, -np.inf)

    def evaluate(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = (weights.astype(np.float32) @ flat).reshape(stack.shape[1:]).T
        scores += base
        loss = objective.losses(scores, y).sum(dtype=np.float64)
        return loss + pull / 2 * np.square(weights - start).sum(), scores

    weights = start
    loss, scores = evaluate(weights)
    for _ in range(_MOST_STEPS):
        slope, curvature = objective.derivatives(scores, y)
        gradient = flat @ slope.T.ravel() + pull * (weights - start)
        weighted = stack * curvature.T
        hessian = (weighted.reshape(flat.shape) @ flat.T).astype(np.float64)
        if isinstance(objective, Softmax):
            means = weighted.sum(axis=1)
            hessian -= means @ means.T
        hessian += np.diag(pull + 1e-5 * np.abs(np.diag(hessian)) + 1e-6 * len(y))
        step = _bounded_step(hessian, gradient, lowest - weights)
        for length in (1, 0.4, 0.15, 0.04, 0.01):
            new_loss, new_scores = evaluate(weights + length * step)
            if new_loss < loss:
                break
        else:
            break
        gain, weights, loss, scores = loss - new_loss, weights + length * step, new_loss, new_scores
        if gain < 2e-4 * loss:
            break
    return weights


def _bounded_step(hessian: np.ndarray, gradient: np.ndarray, lowest: np.ndarray) -> np.ndarray:
    """Minimise the quadratic, pinning to its bound each weight that would cross it."""
    pinned = np.zeros(len(gradient), bool)
    while True:
        step = np.where(pinned, lowest, 0)
        right = -(gradient + hessian @ step)[~pinned]
        step[~pinned] = np.linalg.solve(hessian[np.ix_(~pinned, ~pinned)], right)
        if (step >= lowest).all():
            return step
        pinned[np.argmin(step - lowest)] = True
