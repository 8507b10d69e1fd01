"""One timed run of one tool, and the folder that keeps it."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

import msgspec

PREDICTIONS = "predictions.csv"
_RESULT = "heat.json"


class Heat(msgspec.Struct, frozen=True):
    tool: str
    budget: float
    #: Wall time of each of its processes. Upcurve has two, `fit` and `predict`.
    stages: list[float]
    #: Why it has no predictions.
    failure: str | None = None

    @property
    def seconds(self) -> float:
        return sum(self.stages)

    def keep(self, folder: Path) -> None:
        (folder / _RESULT).write_bytes(msgspec.json.encode(self))


def folder_of(course: Path, tool: str, budget: float) -> Path:
    return course / f"{tool.lower()}-{budget:g}"


def kept_heats(course: Path) -> list[Heat]:
    files = course.glob(f"*/{_RESULT}")
    heats = [msgspec.json.decode(file.read_bytes(), type=Heat) for file in files]
    return sorted(heats, key=lambda heat: heat.seconds)


def run_heat(tool: str, budget: float, commands: list[list[str]], folder: Path) -> Heat:
    """Keeps the log, the predictions, and Upcurve's journal. Models are thrown away."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    stages, failure = [], None
    with tempfile.TemporaryDirectory() as scratch, (folder / "log.txt").open("w") as log:
        for command in commands:
            start = time.monotonic()
            failure = _finish(command, scratch, log, patience=3 * budget + 180)
            stages.append(time.monotonic() - start)
            if failure:
                break
        for journal in Path(scratch).glob("run/journal.jsonl"):
            shutil.copy(journal, folder)
    heat = Heat(tool, budget, stages, failure)
    heat.keep(folder)
    return heat


def _finish(command: list[str], cwd: str, log: IO[str], patience: float) -> str | None:
    """None if all went well. Nothing that it started is left to slow the next one."""
    process = subprocess.Popen(command, cwd=cwd, stdout=log, stderr=log, start_new_session=True)
    try:
        code = process.wait(patience)
        return f"exit code {code}" if code else None
    except subprocess.TimeoutExpired:
        return f"stopped after {patience:g} s"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
