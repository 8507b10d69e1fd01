"""Kill runs at random moments, and fill their disk. Each must still load, predict and resume.

python benchmarks/kills.py --kills 200
bwrap --dev-bind / / --size 60000000 --tmpfs /mnt python benchmarks/kills.py --small-disk /mnt
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from random import Random

import numpy as np
import psutil
from sklearn.datasets import load_digits

import upcurve

UPCURVE = [sys.executable, "-m", "upcurve"]
KILLS_A_RUN = 10


def write_datasets(folder: Path) -> list[Path]:
    """The same digits as a table, texts, pictures and series."""
    digits = load_digits()
    pixels, labels = digits.data[:900].astype(int), digits.target[:900]
    header = ",".join([*map("p{}".format, range(64)), "label"])
    np.savetxt(folder / "table.csv", np.c_[pixels, labels], "%d", ",", header=header, comments="")
    texts = (" ".join(f"p{at}" for at in np.flatnonzero(row > 8)) for row in pixels)
    lines = ["text,label", *(f"{text},d{label}" for text, label in zip(texts, labels, strict=True))]
    (folder / "texts.csv").write_text("\n".join(lines))
    np.savez(folder / "pictures.npz", x=15 * pixels.reshape(-1, 8, 8).astype(np.uint8), y=labels)
    np.savez(folder / "series.npz", x=pixels.reshape(-1, 16, 4).astype(float), y=labels)
    return sorted(folder.iterdir())


def start(*arguments: object) -> psutil.Popen:
    command = [*UPCURVE, *map(str, arguments), "--time=60"]
    return psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def wait_for(event: str, process: psutil.Popen, run: Path) -> None:
    def recorded() -> int:
        return (run / "journal.jsonl").read_text().count(f'"event":"{event}"')

    before = recorded()
    while recorded() == before:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)


def first_model(data: Path, run: Path) -> psutil.Popen:
    process = start("fit", data, "--out", run, "--cpus=1", "--no-pretrained")
    while not (run / "manifest.json").exists():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.002)
    return process


def kill(process: psutil.Popen, with_workers: bool) -> None:
    assert process.poll() is None, process.stderr.read()
    for victim in [process, *(process.children() if with_workers else [])]:
        with suppress(psutil.NoSuchProcess):
            victim.kill()
    process.communicate()


def check(run: Path, data: Path) -> None:
    assert upcurve.load(run).evaluate(data)["accuracy"] > 0.6


def kill_a_run(data: Path, run: Path, chance: Random) -> None:
    process = first_model(data, run)
    for _ in range(KILLS_A_RUN):
        time.sleep(chance.expovariate(1 / 0.6))
        kill(process, with_workers=chance.random() < 0.5)
        check(run, data)
        process = start("resume", run)
        if chance.random() < 0.8:  # The others are killed while they resume.
            wait_for("read", process, run)
    wait_for("trial", process, run)
    process.terminate()
    assert process.wait() == 0


def fill_the_disk(data: Path, run: Path, chance: Random) -> None:
    process, filler = first_model(data, run), run.with_name("filler")
    time.sleep(chance.random())
    with filler.open("wb", buffering=0) as file:
        deadline = time.monotonic() + 2
        while time.monotonic() < deadline:  # Whatever the run frees is taken too.
            with suppress(OSError):
                file.write(bytes(1 << 16))
    process.terminate()
    errors = process.communicate()[1]
    assert process.returncode == 0 and "Traceback" not in errors, errors
    check(run, data)
    filler.unlink()
    wait_for("trial", process := start("resume", run), run)
    kill(process, with_workers=True)
    shutil.rmtree(run)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--kills", type=int, default=0)
    parser.add_argument("--small-disk", type=Path, help="an empty file system that may be filled")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        datasets, runs = write_datasets(Path(scratch)), arguments.kills // KILLS_A_RUN

        def trial(number: int) -> None:
            kill_a_run(datasets[number % len(datasets)], Path(scratch, str(number)), Random(number))

        with ThreadPoolExecutor(2) as pool:
            list(pool.map(trial, range(runs)))
        print(f"{runs} runs loaded and resumed after each of {runs * KILLS_A_RUN} kills.")
        if arguments.small_disk:
            for number, data in enumerate(2 * datasets):
                fill_the_disk(data, arguments.small_disk / "run", Random(number))
            print(f"{2 * len(datasets)} runs loaded on a full disk, and resumed once it had room.")


if __name__ == "__main__":
    main()
