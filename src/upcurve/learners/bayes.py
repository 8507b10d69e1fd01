"""Naive Bayes on counts. It takes one pass, and its errors differ from a linear SVM's."""

import numpy as np

from upcurve.allowance import Allowance
from upcurve.context import State
from upcurve.learners.base import Fitted, Learner, Lesson, Predictor
from upcurve.learners.specs import NaiveBayes


class NaiveBayesLearner(Learner[NaiveBayes]):
    def fit(self, lesson: Lesson, allowance: Allowance) -> Fitted:
        """Weigh a feature by how much likelier it is with a label than without."""
        with_label = lesson.x.T @ lesson.y
        without = np.asarray(lesson.x.sum(axis=0)).reshape(-1, 1) - with_label
        return Fitted({"weights": self._log_shares(with_label) - self._log_shares(without)})

    def predictor(self, state: State) -> Predictor:
        return lambda x: x @ state["weights"]

    def _log_shares(self, counts: np.ndarray) -> np.ndarray:
        counts = np.maximum(counts, 0) + self.spec.smoothing
        return np.log(counts / counts.sum(axis=0))
