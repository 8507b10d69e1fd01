import json
import os
import pty
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import COMMAND, csv_rows, events, fit, launch, people, run, sentences


def test_predict_writes_a_row_for_each_example(table_run, tmp_path):
    new = people(200, seed=1)
    new[new.columns[::-1]].assign(extra=1).to_csv(tmp_path / "new.csv", index=False)
    rows = csv_rows(run("predict", table_run, tmp_path / "new.csv").stdout)
    assert list(rows[0]) == ["prediction", "p_no", "p_yes"]
    assert all(float(row["p_no"]) + float(row["p_yes"]) == pytest.approx(1) for row in rows)
    accuracy = np.mean([row["prediction"] for row in rows] == new.label)
    assert accuracy > 0.8

    scores = json.loads(run("evaluate", table_run, tmp_path / "new.csv", "--json").stdout)
    assert (scores["accuracy"], scores["rows"]) == (pytest.approx(accuracy), 200)


def test_progress_goes_to_standard_error(table_file, tmp_path):
    result = run("fit", table_file, "--time", "3s", "--metric", "auc", cwd=tmp_path)
    assert "category (1): 'city'" in result.stderr and "Task: class" in result.stderr
    improvements = [e for e in events(tmp_path / "upcurve-run", "blended") if e["blend"]]
    assert result.stderr.count("(guessing 0.5000)") == len(improvements) > 0
    assert result.stdout.endswith("rows that chose the model.\nThe model is in upcurve-run\n")


def test_a_terminal_gets_a_live_display(table_file, tmp_path):
    screen, terminal = pty.openpty()
    command = [*COMMAND, "fit", table_file, "--time=3", f"--out={tmp_path / 'run'}"]
    shown = b""
    with subprocess.Popen(command, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(terminal)
        with pytest.raises(OSError):  # How a terminal reports that the program has gone.
            while True:
                shown += os.read(screen, 4096)
    assert process.returncode == 0
    assert all(
        text in shown.decode() for text in ("Time left", "Best so far", "guessing", "Working on")
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--label", "lable"], "The nearest: 'label'"),
        (["--time", "soon"], "not a length of time"),
        (["--kind", "age=colour"], "COLUMN=KIND"),
        (["--kind", "city=number"], "No value in column 'city' is a number"),
        (["--group", "nobody"], "no group column 'nobody'"),
        (["--gpus", "99"], "Asked for 99 GPUs"),
        (["--cpus", "0"], "Asked for 0 CPUs"),
    ],
)
def test_bad_input_exits_with_2_and_leaves_nothing(table_file, tmp_path, options, message):
    result = run("fit", table_file, *options, code=2, cwd=tmp_path)
    assert message in result.stderr and result.stderr.count("\n") == 1
    assert not any(tmp_path.iterdir())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.*") if "cache" not in path.parts}


def test_bad_input_never_harms_a_run(table_run, table_file, tmp_path):
    copy = shutil.copytree(table_run, tmp_path / "run")
    before = contents(copy)
    people(600, seed=5).to_csv(other := tmp_path / "other.csv", index=False)
    people(5).drop(columns="age").to_csv(partial := tmp_path / "partial.csv", index=False)
    for arguments, message in [
        (["fit", table_file, "--out", copy], "never overwrites"),
        (["resume", copy, "--data", other], "not the data that this run was trained on"),
        (["resume", copy, "--data", tmp_path / "gone.csv"], "--data"),
        (["predict", copy, partial], "lacks the columns 'age'"),
        (["predict", copy, other, "--out", other], "is the data"),
        (["predict", copy, other, "--out", copy / "manifest.json"], "part of the run"),
        (["predict", tmp_path, other], "not a run folder"),
    ]:
        assert message in run(*arguments, code=2).stderr
    assert contents(copy) == before


def test_no_model_exits_with_1(table_file, tmp_path):
    result = run("fit", table_file, "--time", "0.01", cwd=tmp_path, code=1)
    assert "too short" in result.stderr


def test_names_stay_text(tmp_path):
    names = ["=1+1", "-1", "+", "\x1b[2Jclear名"]
    frame = pd.DataFrame({'[a]{"b":,} 名': np.arange(80) % 4 + 0.5, "label": names * 20})
    frame.to_csv(data := tmp_path / "data.csv", index=False)
    assert "\x1b" not in run("fit", data, "--time=3", "--out", tmp_path / "run").stderr
    result = run("predict", tmp_path / "run", data, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert [row["prediction"] for row in csv_rows(result.stdout)][:4] == ["'=1+1", *names[1:]]
    assert "a spreadsheet would run" in result.stderr
    run("predict", tmp_path / "run", data, "--out", tmp_path / "exact.parquet")
    assert pd.read_parquet(tmp_path / "exact.parquet").prediction.tolist() == names * 20


def test_multi_label_comes_back_in_its_own_form(tmp_path):
    texts, topics = sentences(200)
    is_nice = np.array(["nice" in text for text in texts])
    joined = np.char.add(topics, np.where(is_nice, "|nice", ""))
    frame = pd.DataFrame(
        {"text": texts, "tags": joined, "nice": 1 * is_nice, "food": 1 * (topics == "food")}
    )
    frame[["text", "tags"]].to_csv(one := tmp_path / "one.csv", index=False)
    frame[["text", "nice", "food"]].to_csv(two := tmp_path / "two.csv", index=False)

    out = fit(one, tmp_path / "joined", "--label=tags", "--no-pretrained")
    assert (
        np.mean([row["prediction"] for row in csv_rows(run("predict", out, one).stdout)] == joined)
        > 0.9
    )
    out = fit(two, tmp_path / "columns", "--label=nice", "--label=food", "--no-pretrained")
    rows = csv_rows(run("predict", out, two).stdout)
    assert list(rows[0]) == ["prediction", "p_food", "p_nice", "nice", "food"]
    assert np.mean([int(row["nice"]) for row in rows] == frame.nice) > 0.9


def test_help_and_the_supervisor_import_nothing_heavy():
    code = "import sys, upcurve.cli.main, upcurve.cli.train; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "torch", "pyarrow"} & set(modules)


def test_the_demo_reads_digits():
    scores = dict(line.split() for line in run("demo").stdout.splitlines()[1:])
    assert float(scores["accuracy"]) > 0.95


def test_training_goes_on_when_nobody_reads_its_progress(table_file, tmp_path):
    with launch("fit", table_file, "--time=3", "--out", tmp_path / "run") as process:
        process.stderr.close()
        assert "The model is in" in process.stdout.read()
    assert process.returncode == 0
