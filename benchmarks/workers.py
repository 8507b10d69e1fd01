"""How much training two one-core workers complete, against one.

    UPCURVE_DATA=folder python benchmarks/workers.py

Each worker runs slices of one network on MNIST, one after another, through the real executor. A
slice includes loading its parent, validating and saving. Run nothing else meanwhile.
"""

import math
import os
import tempfile
import time
from itertools import count
from pathlib import Path

from upcurve.data.schema import Reading
from upcurve.engine.events import Read, Trial
from upcurve.engine.executor import LocalExecutor
from upcurve.engine.folder import RunFolder
from upcurve.engine.tasks import Job, ReadData, Workspace
from upcurve.hardware import Hardware
from upcurve.learners.specs import ConvNet
from upcurve.model.candidate import Candidate
from upcurve.views.specs import Pixels

SLICE, SLICES, EPOCHS = 4, 3, 1000


def main(folder: RunFolder) -> None:
    executor = LocalExecutor(Workspace(folder.path, Path()), Hardware(2, 0, 8 << 30))
    executor.submit(ReadData(str(Path(os.environ["UPCURVE_DATA"], "mnist.npz")), Reading()))
    data = executor.wait(60).result
    assert isinstance(data, Read)
    candidate = Candidate((Pixels(data.profile.shapes[0].name, 28, 1),), ConvNet(epochs=EPOCHS))
    rows, numbers = data.profile.rows, count(1)

    def train(parent: Trial | None) -> None:
        job = Job(next(numbers), candidate, data.fingerprint, rows, rows, SLICE, math.inf, parent)
        executor.submit(job)

    def finished() -> Trial:
        trial = executor.wait(60).result
        assert isinstance(trial, Trial), trial
        folder.adopt(trial.number)
        return trial

    def examples_a_second(workers: int) -> float:
        start, examples = time.monotonic(), 0.0
        for _ in range(workers):
            train(root)
        for left in reversed(range(workers * SLICES)):
            trial = finished()
            examples += (trial.progress - root.progress) * EPOCHS * (rows - trial.validated)
            if left >= workers:
                train(root)
        return examples / (time.monotonic() - start)

    for _ in range(2):  # Both workers import PyTorch, and the pixels are cached.
        train(None)
    root, _ = finished(), finished()
    one, two, one_again = map(examples_a_second, (1, 2, 1))
    executor.close()
    print(f"One worker: {one:,.0f} and {one_again:,.0f} examples a second. Two: {two:,.0f}.")
    print(f"Ratio: {2 * two / (one + one_again):.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(RunFolder(Path(scratch), is_new=True))
