"""Upcurve against the AutoDL paper's baselines, in the arena, on one dataset for each modality.

    UPCURVE_DATA=folder python benchmarks/baselines.py OUT [--time 120] [ENTRY:DATASET ...]

Each entry gets one core, and as many run at once as there are cores. With no pair named, every
entry runs on every dataset that it takes. The table holds all that OUT has gathered, and a pair
that is run again replaces its earlier result. Run nothing else meanwhile.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue

from run import UPCURVE, locate

from upcurve.data.autodl.convert import convert

#: The baselines that can take each dataset. The first is the paper's for its modality.
BASELINES = {
    "adult": ("tabular", "video"),
    "mnist": ("image", "video", "tabular"),
    "ucf9": ("video", "image"),
    "newsgroups": ("text",),
    "speech_commands": ("speech",),
}
PAIRS = [f"{entry}:{name}" for name in BASELINES for entry in ("upcurve", *BASELINES[name])]
COLUMNS = ("Data", "Entry", "ALC", "Paper's ALC", "First prediction", "Last NAUC", "Last BAC")


def converted(data: Path, name: str, folder: Path) -> Path:
    if not (folder / name).exists():
        with tempfile.TemporaryDirectory() as scratch:
            train, test = locate(data, name, Path(scratch))
            convert(train, folder / name, test, test_seed=0)
    return folder / name


def run_pairs(pairs: list[list[str]], datasets: dict[str, Path], seconds: str, out: Path) -> None:
    free: SimpleQueue[int] = SimpleQueue()
    for core in os.sched_getaffinity(0):
        free.put(core)

    def run(entry: str, name: str) -> None:
        core, folder = free.get(), out / f"{entry}-{name}"
        shutil.rmtree(folder, ignore_errors=True)
        options = [f"--time={seconds}", f"--out={folder}", "--cpus=1"]
        command = [*UPCURVE, "arena", "run", entry, str(datasets[name]), *options]
        subprocess.run(["taskset", "-c", str(core), *command], stdout=subprocess.DEVNULL)
        free.put(core)

    with ThreadPoolExecutor(free.qsize()) as pool:
        list(pool.map(run, *zip(*pairs, strict=True)))


def print_table(out: Path) -> None:
    print(f"| {' | '.join(COLUMNS)} |\n{'| --- ' * len(COLUMNS)}|")
    for entry, name in (pair.split(":") for pair in PAIRS):
        if not (file := out / f"{entry}-{name}" / "result.json").exists():
            continue
        result = json.loads(file.read_text())
        cells = [name, entry, f"{result['alc']:.4f}", f"{result['alc_paper']:.4f}"]
        if (curve := result["curve"])["times"]:
            cells += [f"{curve['times'][0]:.1f} s", f"{curve['nauc'][-1]:.4f}"]
            cells += [f"{curve['bac'][-1]:.4f}"]
        print(f"| {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("pairs", nargs="*", metavar="ENTRY:DATASET", default=PAIRS)
    parser.add_argument("--time", default="120")
    parser.add_argument("--data", type=Path, default=os.environ.get("UPCURVE_DATA"))
    arguments = parser.parse_intermixed_args()
    if arguments.data is None:
        parser.error("set UPCURVE_DATA or give --data")
    pairs = [pair.split(":") for pair in arguments.pairs]
    datasets = {n: converted(arguments.data, n, arguments.out / "datasets") for _, n in pairs}
    run_pairs(pairs, datasets, arguments.time, arguments.out)
    print_table(arguments.out)


if __name__ == "__main__":
    main()
