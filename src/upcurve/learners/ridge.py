"""Ridge regression on the labels themselves: the quickest learner, for any target and matrix."""

from collections.abc import Callable

import numpy as np

from upcurve.allowance import Allowance
from upcurve.context import Rows, State
from upcurve.learners.base import Fitted, Learner, Lesson, Predictor
from upcurve.learners.specs import Ridge

#: From a penalty to the weights.
_Solver = Callable[[float], np.ndarray]
_CHUNK = 4096
_MOST_STEPS, _TOLERANCE = 40, 0.03


class RidgeLearner(Learner[Ridge]):
    def fit(self, lesson: Lesson, allowance: Allowance) -> Fitted:
        x, mean = lesson.x, lesson.y.mean(axis=0)
        y = lesson.y - mean
        state: State = {}
        if isinstance(x, np.ndarray):
            if self.spec.random_features:
                shape = (x.shape[1], self.spec.random_features)
                signs = np.random.default_rng(lesson.seed).integers(0, 2, shape, np.int8)
                state["signs"] = 2 * signs - 1
                state["shifts"] = np.linspace(-1, 1, shape[1], dtype=np.float32)
            solve, centre = _dense_solver(x, y, state)
            if lesson.earlier:
                penalty = float(lesson.earlier["penalty"][0])
                weights = solve(penalty)
            else:
                valid = _expand(lesson.valid_x[:_CHUNK], state) - centre
                penalty, weights = self._search(solve, valid, lesson.valid_y[:_CHUNK] - mean)
            state["penalty"] = np.array([penalty])
        else:
            centre = np.asarray(x.mean(axis=0)).ravel()
            weights = _solve_sparse(x, y, self.spec.penalty, allowance)
        if self.target.task == "multilabel":
            # Calibration starts from one scale for all labels, so make rare and common ones alike.
            weights, mean = weights / np.sqrt(mean * (1 - mean) + 1e-4), np.zeros_like(mean)
        return Fitted(state | {"weights": weights, "bias": mean - centre @ weights})

    def _search(self, solve: _Solver, x: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
        """Raise the penalty for as long as the held-out scores agree better with the labels."""
        best = (-np.inf, self.spec.penalty, np.zeros(0))
        for penalty in self.spec.penalty * 5.0 ** np.arange(5):
            weights = solve(penalty)
            scores = x @ weights
            agreement = (scores * y).sum() / (np.linalg.norm(scores) + 1e-20)
            if agreement <= best[0]:
                break
            best = (agreement, penalty, weights)
        return best[1:]

    def predictor(self, state: State) -> Predictor:
        def predict(x: Rows) -> np.ndarray:
            chunks = (_expand(x[i : i + _CHUNK], state) for i in range(0, x.shape[0], _CHUNK))
            return np.vstack([chunk @ state["weights"] for chunk in chunks]) + state["bias"]

        return predict


def _expand(x: Rows, state: State) -> Rows:
    """Append rectified random projections. Unlike a kernel machine, this stores no example."""
    if "signs" not in state:
        return x
    projections = x @ state["signs"].astype(np.float32)
    projections += state["shifts"]
    np.abs(projections, out=projections)
    projections -= 0.9  # About their mean, which float32 would otherwise carry through the sums.
    projections *= 2 / np.sqrt(projections.shape[1], dtype=np.float32)
    return np.hstack([x, projections])


def _dense_solver(x: np.ndarray, y: np.ndarray, state: State) -> tuple[_Solver, np.ndarray]:
    """A solver that uses the smaller of the two Gram matrices, and the features' centre."""
    width = x.shape[1] + len(state.get("shifts", ()))
    if len(x) <= width:
        features = _expand(x, state)
        centre = features.mean(axis=0)
        features = features - centre
        kernel = features @ features.T
        return lambda penalty: features.T @ _solve(kernel, y, penalty), centre
    gram, products = np.zeros((width, width), np.float32), np.zeros((width, y.shape[1]), np.float32)
    centre = np.zeros(width, np.float32)
    for start in range(0, len(x), _CHUNK):
        features = _expand(x[start : start + _CHUNK], state)
        gram += features.T @ features
        products += features.T @ y[start : start + _CHUNK]
        centre += features.sum(axis=0) / len(x)
    gram -= np.outer(len(x) * centre, centre)
    return lambda penalty: _solve(gram, products, penalty), centre


def _solve(gram: np.ndarray, right: np.ndarray, penalty: float) -> np.ndarray:
    gram = gram.copy()
    # The second term outweighs float32's rounding, all but always.
    gram.flat[:: len(gram) + 1] += penalty + 1e-6 * np.trace(gram)
    if len(gram) < 600:  # Sooner done than SciPy is imported.
        return np.linalg.solve(gram, right)
    from scipy.linalg import cho_factor, cho_solve

    try:
        return cho_solve(cho_factor(gram.T, check_finite=False), right)
    except np.linalg.LinAlgError:
        return np.linalg.solve(gram, right)


def _solve_sparse(x: Rows, y: np.ndarray, penalty: float, allowance: Allowance) -> np.ndarray:
    """Conjugate gradients on the dual problem, for all outputs at once, with `x` centred."""
    transposed = x.T.tocsr()
    duals, residual, direction = np.zeros_like(y), y.copy(), y.copy()
    size = first_size = (y * y).sum(axis=0) + 1e-20
    for step in range(_MOST_STEPS):
        product = x @ (transposed @ direction)
        product += penalty * direction - product.mean(axis=0)
        length = size / ((direction * product).sum(axis=0) + 1e-20)
        duals += length * direction
        residual -= length * product
        size, last_size = (residual * residual).sum(axis=0) + 1e-20, size
        direction = residual + size / last_size * direction
        if size.sum() < _TOLERANCE**2 * first_size.sum() or (step > 5 and allowance.left() < 0):
            break
    return transposed @ duals
