"""A linear SVM or logistic regression, one label against the rest."""

import warnings

import numpy as np

from upcurve.allowance import Allowance
from upcurve.context import Rows, State
from upcurve.learners.base import Fitted, Learner, Lesson, Predictor
from upcurve.learners.specs import Liblinear

#: Dual coordinate descent reaches its final accuracy long before liblinear's usual tolerance.
_TOLERANCE, _MOST_PASSES = 0.3, 30
_NEVER = -2.0


class LiblinearLearner(Learner[Liblinear]):
    def fit(self, lesson: Lesson, allowance: Allowance) -> Fitted:
        x, y = lesson.x.astype(np.float64), lesson.y
        weights = np.zeros((x.shape[1], y.shape[1]), np.float32)
        bias = np.where(y.all(axis=0), -_NEVER, _NEVER).astype(np.float32)
        varied = np.flatnonzero(np.ptp(y, axis=0))
        is_class = self.target.task == "class"
        if is_class and len(varied) > 2 and self.spec.loss == "hinge":
            weights[:, varied], bias[varied] = self._solve(x, y.argmax(axis=1), lesson.seed)
        elif is_class and len(varied) == 2:
            one_weights, one_bias = self._solve(x, y[:, varied[1]], lesson.seed)
            weights[:, varied], bias[varied] = one_weights * [-1, 1], one_bias * [-1, 1]
        else:
            for label in varied:
                weights[:, [label]], bias[[label]] = self._solve(x, y[:, label], lesson.seed)
        return Fitted({"weights": weights, "bias": bias})

    def predictor(self, state: State) -> Predictor:
        return lambda x: x @ state["weights"] + state["bias"]

    def _solve(self, x: Rows, labels: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
        from sklearn.linear_model import LogisticRegression
        from sklearn.svm import LinearSVC

        settings = {"C": 1 / self.spec.penalty, "tol": _TOLERANCE, "max_iter": _MOST_PASSES}
        if self.spec.loss == "hinge":
            model = LinearSVC(dual=True, random_state=seed, **settings)
        else:
            model = LogisticRegression(solver="liblinear", dual=True, random_state=seed, **settings)
        with warnings.catch_warnings(action="ignore"):  # Stopping short is the intention.
            model.fit(x, labels)
        return model.coef_.T, model.intercept_
