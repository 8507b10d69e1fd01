"""Compare the searchers with each other, and with one fixed network given the same time.

    UPCURVE_DATA=folder python benchmarks/search.py cifar10:30 fashion:20 speech_commands:20

Results are added to a file, and a run that is already in it is not repeated. Run nothing else
meanwhile. `fashion` is made from Debian's package dataset-fashion-mnist.
"""

import argparse
import gzip
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
from run import UPCURVE, locate

ARMS = ("fixed", "default", "ucb", "ucb-pe", "bucb", "greedy", "random")
FASHION = Path("/usr/share/datasets/fashion-mnist")


def fashion(scratch: Path) -> Path:
    def read(name: str, header: int) -> np.ndarray:
        return np.frombuffer(
            gzip.decompress((FASHION / name).read_bytes()), np.uint8, offset=header
        )

    arrays = {}
    for split, prefix in (("train", "train"), ("test", "t10k")):
        arrays[f"x_{split}"] = read(f"{prefix}-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28)
        arrays[f"y_{split}"] = read(f"{prefix}-labels-idx1-ubyte.gz", 8)
    np.savez(scratch / "fashion.npz", **arrays)
    return scratch / "fashion.npz"


def measure(arm: str, data: Path, seconds: float, seed: int, run: Path) -> dict[str, float]:
    if arm == "fixed":
        script = Path(__file__).with_name("fixed_network.py")
        command = [sys.executable, script, data, str(time.monotonic() + seconds), str(seconds)]
        environment = {"MALLOC_MMAP_THRESHOLD_": "33554432", "MALLOC_TRIM_THRESHOLD_": "268435456"}
        output = subprocess.check_output([*command, str(seed)], env=os.environ | environment)
        return {"accuracy": float(output), "networks": 1}
    options = [f"--time={seconds}", f"--seed={seed}", f"--out={run}", "--no-pretrained"]
    options += [] if arm == "default" else [f"--searcher={arm}"]
    subprocess.run([*UPCURVE, "fit", data, *options], check=True, capture_output=True)
    scores = json.loads(subprocess.check_output([*UPCURVE, "evaluate", run, data, "--json"]))
    events = map(json.loads, (run / "journal.jsonl").read_text().splitlines())
    return {
        "accuracy": scores["accuracy"],
        "networks": 1 + sum(bool(e.get("moves")) for e in events),
    }


def cell(runs: list[dict[str, float]]) -> str:
    if not runs:
        return ""
    scores = [100 * run["accuracy"] for run in runs]
    spread = statistics.stdev(scores) if len(scores) > 1 else math.nan
    networks = statistics.mean(run["networks"] for run in runs)
    return f"{statistics.mean(scores):.1f} ± {spread:.1f} ({networks:.0f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("sets", nargs="+", metavar="DATASET:SECONDS")
    parser.add_argument("--arms", nargs="+", default=ARMS)
    parser.add_argument("--seeds", nargs="+", type=int, default=(0, 1, 2))
    parser.add_argument("--results", type=Path, default="search-results.json")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the runs")
    arguments = parser.parse_args()
    results = json.loads(arguments.results.read_text()) if arguments.results.exists() else {}
    with tempfile.TemporaryDirectory() as temporary:
        scratch, folder = Path(temporary), Path(os.environ["UPCURVE_DATA"])
        for column, arm, seed in product(arguments.sets, arguments.arms, arguments.seeds):
            if (key := f"{column}-{arm}-{seed}") not in results:
                name, seconds = column.split(":")
                data = fashion(scratch) if name == "fashion" else locate(folder, name, scratch)[0]
                run = (arguments.keep or scratch) / key
                results[key] = measure(arm, data, float(seconds), seed, run)
                arguments.results.write_text(json.dumps(results, indent=1))
    print(f"| | {' | '.join(arguments.sets)} |\n{'| --- ' * (1 + len(arguments.sets))}|")
    for arm in arguments.arms:
        keys = ([f"{column}-{arm}-{seed}" for seed in arguments.seeds] for column in arguments.sets)
        print(f"| {arm} | {' | '.join(cell([results[key] for key in each]) for each in keys)} |")


if __name__ == "__main__":
    main()
