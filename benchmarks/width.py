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
import shipping
from generated import write_clips, write_series, write_sounds, write_texts
from run import first_model, markdown
from scale import write_images, write_table
from shipping import Figure, command, timed

import upcurve
from upcurve.arena import predictions
from upcurve.arena.task import Task

BUDGET, MANY, SCORED = 6, 1000, 10


WRITERS: dict[str, Callable[[Path, int], None]] = {
    "rows": partial(write_table, columns=20, classes=3),
    "texts": write_texts,
    "images": write_images,
    "sounds": write_sounds,
    "clips": write_clips,
    "series": write_series,
}
INPUTS = (
    *("500-rows", "500000-rows", "500-texts", "200000-texts", "200-images", "20000-images"),
    *("200-sounds", "10000-sounds", "100-clips", "5000-clips", "200-series", "100000-series"),
)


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


def applying(run: Path, one: Path, many: Path) -> Iterator[Figure]:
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
    suffix, run = ".npz" if kind == "series" else "", scratch / "run"
    data, one, many = (scratch / f"{role}{suffix}" for role in ("data", "one", "many"))
    for path, size in ((data, int(count)), (one, 1), (many, MANY)):
        WRITERS[kind](path, size)
    yield from training(data, run)
    yield from applying(run, min(one.glob("*/*")) if one.is_dir() else one, many)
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
