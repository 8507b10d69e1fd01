"""A published model, loaded into memory."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
import pyarrow as pa
from safetensors import SafetensorError

from upcurve.allowance import Cores
from upcurve.context import Context
from upcurve.data import labels
from upcurve.data.columns import typed_table
from upcurve.data.longform import collapse
from upcurve.data.objectives import objective_of
from upcurve.data.raw import Raw, row_name
from upcurve.data.schema import METRICS
from upcurve.data.sources import open_data
from upcurve.errors import InputError, some
from upcurve.hardware import available_cores
from upcurve.model import decision
from upcurve.model.manifest import ENCODERS, Manifest, Score, member_path
from upcurve.model.member import Member, Scorer

_log = logging.getLogger("upcurve")
Unreadable = Literal["raise", "skip"]
#: Rows are predicted in chunks of about this many values.
_CHUNK_VALUES = 1 << 25


@dataclass(frozen=True)
class Predictions:
    #: In the form and type of the training labels. It means nothing where a row is unreadable.
    labels: np.ndarray
    #: n x K probabilities, or a column of numbers. NaN where a row is unreadable.
    expected: np.ndarray
    #: The file, or the row's number, of each row that could not be decoded.
    unreadable: dict[int, str]


class Model:
    """Holds all that it needs, so it keeps working if its folder changes or goes away."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.schema = manifest.schema
        self._blend = manifest.blend
        self._target = target = manifest.schema.target
        context = Context(folder / ENCODERS, Cores(available_cores()), gpu=0)
        self._members = {t: Member.load(member_path(folder, t)) for t in manifest.blend.weights}
        specs = {spec for member in self._members.values() for spec in member.candidate.views}
        self._views = {spec: spec.open(context) for spec in specs}
        self._scorers = {}
        for trial, member in self._members.items():
            views = [self._views[spec] for spec in member.candidate.views]
            learner = member.candidate.learner.open(target, context)
            self._scorers[trial] = [Scorer(fit, views, learner) for fit in member.fits]

    @property
    def classes_(self) -> np.ndarray:
        """The class or label of each column of `predict_proba`."""
        if self._target.task == "regression":
            raise AttributeError("A regression model has no classes.")
        dtype = self._target.dtype if self._target.form == "value" else object
        return np.array(self._target.classes, dtype)

    @property
    def validation(self) -> Score:
        return self._blend.score

    def describe(self) -> list[tuple[float, str]]:
        """Each member's share of the blend, and what it is."""
        total = sum(self._blend.weights.values()) or 1
        weights = sorted(self._blend.weights.items(), key=lambda item: -item[1])
        return [(weight / total, self._members[t].candidate.describe()) for t, weight in weights]

    def predict(self, X: Any, unreadable: Unreadable = "raise") -> np.ndarray:
        """One answer for each example. With `unreadable="skip"`, None for a damaged file."""
        predictions = self.apply(open_data(X, "test"), unreadable)
        if not predictions.unreadable:
            return predictions.labels
        answers = predictions.labels.astype(object)
        answers[list(predictions.unreadable)] = None
        return answers

    def predict_proba(self, X: Any, unreadable: Unreadable = "raise") -> np.ndarray:
        """One column for each of `classes_`. With `unreadable="skip"`, NaN for a damaged file."""
        if self._target.task == "regression":
            raise InputError("A regression model has no probabilities.")
        return self.apply(open_data(X, "test"), unreadable).expected

    def evaluate(self, X: Any, y: Any = None) -> dict[str, float | None]:
        """Every metric of the task, on the examples that have a label and can be read."""
        raw = collapse(open_data(X, "test", y), self.schema.long_form)
        truth, scored = labels.encode(raw, self._target)
        if not scored.any() or (self._target.task == "class" and not truth.any()):
            raise InputError(
                f"No row has a label that the model knows ({some(self._target.classes)})."
            )
        if self._target.task == "class" and (unknown := scored & ~truth.any(axis=1)).any():
            names = raw.column((raw.labels or self._target.columns)[0]).filter(unknown).unique()
            _log.warning(
                "Classes that the model lacks count as errors: %s.", some(names.to_pylist())
            )
        predictions = self._predict(raw, "skip")
        scored[list(predictions.unreadable)] = False
        if not scored.any():
            raise InputError(
                f"No labelled row can be read: {some(predictions.unreadable.values())}."
            )
        rows = self._target, truth[scored], predictions.expected[scored], self._blend.cutoffs
        scores = {metric: decision.score(metric, *rows) for metric in METRICS[self._target.task]}
        return scores | {"rows": int(scored.sum()), "skipped": int((~scored).sum())}

    def apply(self, raw: Raw, unreadable: Unreadable) -> Predictions:
        return self._predict(collapse(raw, self.schema.long_form), unreadable)

    def _predict(self, raw: Raw, unreadable: Unreadable) -> Predictions:
        table, notes = typed_table(raw, self.schema.fields)
        for note in (*raw.notes, *notes):
            _log.warning("%s", note)
        widest = max(getattr(view, "values_at_once", 1) for view in self._views.values())
        step = min(8192, 1 + _CHUNK_VALUES // widest)
        scores = np.vstack([self._scores(table[i : i + step]) for i in range(0, len(table), step)])
        expected = decision.in_units(self._target, objective_of(self._target).expected(scores))
        damaged = {
            row: row_name(table, row, row)
            for row in np.flatnonzero(np.isnan(scores[:, 0])).tolist()
        }
        if damaged and unreadable == "raise":
            raise InputError(
                f"Cannot read {len(damaged):,} examples: {some(damaged.values())}. "
                'Pass unreadable="skip" to leave their predictions blank.'
            )
        chosen = decision.decide(self._target, expected, self._blend.cutoffs)
        return Predictions(labels.decode(self._target, chosen), expected, damaged)

    def _scores(self, table: pa.Table) -> np.ndarray:
        extracted = {spec: view.extract(table) for spec, view in self._views.items()}
        total = np.tile(self._blend.bias, (len(table), 1))
        for trial, member in self._members.items():
            values = [extracted[spec].values for spec in member.candidate.views]
            mean = np.mean([scorer(values) for scorer in self._scorers[trial]], axis=0)
            total += self._blend.weights[trial] * (member.scale * mean + member.bias)
        total[~np.all([block.readable for block in extracted.values()], axis=0)] = np.nan
        return total


def load(folder: str | os.PathLike[str]) -> Model:
    """The latest model of a run, also while that run is still training."""
    folder, last = Path(folder).expanduser(), None
    while True:
        manifest = None
        try:
            manifest = Manifest.read(folder)
            return Model(folder, manifest)
        except (OSError, msgspec.DecodeError, SafetensorError) as error:
            # The trainer deletes a file only after publishing a manifest that does without it.
            if manifest == last or manifest is None:
                raise InputError(f"The run in {str(folder)!r} is damaged: {error}") from error
            last = manifest
