"""Saving and scoring predictions as they come, without holding up the watch on the limits."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from upcurve.arena.predictions import read_prediction, write_prediction, write_start
from upcurve.arena.scoring import Curve
from upcurve.arena.task import Task

#: So many are all kept. After them, only the latest in each such part of the budget.
_KEPT = 250
#: Saving these takes about half a second. Beyond that, a newer prediction replaces a waiting one.
_BACKLOG_VALUES = 1_000_000


class Recorder:
    def __init__(
        self, folder: Path, task: Task, budget: float, on_score: Callable[[Curve], None]
    ) -> None:
        self._folder, self._task, self._budget, self._on_score = folder, task, budget, on_score
        self.curve = None if task.why_unscorable() else Curve(budget)
        self.count = 0
        self._start = 0.0
        self._waiting: deque[tuple[float, np.ndarray]] = deque()
        self._changed, self._closed = threading.Condition(), False
        self._thread = ThreadPoolExecutor(1)
        self._saving = self._thread.submit(self._save_all)

    def start(self, now: float) -> None:
        self._start = round(now, 4)
        write_start(self._folder, self._task.name, self._budget, self._start)

    def add(self, seconds: float, values: np.ndarray) -> None:
        if self._saving.done():
            self._saving.result()  # It failed, as on a full disk.
        with self._changed:
            waiting = len(self._waiting)
            is_crowded = self.count + waiting > _KEPT or waiting * values.size > _BACKLOG_VALUES
            if waiting and is_crowded:
                self._waiting.pop()
            self._waiting.append((round(seconds, 4), values))
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.shutdown()
        self._saving.result()

    def _save_all(self) -> None:
        while True:
            with self._changed:
                if self.count >= _KEPT:
                    self._changed.wait_for(lambda: self._closed, self._budget / _KEPT)
                self._changed.wait_for(lambda: self._waiting or self._closed)
                if not self._waiting:
                    return
                seconds, values = self._waiting.popleft()
            at = self._start + seconds
            path = write_prediction(self._folder, self._task.name, self.count, at, values)
            self.count += 1
            if self.curve is not None:  # The file's six digits are what counts.
                self.curve.add(seconds, self._task.answers(), read_prediction(path, values.shape))
                self._on_score(self.curve)
