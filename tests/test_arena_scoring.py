"""The worked examples were computed by the challenge's own code."""

import os
from pathlib import Path

import numpy as np
import pytest
from arena_helpers import SHAPE, signs

from upcurve.arena.predictions import find_predictions, read_prediction, score_folder
from upcurve.arena.ranking import dense_ranks, standings
from upcurve.arena.scoring import (
    Curve,
    alc,
    alc_paper,
    log_time,
    normalised_bac,
    seconds_at,
    trapezoids,
)
from upcurve.arena.task import Task
from upcurve.errors import InputError

SOLUTION = np.array([[1, 0, 0], [0, 1, 0], [1, 1, 0], [0, 0, 0], [1, 0, 0]])
PREDICTION = np.array([[9, 2, 1], [4, 5, 7], [4, 6, 2], [1, 5, 3], [7, 1, 4]]) / 10


def exactly(value):
    return pytest.approx(value, abs=1e-9)


def test_nauc_depends_only_on_order_and_drops_labels_with_one_outcome():
    curve = Curve(10)
    for prediction in (PREDICTION, 10 * PREDICTION - 3, 1 - PREDICTION, 0 * PREDICTION):
        curve.add(1, SOLUTION, prediction)
    assert curve.nauc == exactly([0.8333333333, 0.8333333333, -0.8333333333, 0])


def test_bac_is_thresholded_and_not_soft():
    assert normalised_bac(SOLUTION, PREDICTION) == exactly(0.7111111111)
    assert normalised_bac(SOLUTION[:, :2], PREDICTION[:, :2]) == exactly(0.6666666667)


def test_accuracy_is_soft_and_only_for_single_classes():
    curve = Curve(10)
    curve.add(1, SOLUTION, PREDICTION)
    curve.add(2, np.eye(2), np.array([[0.8, 0.2], [0.3, 0.3]]))
    assert curve.accuracy == exactly([0.65])


def test_the_time_axis():
    shares = [log_time(seconds, 1200) for seconds in (10, 60, 300, 600)]
    assert shares == exactly([0.0506321379, 0.2276702487, 0.5885190554, 0.7876096570])
    assert [seconds_at(share, 1200) for share in shares] == exactly([10, 60, 300, 600])


@pytest.mark.parametrize(
    ("times", "scores", "budget", "steps", "sloped"),
    [
        ([10, 60, 300], [0.2, 0.6, 0.8], 1200, 0.5811016619, 0.6576573785),
        ([10, 60, 300], [0.2, 0.6, 0.8], 7200, 0.6610362784, 0.7096363152),
        ([10, 60, 300], [0.2, 0.8, 0.6], 1200, 0.5709752343, 0.5930650007),
        ([60], [1.0], 1200, 0.7723297513, 0.8861648757),
        ([10, 60], [-0.5, 0.5], 1200, 0.2976458202, 0.3735068412),
        ([], [], 1200, 0, 0),
    ],
)
def test_alc_holds_the_latest_score_until_the_budget(times, scores, budget, steps, sloped):
    assert alc(times, scores, budget) == exactly(steps)
    corners = [(log_time(t, budget), score) for t, score in zip(times, scores, strict=True)]
    assert trapezoids([(0, 0), *corners]) == exactly(sloped)


def test_a_late_prediction_is_dropped():
    assert alc([60, 1500], [0.5, 0.9], 1200) == exactly(0.3861648757)


def test_the_papers_alc_is_trapezoids():
    times, scores = [10, 60, 300], [0.2, 0.6, 0.8]
    assert alc_paper(times, scores, 1200) == exactly(0.4299530249)
    assert alc_paper(times, scores, 7200) == exactly(0.5045736251)
    assert alc_paper([*times, 1199.5], [*scores, 0], 1200) == exactly(0.4299530249)
    assert alc_paper([], [], 1200) == alc_paper([0.1], [1], 0.5) == 0


def test_ranks_are_dense_and_a_tie_goes_to_the_earlier_entry():
    assert dense_ranks([0.9, 0.7, 0.7 + 1e-13, 0.5, None]) == [1, 2, 2, 3, 4]
    table = standings({"z": [0.1, 0.9], "a": [0.9, 0.1], "best": [0.95, 0.9], "none": [None, None]})
    assert table == [("best", 1, (1, 1)), ("z", 2, (3, 1)), ("a", 2, (2, 2)), ("none", 3.5, (4, 3))]
    assert standings({}) == []


def test_the_organisers_recorded_predictions():
    if not (samples := os.environ.get("UPCURVE_AUTODL_SAMPLES")):
        pytest.skip("UPCURVE_AUTODL_SAMPLES does not name the challenge's sample files")
    task, curve = Task(Path(samples, "original/miniciao")), Curve(10)
    for path in find_predictions(
        Path(samples, "original/miniciao-predictions"), task.name
    ).values():
        curve.add(1, task.answers(), read_prediction(path, task.shape))
    assert curve.nauc[:4] == exactly([-0.0246629902, -0.0458435458, -0.0335171569, 0.0647467320])
    assert curve.nauc[4:] == exactly([0.1018484477, 0.1854064542, 0.1822303922])


@pytest.fixture
def task(tmp_path):
    return Task(signs(tmp_path / "signs"))


def kit_folder(folder, times, files):
    folder.mkdir()
    lines = [
        "ingestion_pid: 1",
        "task_name: signs",
        "time_budget: 1200",
        "start_time: 1571000000.1",
    ]
    lines += [f"{number}: {1571000000 + seconds}.1" for number, seconds in enumerate(times)]
    (folder / "start.txt").write_text("\n".join(lines))
    for number, values in enumerate(files):
        np.savetxt(folder / f"signs.predict_{number}", values, "%g")
    return folder


def test_a_kits_folder_is_read_in_numeric_order_without_late_or_missing_files(tmp_path, task):
    right = task.answers() * 1.0
    files = [0 * right] * 10 + [right, 1 - right]
    curve = score_folder(task, kit_folder(tmp_path / "run", [*range(10), 60, 1500, 1600], files))
    assert curve.nauc == [0] * 10 + [1]
    assert curve.first_prediction == 0
    assert curve.alc == exactly(0.7723297513)


@pytest.mark.parametrize(
    ("times", "values", "message"),
    [
        ([1], np.full(SHAPE, np.nan), "not finite"),
        ([1], np.zeros((3, 2)), r"shape \(3, 2\)"),
        ([], np.zeros(SHAPE), "no time"),
        ([5, 1], np.zeros(SHAPE), "backwards"),
    ],
)
def test_what_cannot_be_scored_is_an_error(tmp_path, task, times, values, message):
    with pytest.raises(InputError, match=message):
        score_folder(task, kit_folder(tmp_path / "run", times, [values]))


def test_a_solution_with_no_usable_label_is_an_error(task):
    task.layout.solution.write_text("1 0\n" * SHAPE[0])
    with pytest.raises(InputError, match="no label has both"):
        Task(task.layout.data.parent).answers()
