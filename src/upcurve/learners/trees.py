"""Gradient-boosted trees, by LightGBM."""

import math
from dataclasses import replace

import numpy as np

from upcurve.allowance import Allowance
from upcurve.context import Rows, State
from upcurve.learners.base import Fitted, Learner, Lesson, Predictor
from upcurve.learners.specs import Trees
from upcurve.startup import hiding

with hiding("pandas", "sklearn"):
    import lightgbm

_MOST_ROUNDS, _SCREENED_ROWS = 10_000, 5000
#: Stopping on fewer rows fits their noise, and makes trees look better than they are.
_LEAST_ROWS_TO_STOP_ON = 150


class TreeLearner(Learner[Trees]):
    def fit(self, lesson: Lesson, allowance: Allowance) -> Fitted:
        state, progress = {}, []
        if 0 < self.spec.most_features < lesson.x.shape[1]:
            state["kept"], lesson = _screened(lesson, self.spec.most_features)
        settings = self._settings(lesson, allowance.threads)
        categorical = list(lesson.categorical) if self.spec.splits_categories else []
        train = lightgbm.Dataset(lesson.x, params=settings, categorical_feature=categorical)
        valid = train.create_valid(lesson.valid_x, params=settings)
        labels, valid_labels = self._labels(lesson.y), self._labels(lesson.valid_y)
        for index, (label, valid_label) in enumerate(zip(labels, valid_labels, strict=True)):
            train.set_label(label)
            valid.set_label(valid_label)
            booster = lightgbm.Booster(settings, train).add_valid(valid, "valid")
            share = 0.9 / (len(labels) - index)
            rounds, done = self._boost(booster, len(valid_label), allowance.part(share))
            text = booster.model_to_string(num_iteration=rounds)
            state[f"booster{index}"] = np.frombuffer(text.encode(), np.uint8)
            progress.append(done)
        return Fitted(state, float(np.mean(progress)))

    def predictor(self, state: State) -> Predictor:
        count = len(state) - ("kept" in state)
        texts = (state[f"booster{index}"].tobytes().decode() for index in range(count))
        boosters = [lightgbm.Booster(model_str=text) for text in texts]

        def predict(x: Rows) -> np.ndarray:
            x = x[:, state["kept"]] if "kept" in state else x
            threads = self.context.cores.count if x.shape[0] > 64 else 1
            scores = np.column_stack(
                [b.predict(x, raw_score=True, num_threads=threads) for b in boosters]
            )
            return scores * [-0.5, 0.5] if scores.shape[1] < self.target.outputs else scores

        return predict

    def _boost(
        self, booster: lightgbm.Booster, held_out: int, allowance: Allowance
    ) -> tuple[int, float]:
        """The number of rounds to keep, and the progress: 1 unless time cut it short."""
        stops_early = held_out >= _LEAST_ROWS_TO_STOP_ON
        most = _MOST_ROUNDS if stops_early else math.ceil(self.spec.length / self.spec.rate)
        patience, threads = max(10, int(2.5 / self.spec.rate)), booster.params["num_threads"]
        best_loss, best_round = math.inf, 1
        for round_ in range(1, most + 1):
            if allowance.threads != threads:
                threads = allowance.threads
                booster.reset_parameter({"num_threads": threads})
            booster.update()
            loss = booster.eval_valid()[0][2] if stops_early else 1 / round_
            if loss < best_loss * (1 - 1e-5):
                best_loss, best_round = loss, round_
            is_late, stale = allowance.left() < 0, round_ - best_round
            if stale >= (patience / 2 if is_late else patience):
                break
            if is_late:
                return best_round, min(0.7, round_ * self.spec.rate / 20)
        return best_round, 1.0

    def _labels(self, y: np.ndarray) -> list[np.ndarray]:
        """One array for each booster."""
        return (
            [y.argmax(axis=1)] if self.target.task == "class" else list(np.ascontiguousarray(y.T))
        )

    def _settings(self, lesson: Lesson, threads: int) -> dict[str, object]:
        spec, rows = self.spec, lesson.x.shape[0]
        if self.target.task == "regression":
            loss: dict[str, object] = {"objective": "l1" if self.target.metric == "mae" else "l2"}
        elif self.target.task == "class" and self.target.outputs > 2:
            loss = {"objective": "multiclass", "num_class": self.target.outputs}
        else:
            loss = {"objective": "binary"}
        return loss | {
            "learning_rate": spec.rate,
            "num_leaves": spec.leaves,
            "min_data_in_leaf": max(1, min(spec.leaf_rows, rows // 25)),
            "min_data_in_bin": 1 if rows < 200 else 3,
            "feature_fraction": max(spec.feature_share, min(1, 4 / lesson.x.shape[1])),
            "bagging_fraction": spec.row_share if rows > 20 else 1,
            "bagging_freq": 1,
            "lambda_l2": spec.penalty * min(1, rows / 1000),
            # Many bins pay only for a few columns with many rows in each bin.
            "max_bin": int(np.clip(rows / 1.2 / lesson.x.shape[1], 63, max(63, spec.bins))),
            "extra_trees": spec.random_splits,
            "max_cat_threshold": 8,
            "cat_smooth": 50,
            "cat_l2": 50,
            "min_data_per_group": max(1, min(100, rows // 50)),
            "feature_pre_filter": False,
            "force_col_wise": True,
            "num_threads": threads,
            "seed": lesson.seed,
            "verbosity": -1,
        }


def _screened(lesson: Lesson, count: int) -> tuple[np.ndarray, Lesson]:
    """The columns of a dense matrix that correlate most with the target, and a lesson on those."""
    x, y = np.ma.masked_invalid(lesson.x[:_SCREENED_ROWS]), lesson.y[:_SCREENED_ROWS]
    x = (x - x.mean(axis=0).astype(x.dtype)).filled(0)
    strengths = np.linalg.norm(x.T @ (y - y.mean(axis=0)), axis=1)
    kept = np.sort(np.argsort(-strengths / (np.linalg.norm(x, axis=0) + 1e-12))[:count])
    categorical = np.flatnonzero(np.isin(kept, lesson.categorical)).tolist()
    return kept, replace(
        lesson, x=lesson.x[:, kept], valid_x=lesson.valid_x[:, kept], categorical=categorical
    )
