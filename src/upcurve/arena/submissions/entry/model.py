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
from upcurve.data.autodl.batches import Batch
from upcurve.data.autodl.metadata import Metadata
from upcurve.data.autodl.reader import Split
from upcurve.data.autodl.source import to_raw

_GLIMPSE_ROWS, _GLIMPSE_BYTES = 1000, 16 << 20
#: The share of the budget that predicting the test set once may take.
_PREDICTING_SHARE = 0.25
_WORKERS_MEMORY_SHARE = 0.7
#: What predicting would otherwise import on the clock.
_LIBRARIES = ("lightgbm", "onnxruntime", "scipy.linalg", "scipy.sparse", "tokenizers", "torch")


class Model:
    def __init__(self, metadata: Any) -> None:
        train = Path(metadata.get_dataset_name())
        # Without their names, the classes are the numbers of the prediction's columns.
        self._metadata = replace(metadata.fields, label_to_index_map={})
        self._test_rows = Metadata.read(train.with_name("test")).sample_count
        cores, memory = int(os.environ["ARENA_CORES"]), int(os.environ["ARENA_MEMORY"])
        self._classifier = upcurve.Classifier(
            cpus=cores, memory=int(_WORKERS_MEMORY_SHARE * memory)
        )
        for library in _LIBRARIES:
            import_module(library)
        self.done_training = False
        self._updates: Iterator[upcurve.Run] | None = None
        self._run: upcurve.Run | None = None
        self._test = self._watch = None

    def train(self, dataset: Any, remaining_time_budget: float) -> None:
        """Return as soon as there is a new model. Training goes on during `test`."""
        self._updates = self._updates or self._runs(self._batches(dataset), remaining_time_budget)
        if (run := next(self._updates, None)) is not self._run:
            self._run, self._watch = run, None
        self.done_training = run is None

    def test(self, dataset: Any, remaining_time_budget: float) -> np.ndarray | None:
        if self._run is None:
            return None
        if self._test is None:
            self._test = to_raw(self._batches(dataset), self._metadata).table
        self._watch = self._watch or self._run.watch(self._test)
        scores = np.zeros((self._test.num_rows, self._metadata.output_dim))
        scores[:, self._watch.classes_.astype(int)] = self._watch.predict_proba("skip")
        return np.nan_to_num(scores)

    @staticmethod
    def _batches(dataset: Any) -> Iterator[Batch]:
        return Split(dataset.folder, dataset.metadata.fields).batches()

    def _runs(self, batches: Iterator[Batch], budget: float) -> Iterator["upcurve.Run"]:
        """A run, each time that it has a new model."""
        deadline = time.monotonic() + budget
        self._classifier.predict_time = _PREDICTING_SHARE * budget / self._test_rows
        glimpse, rows, size = [], 0, 0
        while rows < _GLIMPSE_ROWS and size < _GLIMPSE_BYTES and (batch := next(batches, None)):
            glimpse.append(batch)
            rows, size = rows + len(batch.payloads), size + sum(map(len, batch.payloads))
        if 3 * rows < self._metadata.sample_count:
            with suppress(upcurve.UpcurveError):  # Sorted data may begin with one class.
                run = self._start(glimpse, deadline)
                try:
                    run.model()
                finally:
                    run.stop()
                yield run
        run = self._start(chain(glimpse, batches), deadline)
        while run.wait_for_update():
            yield run

    def _start(self, batches: Iterable[Batch], deadline: float) -> "upcurve.Run":
        raw = to_raw(batches, self._metadata)
        seconds = max(1, 0.95 * (deadline - time.monotonic()))
        self._classifier.set_params(time=seconds, label=raw.labels, kinds=raw.kinds)
        return self._classifier.start(raw.table)
