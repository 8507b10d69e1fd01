import gzip
import math
import sys

import pytest
from ordering import Outcome, learn, regret
from racing import report
from racing.courses import Course
from racing.heats import PREDICTIONS, Heat, folder_of, run_heat
from racing.standings import Standings

COURSE = Course("pets", "text", withheld=("id",))
ROWS = "id,text,label\n" + "".join(f'{n},"a\n{n}",{"cat" if n % 2 else "dog"}\n' for n in range(10))


@pytest.fixture
def folder(tmp_path):
    for split in ("train", "test"):
        (tmp_path / f"pets_{split}.csv.gz").write_bytes(gzip.compress(ROWS.encode()))
    COURSE.lay_out(tmp_path, tmp_path / "raced" / "tables")
    return tmp_path / "raced"


def record(folder, tool, budget, stages, right):
    """A run with `right` of the ten answers right, and a class that the test rows lack."""
    labels = (folder / "tables" / "labels.csv").read_text().split()[1:]
    says_dog = [(label == "dog") == (row < right) for row, label in enumerate(labels)]
    lines = ["0.6,0.1,0.3" if is_dog else "0.3,0.1,0.6" for is_dog in says_dog]
    own = folder_of(folder, tool, budget)
    own.mkdir()
    (own / PREDICTIONS).write_text("\n".join(["p_dog,p_fox,p_cat", *lines]))
    (own / "journal.jsonl").write_text('{"at": 0.7, "blend": {"score": {"beats_guessing": true}}}')
    Heat(tool, budget, stages).keep(own)


def test_no_tool_sees_the_test_labels_or_a_withheld_column(folder):
    assert (folder / "tables" / "test.csv").read_text().splitlines()[0] == "text"
    assert (folder / "tables" / "train.csv").read_text().splitlines()[0] == "text,label"


def test_a_rival_is_charged_only_its_quickest_run_with_its_best_score(folder):
    record(folder, "FLAML", 15, [20], right=8)
    record(folder, "FLAML", 120, [125], right=8)
    record(folder, "AutoKeras", 120, [130], right=7)
    record(folder, "Expert", 120, [12], right=6)
    record(folder, "Upcurve", 2, [2, 1], right=7)
    record(folder, "Upcurve", 15, [15, 1], right=8)
    record(folder, "Upcurve", 120, [120.5, 1], right=9)
    standings = Standings(COURSE, folder)
    _, ratios, own, mean = report.tables([standings])
    assert ratios.splitlines()[-1].split(" | ")[1:] == [
        "**7.8×** (125.0 s / 16.0 s)",
        "**1.2×** (20.0 s / 16.0 s)",
        "**4.0×** (12.0 s / 3.0 s)",
        "0.25 |",
    ]
    assert "| 0.7 s | 0.8000 | 0.9000 |" in own and "| +0.5 s |" in own
    assert mean.endswith("0.25") and standings.is_won
    assert report.curves([standings]).startswith(b"\x89PNG")


def test_a_loss_is_reported_as_one(folder):
    record(folder, "FLAML", 15, [20], right=9)
    record(folder, "Upcurve", 120, [120, 1], right=8)
    standings = Standings(COURSE, folder)
    assert "| pets |  | never |" in list(report.tables([standings]))[1] and not standings.is_won


def test_a_run_that_fails_is_kept_without_a_score(folder):
    commands = [[sys.executable, "-c", "exit(3)"], [sys.executable, "-c", ""]]
    heat = run_heat("FLAML", 15, commands, folder_of(folder, "FLAML", 15))
    standings = Standings(COURSE, folder)
    assert (heat.failure, len(heat.stages)) == ("exit code 3", 1)
    assert standings.heats == [heat] and not standings.finishes


def test_the_learnt_order_puts_what_is_quick_and_good_first():
    run = {"first": Outcome(0, 0.5), "slow": Outcome(6, 0.5), "good": Outcome(1, 0)}
    assert learn([run]) == ["good", "slow"]
    assert regret([], run) == pytest.approx(0.5)
    assert regret(["good"], run) == pytest.approx(0.5 * math.log(2) / math.log(8))
