"""The loss of each kind of target, over n x K scores: logits, or standardised values."""

from abc import ABC, abstractmethod

import numpy as np

from upcurve.data.schema import Target


class Objective(ABC):
    def __init__(self, target: Target) -> None:
        self.target = target

    @abstractmethod
    def guess(self) -> np.ndarray:
        """The K scores of a model that ignores its input."""

    @abstractmethod
    def expected(self, scores: np.ndarray) -> np.ndarray:
        """Probabilities, or standardised values."""

    @abstractmethod
    def losses(self, scores: np.ndarray, y: np.ndarray) -> np.ndarray:
        """One loss a row."""

    @abstractmethod
    def derivatives(self, scores: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gradient of the loss by each score, and the diagonal part of its curvature."""

    def doubts(self, scores: np.ndarray) -> np.ndarray:
        """The loss that each row's own probabilities foresee: their entropy."""
        return self.losses(scores, self.expected(scores))

    def smoothed(self, y: np.ndarray) -> np.ndarray:
        """Labels with one row's worth of doubt, so that no fit to them is infinitely sure."""
        if not self.target.priors:
            return y
        return y + (np.array(self.target.priors, y.dtype) - y) / (len(y) + 1)


class Softmax(Objective):
    def guess(self) -> np.ndarray:
        return np.log(self.target.priors, dtype=np.float32)

    def expected(self, scores: np.ndarray) -> np.ndarray:
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def losses(self, scores: np.ndarray, y: np.ndarray) -> np.ndarray:
        shifted = scores - scores.max(axis=1, keepdims=True)
        return np.log(np.exp(shifted).sum(axis=1)) - (shifted * y).sum(axis=1)

    def derivatives(self, scores: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        probabilities = self.expected(scores)
        return probabilities - y, probabilities


class Sigmoid(Objective):
    def guess(self) -> np.ndarray:
        priors = np.array(self.target.priors)
        return np.log(priors / (1 - priors)).astype(np.float32)

    def expected(self, scores: np.ndarray) -> np.ndarray:
        return 1 / (1 + np.exp(-np.maximum(scores, -80)))

    def losses(self, scores: np.ndarray, y: np.ndarray) -> np.ndarray:
        softplus = np.maximum(scores, 0) + np.log1p(np.exp(-np.abs(scores)))
        return (softplus - scores * y).sum(axis=1)

    def derivatives(self, scores: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        probabilities = self.expected(scores)
        return probabilities - y, probabilities * (1 - probabilities)


class Squared(Objective):
    def guess(self) -> np.ndarray:
        return np.zeros(1, np.float32)

    def expected(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def losses(self, scores: np.ndarray, y: np.ndarray) -> np.ndarray:
        return (scores - y)[:, 0] ** 2 / 2

    def derivatives(self, scores: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return scores - y, np.ones_like(scores)


class Absolute(Squared):
    def losses(self, scores: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.abs(scores - y)[:, 0]

    def derivatives(self, scores: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # The curvature of the parabola that touches the loss: iteratively reweighted squares.
        curvature = 1 / np.maximum(np.abs(scores - y), 1e-3)
        return (scores - y) * curvature, curvature


def objective_of(target: Target) -> Objective:
    if target.task == "regression":
        return Absolute(target) if target.metric == "mae" else Squared(target)
    return Softmax(target) if target.task == "class" else Sigmoid(target)
