"""Choosing the model: which trials, with which weights."""

import math
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from upcurve.context import Context
from upcurve.data.dataset import Dataset
from upcurve.data.objectives import objective_of
from upcurve.engine.chores import dataset_named
from upcurve.engine.events import Blended
from upcurve.engine.folder import held_out_path
from upcurve.engine.tasks import ChooseBlend, Workspace
from upcurve.engine.weights import fit_weights
from upcurve.model import decision
from upcurve.model.manifest import Blend, Score

Weights = dict[int, float]

_MOST_LIVING, _MOST_RIVALS = 24, 8
#: The share of the loss that a member must save: at all, and for each doubling of prediction time.
_PRICE, _PRICE_OF_TIME = 2e-4, 0.01
#: Core-seconds a row, below which nobody minds how long predicting takes.
_NEGLIGIBLE_COST = 1e-3
_SOLVED_ROWS, _SOLVED_LOSS = 200, 0.01


def choose(task: ChooseBlend, workspace: Workspace, context: Context) -> Blended:
    dataset = dataset_named(task.data, workspace)
    scores = {trial.number: _held_out(workspace.run, trial.number) for trial in task.living}
    return Blender(dataset, task, scores).choose()


@lru_cache(maxsize=2 * _MOST_LIVING)
def _held_out(folder: Path, trial: int) -> np.ndarray:
    return np.asfortranarray(load_file(held_out_path(folder, trial))["calibrated"])


class Blender:
    """Two blends are always compared by paired loss, on the rows that both predicted."""

    def __init__(self, dataset: Dataset, task: ChooseBlend, scores: dict[int, np.ndarray]) -> None:
        self._dataset, self._task, self._scores = dataset, task, scores
        self._target = dataset.schema.target
        self._objective = objective_of(self._target)
        self._trials = {trial.number: trial for trial in task.living}
        self._y = np.asfortranarray(dataset.y[: max(map(len, scores.values()))])
        self._luck = math.sqrt(2 * math.log(task.trials + 1))

    def choose(self) -> Blended:
        published = self._task.published
        best = self._best_of_each_candidate()
        weights = self._renewed(published.weights, best) if published else {}
        ratios = self._ratios(weights)
        rivals = sorted(best.values(), key=ratios.__getitem__)[:_MOST_RIVALS]
        promising: set[int] = set()
        for pool in self._pools({*weights, *rivals}):
            challenger = self._pruned(self._fitted(pool))
            if not weights or self._advantage(challenger, weights) > 0:
                promising |= set(challenger)
            if not weights or self._advantage(challenger, weights) > self._luck / 2:
                weights = challenger
        is_same = published is not None and set(weights) == set(published.weights)
        return Blended(
            blend=None if is_same else self._blend(weights),
            ratios=ratios,
            dropped=self._dropped(weights, best, ratios),
            promising=tuple(promising),
            is_solved=self._is_solved(weights),
        )

    def _losses(self, weights: Weights, rows: int | None = None) -> np.ndarray:
        """NaN where a member could not read the row."""
        scores = self._sum(weights, rows or self._rows(weights))
        return self._objective.losses(scores, self._y[: len(scores)])

    def _sum(self, weights: Weights, rows: int) -> np.ndarray:
        total = np.asfortranarray(np.tile(self._bias(weights), (rows, 1)))
        for trial, weight in weights.items():
            total += weight * self._scores[trial][:rows]
        return total

    def _bias(self, weights: Weights) -> np.ndarray:
        """Weights apply to departures from the guess, so that none at all is the guess."""
        return (1 - sum(weights.values())) * self._objective.guess()

    def _rows(self, *trials: Weights | Sequence[int]) -> int:
        return min(len(self._scores[trial]) for group in trials for trial in group)

    def _advantage(self, one: Weights, other: Weights) -> float:
        """How many standard errors `one` is ahead, less what its extra weights gain by fitting."""
        rows = self._rows(one, other)
        gains = self._losses(other, rows) - self._losses(one, rows)
        gains = gains[~np.isnan(gains)]
        typical = np.nanmean(self._losses(one, rows))
        optimism = max(0, len(one) - max(1, len(other))) * min(0.5, typical) / len(gains)
        return float((gains.mean() - optimism) / (gains.std() / math.sqrt(len(gains)) + 1e-9))

    def _best_of_each_candidate(self) -> dict[object, int]:
        """More data or training replaces an earlier trial unless it is clearly worse."""
        best: dict[object, int] = {}
        for number, trial in self._trials.items():
            earlier = best.get(trial.candidate)
            if earlier is None or self._advantage({earlier: 1}, {number: 1}) < 2:
                best[trial.candidate] = number
        return best

    def _renewed(self, weights: Weights, best: dict[object, int]) -> Weights:
        successors = [best[self._trials[trial].candidate] for trial in weights]
        return weights if successors == list(weights) else self._fitted(successors)

    def _ratios(self, weights: Weights) -> dict[int, float]:
        singles = {trial: self._losses({trial: 1}) for trial in self._trials}

        def ratio(trial: int, reference: int) -> float:
            rows = self._rows([trial, reference])
            own, other = (np.nanmean(singles[t][:rows]) + 1e-6 for t in (trial, reference))
            return float(own / other)

        reference = max(weights, key=weights.__getitem__, default=next(iter(singles)))
        reference = min(singles, key=lambda trial: ratio(trial, reference))
        return {trial: round(ratio(trial, reference), 4) for trial in singles}

    def _pools(self, trials: set[int]) -> list[list[int]]:
        """Sets to blend, those with the most rows in common first."""
        lengths = sorted({len(self._scores[trial]) for trial in trials}, reverse=True)
        levels = [
            rows
            for rows, fewer in zip(lengths, [*lengths[1:], 0], strict=True)
            if fewer < 0.6 * rows
        ]
        return [[t for t in sorted(trials) if len(self._scores[t]) >= rows] for rows in levels]

    def _fitted(self, trials: Sequence[int]) -> Weights:
        rows, guess = self._rows(trials), self._objective.guess()
        known = ~np.any([np.isnan(self._scores[trial][:rows, 0]) for trial in trials], axis=0)
        kept = slice(None) if known.all() else known
        terms = [self._scores[trial][:rows][kept] - guess for trial in trials]
        start = np.full(len(trials), 1 / len(trials))
        y = self._y[:rows][kept]
        pull = 10 * min(1, float(np.mean(self._objective.losses(terms[0] + guess, y))))
        weights = fit_weights(self._objective, terms, y, start, base=guess, pull=pull + 1e-6)
        return dict(zip(trials, weights.tolist(), strict=True))

    def _pruned(self, weights: Weights) -> Weights:
        """Drop the members that do not earn their place, the slightest first."""
        rows = self._rows(weights)
        heaviest = max(weights, key=weights.__getitem__)
        weights = {t: w for t, w in weights.items() if w > 0.02 or t == heaviest}
        loss = np.nanmean(self._losses(weights, rows))
        for trial in sorted(weights, key=weights.__getitem__):
            rest = {t: w for t, w in weights.items() if t != trial}
            if not rest:
                break
            rest = {t: w * sum(weights.values()) / sum(rest.values()) for t, w in rest.items()}
            slowdown = math.log2(self._cost(weights) / self._cost(rest))
            without = np.nanmean(self._losses(rest, rows))
            if without < loss * (1 + _PRICE + _PRICE_OF_TIME * slowdown):
                weights, loss = rest, without
        return weights

    def _cost(self, weights: Weights) -> float:
        trials = [self._trials[trial] for trial in weights]
        views = {view for trial in trials for view in trial.candidate.views}
        seeing = sum(view.cost(self._dataset.profile) for view in views)
        return _NEGLIGIBLE_COST + seeing + sum(trial.prediction_cost for trial in trials)

    def _blend(self, weights: Weights) -> Blend:
        target, scores = self._target, self._sum(weights, self._rows(weights))
        known = ~np.isnan(scores[:, 0])
        truth = decision.in_units(target, self._y[: len(scores)][known])

        def judge(scores: np.ndarray) -> tuple[tuple[float, ...], float | None]:
            expected = decision.in_units(target, self._objective.expected(scores[known]))
            cutoffs = decision.choose_cutoffs(target, truth, expected)
            return cutoffs, decision.score(target.metric, target, truth, expected, cutoffs)

        (cutoffs, value), (_, guessing) = judge(scores), judge(self._sum({}, len(scores)))
        beats_guessing = self._advantage(weights, {}) > max(1.5, self._luck * 0.8)
        score = Score(target.metric, value, guessing, len(truth), beats_guessing)
        return Blend(weights, tuple(self._bias(weights).tolist()), cutoffs, score)

    def _dropped(
        self, weights: Weights, best: dict[object, int], ratios: dict[int, float]
    ) -> tuple[int, ...]:
        newest = {trial.candidate: number for number, trial in self._trials.items()}
        useful = sorted({*best.values(), *newest.values()}, key=ratios.__getitem__)
        protected = (number for c, number in newest.items() if c in self._task.protected)
        kept = {*weights, *useful[:_MOST_LIVING], *protected}
        return tuple(number for number in self._trials if number not in kept)

    def _is_solved(self, weights: Weights) -> bool:
        """Every held-out row is right, with next to no doubt."""
        losses = self._losses(weights)
        guessing = np.nanmean(self._losses({}, len(losses)))
        limit = _SOLVED_LOSS if self._target.classes else _SOLVED_LOSS**4
        has_seen_all = all(self._trials[trial].rows == len(self._dataset.y) for trial in weights)
        is_sure = np.nanmean(losses) < limit * guessing and np.nanmax(losses) < guessing / 2
        return bool(has_seen_all and len(losses) >= _SOLVED_ROWS and is_sure)
