"""A published model, loaded into memory."""

import io
import logging
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from upcurve.data import labels
from upcurve.data.columns import typed_table
from upcurve.data.longform import collapse
from upcurve.data.raw import Raw, row_name
from upcurve.data.schema import METRICS
from upcurve.data.sources import open_data
from upcurve.errors import InputError, UpcurveError, some
from upcurve.model import decision
from upcurve.model.blended import Batch, OpenBlend
from upcurve.model.manifest import Score
from upcurve.model.parts import Parts, read_archive, read_parts

_log = logging.getLogger("upcurve")
Unreadable = Literal["raise", "skip"]


@dataclass(frozen=True)
class Predictions:
    #: In the form and type of the training labels. It means nothing where a row is unreadable.
    labels: np.ndarray
    #: n x K probabilities, or a column of numbers. NaN where a row is unreadable.
    expected: np.ndarray
    #: The file, or the row's number, of each row that could not be decoded.
    unreadable: dict[int, str]
    #: What the user should know about how the data was read. `str` gives each one's text.
    notes: tuple[object, ...] = ()

    def answers(self) -> np.ndarray:
        """The labels, with None where a row is unreadable."""
        if not self.unreadable:
            return self.labels
        answers = self.labels.astype(object)
        answers[list(self.unreadable)] = None
        return answers


class Model:
    """Holds all that it needs, so it keeps working if its folder changes or goes away."""

    def __init__(self, parts: Parts, earlier: "Model | None" = None) -> None:
        """An `earlier` model of the same run lends what it has opened."""
        self.parts, self.schema = parts, parts.manifest.schema
        self._blend, self._target = parts.manifest.blend, self.schema.target
        try:
            self._members: OpenBlend = OpenBlend(parts, earlier._members if earlier else None)
        except (UpcurveError, OSError, ImportError, MemoryError):
            raise
        except Exception as error:  # Each library has errors of its own for a file that it rejects.
            raise InputError(f"The model is damaged: {some([error])}") from error

    def __repr__(self) -> str:
        return f"<Model: {', '.join(name for _, name in self.describe())}>"

    def __getstate__(self) -> bytes:
        """A pickle holds what an exported file does."""
        file = io.BytesIO()
        self.parts.write(file)
        return file.getvalue()

    def __setstate__(self, content: bytes) -> None:
        Model.__init__(self, read_archive(io.BytesIO(content), Path("pickle")))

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
        members = self.parts.members
        return [(weight / total, members[trial].candidate.describe()) for trial, weight in weights]

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write one file with just what predicting needs."""
        self.parts.export(Path(path).expanduser())

    def predict(self, X: Any, unreadable: Unreadable = "raise") -> np.ndarray:
        """One answer for each example. With `unreadable="skip"`, None for a damaged file."""
        return _logged(self.apply(open_data(X, "test"), unreadable)).answers()

    def predict_proba(self, X: Any, unreadable: Unreadable = "raise") -> np.ndarray:
        """One column for each of `classes_`. With `unreadable="skip"`, NaN for a damaged file."""
        self.require_classes()
        return _logged(self.apply(open_data(X, "test"), unreadable)).expected

    def require_classes(self) -> None:
        if self._target.task == "regression":
            raise InputError("A regression model has no probabilities.")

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
        predictions = _logged(self._predict(raw, "skip"))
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

    def batches(self, table: pa.Table) -> Iterable[Batch]:
        """A typed table in parts that fit in memory."""
        step = self._members.batch_rows
        return (Batch(table[start : start + step]) for start in range(0, len(table), step))

    def apply_batches(
        self, batches: Iterable[Batch], unreadable: Unreadable, rows_before: int = 0
    ) -> Predictions:
        blocks, damaged, start = [], {}, 0
        # Naming a file may open it, and text in any other column is no file's name.
        media = self.schema.media
        for batch in batches:
            blocks.append(scores := self._members.scores(batch))
            for row in np.flatnonzero(np.isnan(scores[:, 0])).tolist():
                damaged[start + row] = row_name(
                    batch.table.select(media), row, rows_before + start + row
                )
            start += len(scores)
        if damaged and unreadable == "raise":
            raise InputError(
                f"Cannot read {len(damaged):,} examples: {some(damaged.values())}. "
                'Pass unreadable="skip" to leave their predictions blank.'
            )
        expected = decision.expected_of(self._target, np.vstack(blocks))
        chosen = decision.decide(self._target, expected, self._blend.cutoffs)
        return Predictions(labels.decode(self._target, chosen), expected, damaged)

    def _predict(self, raw: Raw, unreadable: Unreadable) -> Predictions:
        table, notes = typed_table(raw, self.schema.fields)
        predictions = self.apply_batches(self.batches(table), unreadable, raw.rows_before)
        return replace(predictions, notes=(*raw.notes, *notes))


def load(path: str | os.PathLike[str]) -> Model:
    """An exported model, or the latest model of a run, also while that run is still training."""
    return Model(read_parts(Path(path).expanduser()))


def _logged(predictions: Predictions) -> Predictions:
    for note in predictions.notes:
        _log.warning("%s", note)
    return predictions
