"""Extracting a job's views, for as many rows as its time allows."""

import shutil
import time
from bisect import bisect_right
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from upcurve.allowance import Allowance, Cores
from upcurve.context import Context
from upcurve.data.dataset import Dataset
from upcurve.engine.tasks import Job
from upcurve.views.base import ExampleView, Extracted, View
from upcurve.views.cache import ViewCache
from upcurve.views.specs import ViewSpec

#: The most that one view's cache may take, in bytes and as a share of the free disk.
_QUOTA, _DISK_SHARE = 8 << 30, 0.25
_CHUNK_SECONDS = 0.08


class Features:
    def __init__(self, job: Job, dataset: Dataset, cache: Path, context: Context) -> None:
        self._job, self._dataset = job, dataset
        self._specs = job.candidate.views
        self.views = [spec.open(context) for spec in self._specs]
        self._caches = {
            spec: ViewCache(cache, spec, view)
            for spec, view in zip(self._specs, self.views, strict=True)
            if isinstance(view, ExampleView)
        }
        quota = min(_QUOTA, _DISK_SHARE * shutil.disk_usage(cache).free)
        within_quota = [max(len(c), int(quota / c.row_bytes)) for c in self._caches.values()]
        #: The most rows that this candidate can ever have.
        self.most_rows = max(
            min([job.most_rows, *within_quota]), job.parent.rows if job.parent else 0
        )

    def fill(self, allowance: Allowance, learning_cost: Callable[[int], float]) -> int:
        """Extract until one more row would leave too little time to learn, and return how many."""
        profile = self._dataset.profile
        uncached_cost = sum(spec.cost(profile) for spec in self._specs if spec not in self._caches)
        least = max(min(self._job.least_rows, self.most_rows), int(self._dataset.boundaries[2]))
        step, extended = 4 * allowance.threads, 0
        while True:
            affordable = bisect_right(
                range(1, self.most_rows + 1),
                allowance.left(),
                key=lambda rows: learning_cost(rows) + rows * uncached_cost,
            )
            wanted = max(least, affordable)
            done = min(map(len, self._caches.values()), default=wanted)
            if done >= wanted:
                return max(wanted, extended)
            start = time.monotonic()
            extended = min(done + step, wanted)
            for cache in self._caches.values():
                cache.extend(self._dataset.table, extended)
            if time.monotonic() - start < _CHUNK_SECONDS:
                step = min(2 * step, 1024)

    def costs(self) -> tuple[float, ...]:
        """Measured core-seconds for each view to extract a row, in a batch that takes a while."""

        def measure(view: View) -> float:
            table, rows, seconds = self._dataset.table, 1, 0.0
            view.extract(table[:1])  # The first call loads things.
            while seconds < _CHUNK_SECONDS / 4 and rows < len(table):
                rows, start = min(4 * rows, len(table)), time.process_time()
                view.extract(table[:rows])
                seconds = time.process_time() - start
            return seconds / rows

        return tuple(map(measure, self.views))

    def first(self, rows: int) -> list[Extracted]:
        return [
            self._caches[spec].first(rows)
            if spec in self._caches
            else _extract(spec, self._dataset, rows)
            for spec in self._specs
        ]


@lru_cache(maxsize=2)
def _extract(spec: ViewSpec, dataset: Dataset, rows: int) -> Extracted:
    return spec.open(Context(Path(), Cores(1))).extract(dataset.table[:rows])
