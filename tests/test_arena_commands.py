import json
import shutil
import signal

import pytest
from arena_helpers import signs, submission
from helpers import csv_rows, launch, people, run, until

from upcurve.arena.repository import Repository, Terms, read_card
from upcurve.arena.results import find_results
from upcurve.arena.task import Task
from upcurve.errors import InputError


def test_a_run_without_bubblewrap_says_so_and_is_scored_again_alike(tmp_path, monkeypatch):
    dataset, out = signs(tmp_path / "signs"), tmp_path / "out"
    entry = shutil.make_archive(tmp_path / "zipped", "zip", submission(tmp_path / "entry"))
    monkeypatch.setenv("PATH", "")
    ran = run("arena", "run", entry, dataset, "--time", "30s", "--out", out, "--json")
    assert "without a sandbox, because bubblewrap is not installed" in ran.stderr
    result = json.loads(ran.stdout)
    scores = json.loads(run("arena", "score", dataset, out, "--json").stdout)
    assert (result["status"], result["sandboxed"], scores["nauc"]) == ("finished", False, [1])
    assert (scores["alc"], scores["alc_paper"]) == (result["alc"], result["alc_paper"])
    assert (out / "learning-curve-signs.png").read_bytes().startswith(b"\x89PNG")
    assert "never overwrites" in run("arena", "run", entry, dataset, "--out", out, code=2).stderr


def test_ctrl_c_keeps_the_predictions(tmp_path):
    dataset, out = signs(tmp_path / "signs"), tmp_path / "out"
    entry = submission(tmp_path / "entry", "time.sleep(20)")
    with launch("arena", "run", entry, dataset, "--out", out) as arena:
        until((out / "signs.predict_0").exists)
        arena.send_signal(signal.SIGINT)
        assert "Status: stopped" in arena.communicate()[0]
    assert arena.returncode == 0
    assert find_results([out])[0].curve.nauc == [1]


def test_compare_rank_and_export(tmp_path):
    datasets, out = [signs(tmp_path / "a"), signs(tmp_path / "b", seed=1)], tmp_path / "out"
    entries = [submission(tmp_path / "=broken", setup="1 / 0"), submission(tmp_path / "good")]
    compared = run("arena", "compare", *entries, "--on", *datasets, "--out", out, "--json")
    table = json.loads(compared.stdout)
    assert [(row["submission"], row["ranks"]) for row in table] == [
        ("good", {"a": 1, "b": 1}),
        ("=broken", {"a": 2, "b": 2}),
    ]
    assert (out / "learning-curves-a.png").exists()
    ranked = run("arena", "rank", out / "good/a", out / "=broken").stdout.splitlines()
    assert ranked[1].split() == ["=broken", "1.50", "0.0000", "(2)", "0.0000", "(1)"]
    assert ranked[2].endswith("none (2)")

    rows = csv_rows(run("arena", "export", out).stdout)
    columns = ("dataset", "modality", "train_examples", "solution", "status", "nauc")
    assert sorted(tuple(row[column] for column in columns) for row in rows)[:2] == [
        ("a", "tabular", "30", "'=broken", "crashed", ""),
        ("a", "tabular", "30", "good", "finished", "1.0"),
    ]

    path = out / "good/a/result.json"
    path.write_text(path.read_text().replace('"format": 1', '"format": 2'))
    with pytest.raises(InputError, match="Upgrade"):
        find_results([out])


def test_a_table_is_converted_added_listed_and_fetched(tmp_path):
    people(100).to_csv(tmp_path / "people.csv", index=False)
    folder, place = tmp_path / "people", ["--repository", tmp_path / "repository"]
    converted = run("arena", "datasets", "convert", tmp_path / "people.csv", folder)
    assert "80 training and 20 test examples" in converted.stdout
    (folder / "notes.txt").write_text("private")
    run("arena", "datasets", "add", folder, "--licence", "CC0", "--credit", "Åsa", *place)
    listed = run("arena", "datasets", "list", *place).stdout.splitlines()[1].split()
    assert listed[:4] + listed[-2:] == ["people", "tabular", "80", "20", "CC0", "Åsa"]
    got = run("arena", "datasets", "get", "people", "--out", tmp_path / "copy", *place)
    assert "Credit: Åsa" in got.stdout
    assert Task(tmp_path / "copy").fingerprint() == Task(folder).fingerprint()
    assert not (tmp_path / "copy/notes.txt").exists()


def test_a_repository_refuses_what_is_unlicensed_misnamed_repeated_or_damaged(tmp_path):
    repository, dataset = Repository(tmp_path / "repository"), signs(tmp_path / "signs")
    repository.add(dataset, Terms("", "CC0", "Us"))
    repository.add(repository.archive("signs"), Terms("again"))
    assert read_card(repository.archive("again")).credit == "Us"
    [records] = Task(dataset).train.files
    records.write_bytes(records.read_bytes()[:-9])
    for terms, message in [
        (Terms("new", "CC0"), "its credit"),
        (Terms("../new", "CC0", "Us"), "cannot name"),
        (Terms("Signs", "CC0", "Us"), "already"),
        (Terms("new", "CC0", "Us"), records.name),
    ]:
        with pytest.raises(InputError, match=message):
            repository.add(dataset, terms)
    assert repository.names() == ["again", "signs"]
    assert records.name in run("arena", "datasets", "validate", dataset, code=2).stderr
