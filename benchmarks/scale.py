"""Show that time and memory grow no faster than the job: each large job beside a tenth of it.

    python benchmarks/scale.py [rows columns classes images] [--time 15] [--keep FOLDER]

The data is generated, with a signal that any learner can find. Run nothing else meanwhile.
"""

import argparse
import io
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
from PIL import Image
from pyarrow import csv
from run import UPCURVE, first_model, markdown, watch_fit

COLUMNS = (
    "Job",
    "Size",
    "First model",
    "Wall time",
    "Peak memory",
    "Accuracy",
    "`predict`: first row",
    "All rows",
    "Peak memory",
)
_CLASSES_OF_IMAGES = 10


def write_table(path: Path, rows: int, columns: int, classes: int) -> None:
    """The first 20 columns lie around a centre for each class, and the others are noise."""
    random = np.random.default_rng(0)
    centres = random.normal(size=(20, classes)) * (0.2 + np.log(classes) / 5)
    labels = random.integers(classes, size=rows)
    values = random.normal(size=(columns, rows))
    values[:20] += centres[:, labels]
    table = {f"x{number}": column for number, column in enumerate(values.round(3))}
    table |= {"site": random.choice(list("abcdefgh"), rows), "label": np.char.mod("c%d", labels)}
    csv.write_csv(pa.table(table), path, csv.WriteOptions(quoting_style="none"))


def write_images(folder: Path, count: int) -> None:
    """32 px JPEGs. Each is one of 2,000 pictures, made distinct by a number after its end."""
    random, pictures = np.random.default_rng(0), []
    looks = random.integers(0, 128, (_CLASSES_OF_IMAGES, 4, 4, 3)).repeat(8, 1).repeat(8, 2)
    for number in range(2000):
        pixels = looks[number % _CLASSES_OF_IMAGES] * 0.05 + random.integers(0, 200, (32, 32, 3))
        Image.fromarray(pixels.astype(np.uint8)).save(file := io.BytesIO(), "JPEG")
        pictures.append(file.getvalue())
    for label in range(_CLASSES_OF_IMAGES):
        (folder / f"c{label}").mkdir(parents=True)
        for number in range(label, count, _CLASSES_OF_IMAGES):
            content = pictures[number % len(pictures)] + b"%d" % number
            (folder / f"c{label}" / f"{number}.jpg").write_bytes(content)


#: Each job's full size, and how to write it at any size.
JOBS: dict[str, tuple[int, Callable[[Path, int], None]]] = {
    "rows": (1_000_000, lambda path, size: write_table(path, size, 20, 2)),
    "columns": (10_000, lambda path, size: write_table(path, 2000, size, 2)),
    "classes": (1000, lambda path, size: write_table(path, 50_000, 20, size)),
    "images": (500_000, write_images),
}


def watch_predict(run: Path, data: Path, most_seconds: float) -> tuple[str, str, str]:
    """When the first row came, when the last did or else how many had, and the peak memory."""
    start, rows = time.monotonic(), 0
    with subprocess.Popen([*UPCURVE, "predict", run, data], stdout=subprocess.PIPE) as process:
        assert process.stdout
        process.stdout.readline()
        first = time.monotonic() - start
        while (block := process.stdout.read(1 << 16)) and time.monotonic() - start < most_seconds:
            rows += block.count(b"\n")
        if block:
            process.kill()
        peak = os.wait4(process.pid, 0)[2].ru_maxrss * 1024
    seconds = time.monotonic() - start
    whole = f"{rows:,} in {seconds:.0f} s" if block else f"{seconds:.1f} s"
    return f"{first:.1f} s", whole, f"{peak / 1e9:.2f} GB"


def measure(data: Path, run: Path, budget: float) -> list[str]:
    fit = [*UPCURVE, "fit", str(data), f"--time={budget}", f"--out={run}", "--no-pretrained"]
    wall, peak = watch_fit(fit, run.with_suffix(".log"))
    score = json.loads((run / "manifest.json").read_text())["blend"]["score"]["value"]
    first = "none" if np.isnan(at := first_model(run)) else f"{at:.1f} s"
    fitting = first, f"{wall:.1f} s", f"{peak / 1e9:.1f} GB", f"{score:.3f}"
    return [*fitting, *watch_predict(run, data, budget)]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("jobs", nargs="*", default=list(JOBS), metavar="JOB")
    parser.add_argument("--time", type=float, default=15, help="seconds for each fit")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep and find the data")
    arguments = parser.parse_args()
    print(markdown(COLUMNS, []))
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        for job in arguments.jobs:
            full, write = JOBS[job]
            for size in (full // 10, full):
                if not (data := folder / f"{job}-{size}").exists():
                    write(data, size)
                run = Path(tempfile.mkdtemp(prefix=f"run-{data.name}-", dir=folder))
                cells = [job, f"{size:,}", *measure(data, run, arguments.time)]
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
