"""A run's predictions and their times, in the files that the challenge's kit writes."""

import json
import math
import os
import re
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import NamedTuple

import numpy as np

from upcurve.arena.scoring import Curve
from upcurve.arena.task import Task
from upcurve.data.autodl.layout import read_solution
from upcurve.errors import InputError
from upcurve.files import atomically

START, END, SCORES = "start.txt", "end.txt", "scores.txt"


class Timing(NamedTuple):
    budget: float
    #: Seconds on the clock, by the prediction's number.
    times: dict[int, float]


def write_start(folder: Path, name: str, budget: float, now: float) -> None:
    values = {"ingestion_pid": os.getpid(), "task_name": name, "time_budget": budget}
    _write_yaml(folder / START, values | {"start_time": now})


def write_prediction(folder: Path, name: str, number: int, at: float, values: np.ndarray) -> Path:
    with (folder / START).open("a") as start:
        start.write(f"{number}: {at:.4f}\n")
    with atomically(path := folder / f"{name}.predict_{number}") as draft:
        np.savetxt(draft, values, "%g")
    return path


def write_end(folder: Path, duration: float, succeeded: bool, now: float) -> None:
    values = {"ingestion_duration": duration, "ingestion_success": int(succeeded), "end_time": now}
    _write_yaml(folder / END, values)


def write_scores(folder: Path, curve: Curve) -> None:
    values = {"score": curve.alc, "Duration": curve.times[-1] if curve.times else 0}
    lists = {"timestamps": curve.times, "nauc_scores": curve.nauc}
    lists |= {"accuracy": curve.accuracy} if curve.accuracy else {}
    _write_yaml(folder / SCORES, values | lists)


def read_timing(folder: Path) -> Timing:
    path = folder / START
    lines = (line.partition(":") for line in path.read_text("utf-8-sig", "replace").splitlines())
    values = {key.strip(): value for key, _, value in lines}
    try:
        # As floats, two Unix times would differ by up to a quarter of a microsecond too much.
        start, budget = Decimal(values["start_time"]), float(values["time_budget"])
        times = {int(k): float(Decimal(v) - start) for k, v in values.items() if k.isdecimal()}
    except (KeyError, ValueError, InvalidOperation) as error:
        raise InputError(
            f"{str(path)!r} needs numbers for start_time, time_budget and each prediction."
        ) from error
    ordered = [0.0, *(times[number] for number in sorted(times))]
    if not 0 < budget < math.inf or not (np.diff(ordered) >= 0).all():
        raise InputError(f"In {str(path)!r}, the budget is not positive or the times go backwards.")
    return Timing(budget, times)


def find_predictions(folder: Path, name: str) -> dict[int, Path]:
    """By number, in order."""
    matches = [m for p in folder.iterdir() if (m := re.fullmatch(r"(.*)\.predict_(\d+)", p.name))]
    if other := next((match[1] for match in matches if match[1] != name), None):
        raise InputError(f"{str(folder)!r} holds predictions for {other!r}, and not for {name!r}.")
    return dict(sorted((int(match[2]), folder / match[0]) for match in matches))


def read_prediction(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    values = read_solution(path)
    if values.shape != shape:
        raise InputError(f"{str(path)!r} has the shape {values.shape}, and not {shape}.")
    return values


def score_folder(task: Task, folder: Path) -> Curve:
    """The curve of the predictions that came within the budget."""
    solution, (budget, times) = task.answers(), read_timing(folder)
    curve = Curve(budget)
    for number, path in find_predictions(folder, task.name).items():
        if number not in times:
            raise InputError(f"{str(folder / START)!r} gives no time for {path.name!r}.")
        if times[number] <= budget:
            curve.add(times[number], solution, read_prediction(path, solution.shape))
    return curve


def _write_yaml(path: Path, values: dict) -> None:
    with atomically(path) as draft:
        draft.write_text("".join(f"{key}: {json.dumps(value)}\n" for key, value in values.items()))
