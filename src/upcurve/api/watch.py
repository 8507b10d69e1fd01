"""The same examples, predicted again and again by a run's latest model."""

import logging
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from upcurve.data.columns import typed_table
from upcurve.data.longform import collapse
from upcurve.data.sources import open_data
from upcurve.model.blended import Batch
from upcurve.model.model import Model, Predictions, Unreadable

_log = logging.getLogger("upcurve")
#: The most bytes of features that are kept, apart from those that are dear to compute.
_QUOTA = 1 << 30


class Watch:
    """Reads the examples once and keeps their features, so that only new members cost anything."""

    def __init__(self, latest: Callable[[], Model], X: Any) -> None:
        self._latest, self._raw = latest, open_data(X, "test")
        self._batches: list[Batch] = []

    @property
    def classes_(self) -> np.ndarray:
        return self._latest().classes_

    def predict(self, unreadable: Unreadable = "raise") -> np.ndarray:
        return self._predictions(unreadable).answers()

    def predict_proba(self, unreadable: Unreadable = "raise") -> np.ndarray:
        self._latest().require_classes()
        return self._predictions(unreadable).expected

    def _predictions(self, unreadable: Unreadable) -> Predictions:
        model = self._latest()
        if not self._batches:
            schema = model.schema
            table, notes = typed_table(collapse(self._raw, schema.long_form), schema.fields)
            for note in (*self._raw.notes, *notes):
                _log.warning("%s", note)
            # Later models may see far more of each example than this one.
            step = 128 if schema.media else 8192
            starts = range(0, len(table), step)
            self._batches = [Batch(table[start : start + step], is_kept=True) for start in starts]
        return model.apply_batches(self._within_quota(model), unreadable)

    def _within_quota(self, model: Model) -> Iterator[Batch]:
        """Each batch, and once it is scored, forget what the model or the memory has no use for."""
        members = model.parts.members
        views = {view for member in members.values() for view in member.candidate.views}
        kept = 0
        for batch in self._batches:
            yield batch
            batch.scores = {trial: batch.scores[trial] for trial in members}
            for view, (values, _) in list(batch.extracted.items()):
                kept += values.data.nbytes if view in views and not view.is_dear else 0
                if view not in views or (kept > _QUOTA and not view.is_dear):
                    del batch.extracted[view]
