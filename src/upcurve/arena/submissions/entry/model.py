"""Upcurve as an entry, through its public API.

One run sees a glimpse of the data, and is stopped at its first model. A second then sees it all.
"""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

import upcurve
from upcurve.data.autodl.metadata import Metadata
from upcurve.data.autodl.records import Record
from upcurve.data.autodl.source import to_raw

_GLIMPSE_ROWS, _GLIMPSE_BYTES = 1000, 16 << 20
#: The share of the budget that predicting the test set once may take.
_PREDICTING_SHARE = 0.25
#: What predicting would otherwise import on the clock.
_LIBRARIES = ("lightgbm", "onnxruntime", "scipy.linalg", "scipy.sparse", "tokenizers", "torch")


class Model:
    def __init__(self, metadata: Any) -> None:
        train = Path(metadata.get_dataset_name())
        # Without their names, the classes are the numbers of the prediction's columns.
        self._metadata = replace(metadata.fields, label_to_index_map={})
        self._test_rows = Metadata.read(train.with_name("test")).sample_count
        self._classifier = upcurve.Classifier(memory=int(0.7 * int(os.environ["ARENA_MEMORY"])))
        for library in _LIBRARIES:
            import_module(library)
        self.done_training = False
        self._updates: Iterator[upcurve.Run] | None = None
        self._run: upcurve.Run | None = None
        self._test = self._watch = None

    def train(self, dataset: Any, remaining_time_budget: float) -> None:
        """Return as soon as there is a new model. Training goes on during `test`."""
        self._updates = self._updates or self._runs(dataset.records(), remaining_time_budget)
        if (run := next(self._updates, None)) is not self._run:
            self._run, self._watch = run, None
        self.done_training = run is None

    def test(self, dataset: Any, remaining_time_budget: float) -> np.ndarray | None:
        if self._run is None:
            return None
        if self._test is None:
            self._test = to_raw(dataset.records(), self._metadata).table
        self._watch = self._watch or self._run.watch(self._test)
        scores = np.zeros((self._test.num_rows, self._metadata.output_dim))
        scores[:, self._watch.classes_.astype(int)] = self._watch.predict_proba("skip")
        return np.nan_to_num(scores)

    def _runs(self, records: Iterator[Record], budget: float) -> Iterator["upcurve.Run"]:
        """A run, each time that it has a new model."""
        deadline = time.monotonic() + budget
        self._classifier.predict_time = _PREDICTING_SHARE * budget / self._test_rows
        glimpse = []
        for record in records:
            glimpse.append(record)
            if len(glimpse) == _GLIMPSE_ROWS or record.place.offset > _GLIMPSE_BYTES:
                break
        if 3 * len(glimpse) < self._metadata.sample_count:
            with suppress(upcurve.UpcurveError):  # Sorted data may begin with one class.
                run = self._start(glimpse, deadline)
                try:
                    run.model()
                finally:
                    run.stop()
                yield run
        run = self._start(chain(glimpse, records), deadline)
        while run.wait_for_update():
            yield run

    def _start(self, records: Iterable[Record], deadline: float) -> "upcurve.Run":
        raw = to_raw(records, self._metadata)
        seconds = max(1, 0.95 * (deadline - time.monotonic()))
        self._classifier.set_params(time=seconds, label=raw.labels, kinds=raw.kinds)
        return self._classifier.start(raw.table)
