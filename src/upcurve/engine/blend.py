"""Choosing the model: which trials, with which weights."""

import math
from collections.abc import Iterable, Sequence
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
from upcurve.engine.folds import ENOUGH_VALIDATED
from upcurve.engine.shortcut import choose_shortcut
from upcurve.engine.tasks import CAP_SHARE, ChooseBlend, Workspace
from upcurve.engine.weights import fit_weights
from upcurve.model import decision
from upcurve.model.candidate import Candidate
from upcurve.model.combining import with_shortcut
from upcurve.model.manifest import Blend, Score, Shortcut

Weights = dict[int, float]

_MOST_LIVING, _MOST_RIVALS = 24, 8
#: The share of the loss that a member must save: at all, and for each doubling of prediction time.
_PRICE, _PRICE_OF_TIME = 1e-4, 0.04
#: Core-seconds a row, below which nobody minds how long predicting takes.
_NEGLIGIBLE_COST = 1e-3
#: A member may offer a shortcut if it takes less than this share of the blend's time.
_QUICK = 0.5
_SOLVED_ROWS, _SOLVED_LOSS = 1000, 0.01


def choose(task: ChooseBlend, workspace: Workspace, context: Context) -> Blended:
    dataset = dataset_named(task.data, workspace)
    scores = {trial.number: _held_out(workspace.run, trial.number) for trial in task.living}
    return Blender(dataset, task, scores).choose()


@lru_cache(maxsize=2 * _MOST_LIVING)
def _held_out(folder: Path, trial: int) -> np.ndarray:
    return np.asfortranarray(load_file(held_out_path(folder, trial))["calibrated"])


def _mean(losses: np.ndarray) -> float:
    return float(np.nanmean(losses)) + 1e-12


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
        eligible = [t for t in best.values() if not self._is_superseded(t, best.values(), ratios)]
        weights = weights if set(weights) <= set(eligible) else {}
        rivals = [trial for trial in eligible if self._may_challenge(trial, weights)]
        rivals = sorted(rivals, key=ratios.__getitem__)[:_MOST_RIVALS]
        promising: set[int] = set()
        for pool in self._pools({*weights, *rivals}):
            challenger = self._pruned(self._fitted(pool, weights))
            lead = self._lead(challenger, weights) if weights else math.inf
            if lead > 0:
                promising |= set(challenger)
            if lead > self._luck / 2:
                weights = challenger
        is_same = published is not None and set(weights) == set(published.weights)
        return Blended(
            blend=None if is_same else self._blend(weights),
            ratios=ratios,
            explained=self._explained(weights),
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

    def _explained(self, weights: Weights) -> float:
        losses = self._losses(weights)
        return max(0, 1 - _mean(losses) / _mean(self._losses({}, len(losses))))

    def _advantage(self, one: Weights, other: Weights, fitted: int = 0) -> float:
        """How many standard errors `one` is ahead, less what `fitted` weights gain by fitting."""
        rows = self._rows(one, other)
        losses = self._losses(one, rows)
        gains = np.nan_to_num(self._losses(other, rows) - losses)
        # Rows of one group err together, so it is the groups that are independent.
        starts = self._group_starts(rows)
        error = np.linalg.norm(np.add.reduceat(gains - gains.mean(), starts))
        optimism = fitted * min(0.5, _mean(losses)) * rows / len(starts)
        return float((gains.sum() - optimism) / (error + 1e-9 * rows))

    def _group_starts(self, rows: int) -> np.ndarray:
        boundaries = self._dataset.boundaries
        return boundaries[: np.searchsorted(boundaries, rows)]

    def _lead(self, challenger: Weights, holder: Weights) -> float:
        """The advantage, with credit for having been tested on more rows and for being quicker."""
        evidence = math.log2(self._rows(challenger) / self._rows(holder))
        fitted = len(challenger) if evidence < -0.5 else max(0, len(challenger) - len(holder))
        lead = self._advantage(challenger, holder, fitted) + np.clip(0.7 * evidence, -1, 1.5)
        return float(lead + 0.5 * math.log2(self._cost(holder) / self._cost(challenger)))

    def _best_of_each_candidate(self) -> dict[Candidate, int]:
        """More data or training replaces an earlier trial unless it is clearly worse."""
        best: dict[Candidate, int] = {}
        for number, trial in self._trials.items():
            earlier = best.get(trial.candidate)
            if earlier is None or self._advantage({earlier: 1}, {number: 1}) < 2:
                best[trial.candidate] = number
        return best

    def _is_superseded(self, number: int, others: Iterable[int], ratios: dict[int, float]) -> bool:
        """Whether a better trial sees the same sources and far more rows.

        A trial on few rows trains on rows that the other holds out. That looks like knowledge of
        its own, but the other has it too once it is refitted or bagged.
        """
        trial = self._trials[number]
        return any(
            other.rows > (1.5 if ratios[other.number] < ratios[number] else 4) * trial.rows
            and ratios[other.number] < 1.5 * ratios[number]
            and other.candidate.sources() >= trial.candidate.sources()
            for other in map(self._trials.__getitem__, others)
        )

    def _may_challenge(self, number: int, holder: Weights) -> bool:
        """A few held-out rows are enough to show that a new source helps, but not a new setting."""
        trial = self._trials[number]
        is_tested = not holder or trial.validated >= 0.7 * min(self._rows(holder), ENOUGH_VALIDATED)
        members = (self._trials[member] for member in holder)
        return is_tested or not any(
            member.candidate.sources() >= trial.candidate.sources() and member.rows >= trial.rows
            for member in members
        )

    def _renewed(self, weights: Weights, best: dict[Candidate, int]) -> Weights:
        successors = {best[self._trials[trial].candidate]: w for trial, w in weights.items()}
        if successors == weights:
            return weights
        return self._pruned(self._fitted(list(successors), successors))

    def _ratios(self, weights: Weights) -> dict[int, float]:
        singles = {trial: self._losses({trial: 1}) for trial in self._trials}

        def ratio(trial: int, reference: int) -> float:
            rows = self._rows([trial, reference])
            own, other = (_mean(singles[t][:rows]) + 1e-6 for t in (trial, reference))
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

    def _fitted(self, trials: Sequence[int], before: Weights) -> Weights:
        """Few rows cannot move the weights far from midway between equal and `before`."""
        rows, guess = self._rows(trials), self._objective.guess()
        known = ~np.any([np.isnan(self._scores[trial][:rows, 0]) for trial in trials], axis=0)
        kept = slice(None) if known.all() else known
        terms = [self._scores[trial][:rows][kept] - guess for trial in trials]
        start = np.array([1 / len(trials) + before.get(trial, 0) for trial in trials])
        pull = 10 * min(1, *(_mean(self._losses({trial: 1}, rows)) for trial in trials)) + 1e-6
        pull *= rows / len(self._group_starts(rows))
        y = self._y[:rows][kept]
        weights = fit_weights(self._objective, terms, y, start / start.sum(), guess, pull=pull)
        return dict(zip(trials, weights.tolist(), strict=True))

    def _pruned(self, weights: Weights) -> Weights:
        """Drop the members that do not earn their place, the slightest first."""
        rows = self._rows(weights)
        weights = self._capped(weights, rows)
        loss = _mean(self._losses(weights, rows))
        explained = self._explained(weights)
        for trial in sorted(weights, key=weights.__getitem__):
            rest = {t: w for t, w in weights.items() if t != trial}
            if not rest or not weights[trial]:
                weights = rest or weights
                continue
            # The others take over its weight, unless what it knew was independent of them.
            factor = sum(weights.values()) / (sum(rest.values()) or 1)
            options = (rest, {t: w * factor for t, w in rest.items()})
            losses = [_mean(self._losses(option, rows)) for option in options]
            slowdown = math.log2(self._cost(weights) / self._cost(rest))
            if min(losses) <= loss * (1 + _PRICE + _PRICE_OF_TIME * explained**2 * slowdown):
                weights, loss = options[np.argmin(losses)], min(losses)
        return weights

    def _capped(self, weights: Weights, rows: int) -> Weights:
        """Drop the members that are missed least until the rest predict in the time allowed."""
        cap = CAP_SHARE * (self._task.prediction_cap or math.inf)
        while len(weights) > 1 and self._seconds(weights) > cap:
            options = (self._fitted([t for t in weights if t != out], weights) for out in weights)
            weights = min(options, key=lambda option: _mean(self._losses(option, rows)))
        return weights

    def _cost(self, weights: Weights) -> float:
        return max(_NEGLIGIBLE_COST, self._seconds(weights))

    def _seconds(self, weights: Weights) -> float:
        """To predict one row on one core. A view that several members share is computed once."""
        trials = [self._trials[trial] for trial in weights]
        seeing: dict[object, float] = {}
        for trial in trials:
            views = trial.candidate.views
            costs = trial.view_costs or [view.cost(self._dataset.profile) for view in views]
            seeing |= dict(zip(views, costs, strict=True))
        return sum(seeing.values()) + sum(trial.prediction_cost for trial in trials)

    def _blend(self, weights: Weights) -> Blend:
        target, scores = self._target, self._sum(weights, self._rows(weights))
        known = ~np.isnan(scores[:, 0])
        truth = decision.in_units(target, self._y[: len(scores)][known])
        if shortcut := self._shortcut(weights, scores, np.flatnonzero(known)):
            quick = self._scores[shortcut.trial][: len(scores)]
            scores = with_shortcut(shortcut, self._objective, quick, scores)

        def judge(scores: np.ndarray) -> tuple[tuple[float, ...], float | None]:
            expected = decision.in_units(target, self._objective.expected(scores[known]))
            cutoffs = decision.choose_cutoffs(target, truth, expected)
            return cutoffs, decision.score(target.metric, target, truth, expected, cutoffs)

        (cutoffs, value), (_, guessing) = judge(scores), judge(self._sum({}, len(scores)))
        beats_guessing = self._advantage(weights, {}, 2 * len(weights)) > self._luck
        score = Score(target.metric, value, guessing, len(truth), beats_guessing)
        return Blend(weights, tuple(self._bias(weights).tolist()), cutoffs, score, shortcut)

    def _shortcut(self, weights: Weights, blended: np.ndarray, rows: np.ndarray) -> Shortcut | None:
        times = {trial: self._cost({trial: 1}) / self._cost(weights) for trial in weights}
        quick = {t: time for t, time in times.items() if time < _QUICK and self._finds_damage(t)}
        if not (quick and self._target.classes):
            return None
        members = {trial: (self._scores[trial][rows], time) for trial, time in quick.items()}
        price = _PRICE_OF_TIME * self._explained(weights) ** 2
        return choose_shortcut(self._objective, self._y[rows], blended[rows], members, price)

    def _finds_damage(self, trial: int) -> bool:
        """Whether it would refuse every row that another member cannot read."""
        views = self._trials[trial].candidate.views
        return self._dataset.table.num_columns == 1 and any(v.finds_damage() for v in views)

    def _dropped(
        self, weights: Weights, best: dict[Candidate, int], ratios: dict[int, float]
    ) -> tuple[int, ...]:
        newest = {trial.candidate: number for number, trial in self._trials.items()}
        useful = sorted({*best.values(), *newest.values()}, key=ratios.__getitem__)
        protected = (number for c, number in newest.items() if c in self._task.protected)
        kept = {*weights, *useful[:_MOST_LIVING], *protected}
        return tuple(number for number in self._trials if number not in kept)

    def _is_solved(self, weights: Weights) -> bool:
        """Every held-out row is right, with next to no doubt."""
        losses = self._losses(weights)
        guessing = _mean(self._losses({}, len(losses)))
        limit = _SOLVED_LOSS if self._target.classes else _SOLVED_LOSS**4
        has_seen_all = all(self._trials[trial].rows == len(self._dataset.y) for trial in weights)
        is_sure = _mean(losses) < limit * guessing and np.nanmax(losses) < guessing / 2
        return bool(
            has_seen_all and len(self._group_starts(len(losses))) >= _SOLVED_ROWS and is_sure
        )
