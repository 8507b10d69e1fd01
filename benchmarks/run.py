"""Time `upcurve fit` and `upcurve predict` as a user runs them, and score the test split.

    UPCURVE_DATA=folder python benchmarks/run.py adult:3,30 flowers:10 [-- options for fit]

With no dataset named, it runs every budget in `DATASETS`. docs/benchmarks.md has the layout of the
folder. Run nothing else meanwhile.
"""

import argparse
import compileall
import json
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

import upcurve

UPCURVE = [sys.executable, "-m", "upcurve"]
COLUMNS = (
    "Data",
    "Budget",
    "Metric",
    "Test score",
    "Wall time",
    "First model",
    "Peak memory",
    "Predictions/s",
)


@dataclass(frozen=True)
class Dataset:
    budgets: tuple[float, ...]
    metric: str = "accuracy"
    options: tuple[str, ...] = ()


DATASETS = {
    "adult": Dataset((3, 30), "nauc"),
    "shelter": Dataset((20,), "nauc"),
    "sonar": Dataset((10,), "nauc"),
    "diabetes130": Dataset((30,), "nauc", ("--group", "patient_nbr")),
    "yeast": Dataset((20,), "nauc", tuple(f"--label=Class{n}" for n in range(1, 15))),
    "newsgroups": Dataset((10, 60)),
    "banking77": Dataset((5, 60)),
    "thucnews": Dataset((10,)),
    "goemotions": Dataset((30,), "f1", ("--label", "labels")),
    "flowers": Dataset((10, 60)),
    "cifar10": Dataset((20, 120)),
    "mnist": Dataset((30,)),
    "speech_commands": Dataset((10, 30)),
    "fsdd": Dataset((30,)),
    "ucf9": Dataset((15, 60)),
    "arid6": Dataset((60,)),
    "natops": Dataset((20,)),
    "japanese_vowels": Dataset((20,), options=("--series", "series", "--order", "step")),
}


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def locate(folder: Path, name: str, scratch: Path) -> tuple[Path, Path]:
    """The training and test data."""
    if (archive := folder / f"{name}.tar.gz").exists() and not (folder / name).exists():
        if not (scratch / name).exists():
            with tarfile.open(archive) as tar:
                tar.extractall(scratch, filter="data")
        return scratch / name, scratch / name
    for both in (folder / name, folder / f"{name}.npz"):
        if both.exists():
            return both, both
    return folder / f"{name}_train.csv.gz", folder / f"{name}_test.csv.gz"


def watch_fit(command: list[str], log: Path) -> tuple[float, float]:
    """Wall time, and the peak of the resident memory of all processes together."""
    start, peak = time.monotonic(), 0
    with log.open("w") as output:
        fit = psutil.Popen(command, stdout=output, stderr=output)
        while True:
            with suppress(psutil.TimeoutExpired):
                if fit.wait(0.2):
                    sys.exit(log.read_text())
                return time.monotonic() - start, peak
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(p.memory_info().rss for p in [fit, *fit.children()]))


def first_model(run: Path) -> float:
    """When a model that beats guessing was first published."""
    events = map(json.loads, (run / "journal.jsonl").read_text().splitlines())
    times = (e["at"] for e in events if e.get("blend") and e["blend"]["score"]["beats_guessing"])
    return next(times, float("nan"))


def measure(
    name: str, budget: float, data: tuple[Path, Path], run: Path, extra: list[str]
) -> list[str]:
    dataset, (train, test) = DATASETS.get(name, Dataset(())), data
    fit = [
        *UPCURVE,
        "fit",
        str(train),
        f"--time={budget}",
        f"--out={run}",
        *dataset.options,
        *extra,
    ]
    wall, peak = watch_fit(fit, run.with_suffix(".log"))
    start = time.monotonic()
    scores = json.loads(subprocess.check_output([*UPCURVE, "evaluate", run, test, "--json"]))
    speed = scores["rows"] / (time.monotonic() - start)
    metric = dataset.metric if dataset.metric in scores else next(iter(scores))
    times = (f"{seconds:.1f} s" for seconds in (wall, first_model(run)))
    return [
        name,
        f"{budget:g} s",
        metric,
        f"{scores[metric]:.4f}",
        *times,
        f"{peak / 1e9:.1f} GB",
        f"{speed:,.0f}",
    ]


def main() -> None:
    own, extra = sys.argv[1:], []
    if "--" in own:
        own, extra = own[: own.index("--")], own[own.index("--") + 1 :]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("runs", nargs="*", metavar="DATASET[:SECONDS,...]", default=list(DATASETS))
    parser.add_argument("--data", type=Path, default=os.environ.get("UPCURVE_DATA"))
    parser.add_argument(
        "--keep", type=Path, help="a folder in which to keep the runs and their logs"
    )
    arguments = parser.parse_args(own)
    if arguments.data is None:
        parser.error("set UPCURVE_DATA or give --data")
    compileall.compile_dir(Path(upcurve.__file__).parent, quiet=1)
    print(markdown(COLUMNS, []))
    with tempfile.TemporaryDirectory() as scratch:
        runs = arguments.keep or Path(scratch)
        runs.mkdir(exist_ok=True)
        for name, _, budgets in (run.partition(":") for run in arguments.runs):
            data = locate(arguments.data, name, Path(scratch))
            for budget in map(float, budgets.split(",")) if budgets else DATASETS[name].budgets:
                run = Path(tempfile.mkdtemp(prefix=f"{name}-{budget:.0f}s-", dir=runs))
                print(f"| {' | '.join(measure(name, budget, data, run, extra))} |", flush=True)


if __name__ == "__main__":
    main()
