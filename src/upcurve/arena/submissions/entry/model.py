"""Upcurve as an entry, through its public API.

One run sees a glimpse of the data, and is stopped at its first model. A second sees it all, and
trains on while the test set is predicted. A slow model's predictions are handed in part by part.
"""

import logging
import math
import os
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

import upcurve
from upcurve.data.autodl.batches import Batch
from upcurve.data.autodl.metadata import Metadata
from upcurve.data.autodl.reader import Split
from upcurve.data.autodl.source import to_raw

_GLIMPSE_ROWS, _GLIMPSE_BYTES = 400, 16 << 20
#: The share of the budget that predicting the whole test set may take.
_PREDICTING_SHARE = 0.25
_WORKERS_MEMORY_SHARE = 0.7
_PARTS = 10
#: What has been predicted is handed in after this long, plus this share of the time so far.
_LEAST_INTERVAL, _INTERVAL_SHARE = 0.5, 0.1
#: What predicting would otherwise import on the clock.
_LIBRARIES = (
    "av", "lightgbm", "onnxruntime", "PIL.JpegImagePlugin", "scipy.fft", "scipy.linalg",
    "scipy.sparse", "tokenizers", "torch",
)  # fmt: skip


@dataclass
class _Part:
    """Some of the test set, and the model that last predicted it."""

    rows: slice
    watch: Any
    model: upcurve.Model | None = None


class Model:
    def __init__(self, metadata: Any) -> None:
        logging.basicConfig(level=logging.INFO, format="%(message)s")
        # Without their names, the classes are the numbers of the prediction's columns.
        self._metadata = replace(metadata.fields, label_to_index_map={})
        test = Metadata.read(Path(metadata.get_dataset_name()).with_name("test"))
        self._scores = np.zeros((test.sample_count, test.output_dim))
        cores, memory = int(os.environ["ARENA_CORES"]), int(os.environ["ARENA_MEMORY"])
        self._classifier = upcurve.Classifier(
            cpus=cores, memory=int(_WORKERS_MEMORY_SHARE * memory)
        )
        upcurve.warm_up(2 * cores, torch_workers=1)
        for library in _LIBRARIES:
            import_module(library)
        self.done_training = False
        self._runs: Iterator[upcurve.Run] | None = None
        self._run: upcurve.Run | None = None
        self._test: pa.Table | None = None
        #: The part that has waited longest comes first.
        self._parts: deque[_Part] = deque()

    def train(self, dataset: Any, remaining_time_budget: float) -> None:
        """Return as soon as some part has not been predicted by the latest model."""
        if self._runs is None:
            self._began = time.monotonic()
            self._runs = self._start_runs(_batches(dataset), remaining_time_budget)
        if self._run and (
            self._parts[0].model is not self._run.model() or self._run.wait_for_update()
        ):
            return
        self._run = next(self._runs, None)
        self._parts.clear()
        self.done_training = self._run is None

    def test(self, dataset: Any, remaining_time_budget: float) -> np.ndarray | None:
        if self._run is None:
            return None
        now = time.monotonic()
        end = now + _LEAST_INTERVAL + _INTERVAL_SHARE * (now - self._began)
        if self._test is None:
            self._test, end = to_raw(_batches(dataset), self._metadata).table, math.inf
        if not self._parts:
            size = math.ceil(len(self._test) / _PARTS)
            slices = (slice(start, start + size) for start in range(0, len(self._test), size))
            self._parts.extend(_Part(rows, self._run.watch(self._test[rows])) for rows in slices)
        for part in list(self._parts):
            if time.monotonic() > end or part.model is (model := self._run.model()):
                break
            probabilities = np.nan_to_num(part.watch.predict_proba("skip"))
            self._scores[part.rows, model.classes_.astype(int)] = probabilities
            part.model = model
            self._parts.rotate(-1)
        return self._scores

    def _start_runs(self, batches: Iterator[Batch], budget: float) -> Iterator[upcurve.Run]:
        deadline = time.monotonic() + budget
        self._classifier.predict_time = _PREDICTING_SHARE * budget / len(self._scores)
        glimpse, rows, size = [], 0, 0
        while rows < _GLIMPSE_ROWS and size < _GLIMPSE_BYTES and (batch := next(batches, None)):
            glimpse.append(batch)
            rows, size = rows + len(batch.payloads), size + sum(map(len, batch.payloads))
        if 3 * rows < self._metadata.sample_count:
            with suppress(upcurve.UpcurveError):  # Sorted data may begin with one class.
                run = self._start(glimpse, deadline)
                run.stop()
                yield run
        yield self._start(chain(glimpse, batches), deadline)

    def _start(self, batches: Iterable[Batch], deadline: float) -> upcurve.Run:
        """Returns once there is a model."""
        raw = to_raw(batches, self._metadata)
        seconds = max(1, 0.95 * (deadline - time.monotonic()))
        self._classifier.set_params(time=seconds, label=raw.labels, kinds=raw.kinds)
        run = self._classifier.start(raw.table)
        run.model()
        return run


def _batches(dataset: Any) -> Iterator[Batch]:
    return Split(dataset.folder, dataset.metadata.fields).batches()
