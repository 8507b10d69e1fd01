"""Time every feature through each interface, on small and large inputs that nothing was tuned to.

    python benchmarks/width.py [INPUT ...]

The inputs are generated. Run nothing else meanwhile.
"""

import argparse
import compileall
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import shipping
from pyarrow import csv
from run import first_model, markdown
from scale import write_images, write_table
from shipping import Figure, command, timed

import upcurve
from upcurve.arena import predictions
from upcurve.arena.task import Task

BUDGET, MANY, SCORED = 6, 1000, 10


def write_texts(path: Path, count: int) -> None:
    """Twelve made-up words each, of which three lean to one of five classes."""
    random = np.random.default_rng(0)
    letters = random.integers(ord("a"), ord("z") + 1, (20_000, 6), np.uint8)
    words, labels = letters.view("S6").ravel().astype(str), random.integers(5, size=count)
    numbers = random.zipf(1.2, (count, 12)) % len(words)
    numbers[:, :3] = numbers[:, :3] % 50 + 30 * labels[:, None] + 100
    texts = [" ".join(row) for row in words[numbers].tolist()]
    csv.write_csv(pa.table({"text": texts, "label": np.char.mod("c%d", labels)}), path)


WRITERS: dict[str, Callable[[Path, int], None]] = {
    "rows": partial(write_table, columns=20, classes=3),
    "texts": write_texts,
    "images": write_images,
}
INPUTS = ("500-rows", "500000-rows", "500-texts", "200000-texts", "200-images", "20000-images")


def training(data: Path, run: Path) -> Iterator[Figure]:
    def lateness(seconds: float) -> str:
        return f"{seconds - BUDGET:+.1f} s"

    seconds = command("fit", data, f"--time={BUDGET}", f"--out={run}")
    yield "`upcurve fit`: first model, end", f"{first_model(run):.1f} s, {lateness(seconds)}"
    yield "`upcurve resume`: end", lateness(command("resume", run, f"--time={BUDGET}"))
    start = time.monotonic()
    started = upcurve.Classifier(time=BUDGET, out=run.with_name("python")).start(data)
    started.model()
    yield "`start`: first model loaded", f"{time.monotonic() - start:.1f} s"
    started.stop()


def applying(run: Path, many: Path) -> Iterator[Figure]:
    one = min(many.glob("*/*")) if many.is_dir() else many.with_name("one.csv")
    if not many.is_dir():
        one.write_text("".join(many.read_text().splitlines(keepends=True)[:2]))
    yield "`upcurve predict`, one", f"{command('predict', run, one):.2f} s"
    yield f"`upcurve predict`, {MANY:,}", f"{command('predict', run, many):.2f} s"
    yield f"`upcurve evaluate`, {MANY:,}", f"{command('evaluate', run, many):.2f} s"
    [seconds] = timed([partial(upcurve.load(run).evaluate, many)])
    yield f"`evaluate`, {MANY:,}", f"{seconds:.2f} s"


def in_the_arena(data: Path, scratch: Path) -> Iterator[Figure]:
    dataset, folder = scratch / "converted", scratch / "predictions"
    seconds = command("arena", "datasets", "convert", data, dataset)
    yield "`upcurve arena datasets convert`", f"{seconds:.2f} s"
    task, random = Task(dataset), np.random.default_rng(0)
    folder.mkdir()
    predictions.write_start(folder, task.name, 60, 0)
    for number in range(SCORED):
        guess = random.random(task.answers().shape)
        predictions.write_prediction(folder, task.name, number, 1 + number, guess)
    seconds = command("arena", "score", dataset, folder)
    yield f"`upcurve arena score`, {SCORED} predictions", f"{seconds:.2f} s"


def figures(name: str, scratch: Path) -> Iterator[Figure]:
    count, kind = name.split("-")
    data, many, run = scratch / "data", scratch / "many", scratch / "run"
    WRITERS[kind](data, int(count))
    WRITERS[kind](many, MANY)
    yield from training(data, run)
    yield from applying(run, many)
    yield from shipping.figures(run, many)
    yield from in_the_arena(data, scratch)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("inputs", nargs="*", default=INPUTS, help=f"such as {', '.join(INPUTS)}")
    names = parser.parse_args().inputs
    compileall.compile_dir(Path(upcurve.__file__).parent, quiet=1)
    columns = []
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            columns.append(dict(figures(name, Path(scratch))))
    rows = [[figure, *(column[figure] for column in columns)] for figure in columns[0]]
    print(markdown(["", *names], rows))


if __name__ == "__main__":
    main()
