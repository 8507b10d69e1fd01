"""A Gaussian process over points whose last coordinate is the log of their training time.

Scores rise with training whatever the architecture, so the kernel is a Gaussian one on the other
coordinates plus a straight line in that one.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import cholesky, solve_triangular

_LENGTHS, _NOISES = (0.35, 0.7, 1.4, 2.8), (0.01, 0.05, 0.2, 0.8, 3.2)
#: The variance of the line's level and slope, over that of the architecture's effect.
_LINE = 10.0
#: Before there is evidence, architectures differ by about this much in score. It counts as much as
#: two observations.
_PRIOR_SPREAD, _PRIOR_WEIGHT = 0.04, 2
_MOST_FITTED = 150


class Belief(NamedTuple):
    mean: np.ndarray
    #: Given the observations, and given the pending points as well.
    deviation: np.ndarray
    pending_deviation: np.ndarray


@dataclass(frozen=True)
class Kernel:
    length: float = 1.0
    #: The variance of an observation's noise, as a multiple of `variance`.
    noise: float = 0.2
    variance: float = _PRIOR_SPREAD**2

    @classmethod
    def fitted(cls, points: np.ndarray, scores: np.ndarray) -> "Kernel":
        """The settings of highest marginal likelihood on the latest observations."""
        points, scores = points[-_MOST_FITTED:], scores[-_MOST_FITTED:]
        points, scores = points - points.mean(axis=0), scores - scores.mean()

        def fit(shape: Self) -> tuple[float, Kernel]:
            factor = shape.factor(points)
            misfit = np.square(solve_triangular(factor, scores, lower=True)).sum()
            weight = len(scores) + _PRIOR_WEIGHT
            variance = (misfit + _PRIOR_WEIGHT * _PRIOR_SPREAD**2) / weight
            evidence = -weight / 2 * math.log(variance) - np.log(factor.diagonal()).sum()
            # A weak pull to the defaults decides while there are too few points to.
            evidence -= (math.log(shape.length) ** 2 + math.log(shape.noise / cls.noise) ** 2) / 4
            return evidence, Kernel(shape.length, shape.noise, variance)

        fits = (fit(cls(length, noise)) for length in _LENGTHS for noise in _NOISES)
        return max(fits, key=lambda fit: fit[0])[1]

    def __call__(self, ones: np.ndarray, twos: np.ndarray) -> np.ndarray:
        """Covariances, in units of `variance`."""
        a, b = ones[:, :-1] / self.length, twos[:, :-1] / self.length
        closeness = a @ b.T - (a * a).sum(axis=1)[:, None] / 2 - (b * b).sum(axis=1) / 2
        return np.exp(closeness) + _LINE * (1 + np.outer(ones[:, -1], twos[:, -1]))

    def diagonal(self, points: np.ndarray) -> np.ndarray:
        return 1 + _LINE * (1 + points[:, -1] ** 2)

    def factor(self, points: np.ndarray) -> np.ndarray:
        covariance = self(points, points)
        covariance[np.diag_indices(len(points))] += self.noise
        return cholesky(covariance, lower=True, check_finite=False)


class Posterior:
    """A pending point has no score yet. It lowers the deviation near it, and leaves the mean."""

    def __init__(
        self, kernel: Kernel, points: np.ndarray, scores: np.ndarray, pending: np.ndarray
    ) -> None:
        self._kernel, self._centre, self._level = kernel, points.mean(axis=0), scores.mean()
        self._points, self._observed = np.vstack([points, pending]) - self._centre, len(points)
        # The factor for the observations alone is the leading block of this one.
        self._factor = kernel.factor(self._points)
        self._weights = self._solve(np.pad(scores - self._level, (0, len(pending))))[: len(points)]

    def __call__(self, points: np.ndarray) -> Belief:
        points = points - self._centre
        solved = self._solve(self._kernel(self._points, points))
        observed, prior = solved[: self._observed], self._kernel.diagonal(points)
        deviations = (
            np.sqrt(self._kernel.variance * (prior - np.square(explained).sum(axis=0)))
            for explained in (observed, solved)
        )
        return Belief(self._level + self._weights @ observed, *deviations)

    def _solve(self, right: np.ndarray) -> np.ndarray:
        return solve_triangular(self._factor, right, lower=True, check_finite=False)
