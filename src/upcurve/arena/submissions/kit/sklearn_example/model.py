"""An example with scikit-learn: a forest that doubles in size between predictions."""

from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

MOST_FEATURES, MOST_TREES = 1024, 512


class Model:
    def __init__(self, metadata: Any) -> None:
        self.done_training = False
        self.labels = metadata.get_output_size()
        shape = metadata.get_tensor_shape()
        self.width = MOST_FEATURES if -1 in shape else min(np.prod(shape), MOST_FEATURES)
        # Regression on 0 and 1 gives each label a probability of its own.
        self.forest = ExtraTreesRegressor(4, max_features="sqrt", warm_start=True, n_jobs=-1)
        self.training: tuple[np.ndarray, np.ndarray] | None = None
        self.testing: np.ndarray | None = None

    def train(self, dataset: Any, remaining_time_budget: float) -> None:
        if self.training is None:
            self.training = self.read(dataset)
        self.forest.n_estimators *= 2
        self.forest.fit(*self.training)
        self.done_training = self.forest.n_estimators >= MOST_TREES

    def test(self, dataset: Any, remaining_time_budget: float) -> np.ndarray:
        if self.testing is None:
            self.testing, _ = self.read(dataset)
        return self.forest.predict(self.testing).reshape(-1, self.labels)

    def read(self, dataset: Any) -> tuple[np.ndarray, np.ndarray]:
        """Take the same number of evenly spaced values from each example, whatever its size."""
        rows, targets = [], []
        for example, *_, labels in dataset:
            values = example.ravel() if example.size else np.zeros(1)
            rows.append(values[np.arange(self.width) * len(values) // self.width])
            targets.append(labels)
        return np.nan_to_num(rows), np.array(targets)
