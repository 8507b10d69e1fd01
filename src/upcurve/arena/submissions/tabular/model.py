"""The paper's tabular baseline, with FLAML for auto-sklearn, which needs scikit-learn 0.24.

It also takes images of one size, as rows of pixels.
"""

import math
import os
import time
from itertools import islice
from typing import Any

import numpy as np
from flaml import AutoML

from upcurve.data.autodl.metadata import VARIES

_FIRST_ROWS, _FIRST_SECONDS, _GROWTH = 2000, 0.3, 2.5
#: FLAML's default learners, less CatBoost, which it would add only where that is installed.
_LEARNERS = ["lgbm", "rf", "xgboost", "extra_tree", "xgb_limitdepth", "sgd", "lrl1"]


class Model:
    """Searches in growing slices. Each goes on from the best settings of the one before."""

    def __init__(self, metadata: Any) -> None:
        described = metadata.fields
        if described.modality() not in ("tabular", "image") or VARIES in described.shape():
            raise ValueError("This baseline takes tables, and images of one size.")
        self.done_training = False
        self._examples: Any = None
        self._rows: list[np.ndarray] = []
        self._labels: list[np.ndarray] = []
        self._test: np.ndarray | None = None
        self._searches: dict[int | None, AutoML] = {}
        self._seconds = _FIRST_SECONDS

    def train(self, dataset: Any, remaining_time_budget: float) -> None:
        deadline = time.monotonic() + 0.9 * remaining_time_budget - 1
        is_first = self._examples is None
        self._examples = self._examples or iter(dataset)
        count = len(self._rows)
        for example, *_, labels in islice(self._examples, _FIRST_ROWS if is_first else None):
            self._rows.append(example.ravel())
            self._labels.append(labels)
        is_same_data = count == len(self._rows)
        x, targets = np.array(self._rows), _targets(np.array(self._labels))
        if is_first:  # FLAML's linear learners take no missing values.
            self._usual = np.ma.median(np.ma.masked_invalid(x), axis=0).filled(0)
        x = self._filled(x)
        left = deadline - time.monotonic()
        self.done_training = left < 2 * self._seconds
        seconds = max(left if self.done_training else self._seconds, 0.1)
        self._seconds *= _GROWTH
        searches = {}
        for label, y in targets.items():
            earlier = self._searches.get(label)
            search = _search(x, y, seconds / len(targets), earlier)
            is_worse = earlier and is_same_data and earlier.best_loss < search.best_loss
            if found := earlier if is_worse or not math.isfinite(search.best_loss) else search:
                searches[label] = found
        self._searches = searches

    def test(self, dataset: Any, remaining_time_budget: float) -> np.ndarray:
        if self._test is None:
            self._test = self._filled(np.array([example.ravel() for example, *_ in dataset]))
        scores = np.zeros((len(self._test), len(self._labels[0])))
        for label, search in self._searches.items():
            probabilities = search.predict_proba(self._test)
            if label is None:
                scores[:, search.classes_] = probabilities
            else:
                scores[:, label] = probabilities[:, 1]
        return scores

    def _filled(self, x: np.ndarray) -> np.ndarray:
        return np.where(np.isfinite(x), x, self._usual)


def _targets(labels: np.ndarray) -> dict[int | None, np.ndarray]:
    """One target of classes, under None; or, where labels overlap, a binary one for each."""
    has = labels >= 0.5
    targets: dict[int | None, np.ndarray] = dict(enumerate(has.T.astype(int)))
    if has.shape[1] > 1 and (has.sum(axis=1) == 1).all():
        targets = {None: has.argmax(axis=1)}
    return {label: y for label, y in targets.items() if np.ptp(y)}


def _search(x: np.ndarray, y: np.ndarray, seconds: float, earlier: AutoML | None) -> AutoML:
    search = AutoML()
    search.fit(
        x,
        y,
        task="classification",
        metric="roc_auc" if len(np.unique(y)) == 2 else "roc_auc_ovr",
        time_budget=seconds,
        estimator_list=_LEARNERS,
        starting_points=earlier.best_config_per_estimator if earlier else "static",
        eval_method="holdout",
        retrain_full=False,
        n_jobs=int(os.environ["ARENA_CORES"]),
        seed=round(1000 * seconds),
        verbose=0,
    )
    return search
