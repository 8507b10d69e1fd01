"""Real processes, killed, hung and starved."""

import json
import os
import resource
import shutil
import signal
import time

import numpy as np
import psutil
import pytest
from helpers import csv_rows, events, launch, people, run, until, write_images

import upcurve


def training(data, out, *options, seconds=120):
    process = launch("fit", data, "--out", out, "--time", seconds, *options)
    until((out / "manifest.json").exists)
    return process


def workers_of(process):
    return psutil.Process(process.pid).children()


def are_gone(workers):
    def is_gone(worker):
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(is_gone, workers))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_polite_signal_ends_with_a_model(table_file, tmp_path, number):
    with training(table_file, tmp_path / "run") as process:
        workers = workers_of(process)
        process.send_signal(number)
        assert "asked to stop" in process.communicate(timeout=30)[1]
    assert process.returncode == 0
    assert are_gone(workers)
    assert len(upcurve.load(tmp_path / "run").predict(table_file)) == 600


def test_a_run_predicts_and_resumes_after_sigkill_at_any_moment(table_file, tmp_path):
    out, random = tmp_path / "run", np.random.default_rng(0)
    process = training(table_file, out)
    for _ in range(6):
        time.sleep(random.random())
        workers = workers_of(process)
        process.kill()
        process.communicate()
        until(lambda workers=workers: are_gone(workers))
        assert upcurve.load(out).evaluate(table_file)["accuracy"] > 0.8
        with (out / "journal.jsonl").open("a") as journal:
            journal.write('{"event":"trial","num')
        trials = len(events(out, "trial"))
        process = launch("resume", out)
        until(lambda trials=trials: len(events(out, "trial")) > trials)
    process.terminate()
    process.communicate()
    assert process.returncode == 0


def test_a_run_can_be_read_but_not_resumed_while_it_trains(table_file, tmp_path):
    with training(table_file, tmp_path / "run", seconds=5) as process:
        assert "Another process" in run("resume", tmp_path / "run", code=2).stderr
        while process.poll() is None:
            assert len(upcurve.load(tmp_path / "run").predict(people(3))) == 3
    assert process.returncode == 0


def test_a_crash_costs_only_what_was_running(table_file, tmp_path):
    out = tmp_path / "run"
    with training(table_file, out) as process:

        def crash():
            for worker in workers_of(process):
                worker.send_signal(signal.SIGSEGV)
            time.sleep(1)
            return events(out, "failed")

        until(crash)
        trials = len(events(out, "trial"))
        until(lambda: len(events(out, "trial")) > trials + 2)
        process.terminate()
        assert "its worker died (Segmentation fault)" in process.communicate()[1]
    assert process.returncode == 0


def test_the_deadline_holds_when_every_worker_hangs(table_file, tmp_path):
    with training(table_file, tmp_path / "run", seconds=5) as process:
        workers = workers_of(process)
        for worker in workers:
            worker.suspend()
        process.communicate(timeout=20)  # Far sooner than a job is taken for hung.
    assert process.returncode == 0
    assert are_gone(workers)


def test_a_candidate_that_needs_too_much_memory_is_lost_alone(table_file, tmp_path):
    out = tmp_path / "run"
    with training(table_file, out, "--memory=256M", "--cpus=1") as process:
        [failure, *_] = until(lambda: events(out, "failed"))
        trials = len(events(out, "trial"))
        until(lambda: len(events(out, "trial")) > trials)
        process.terminate()
        process.communicate()
    assert "out of memory" in failure["cause"]
    assert process.returncode == 0


def test_a_run_that_cannot_write_keeps_its_model(table_run, table_file, tmp_path):
    out = shutil.copytree(table_run, tmp_path / "run")
    limit = 1 << 16
    with (out / "journal.jsonl").open("a") as journal:
        note = {"event": "noted", "text": "." * max(0, limit - 3000 - journal.tell())}
        print(json.dumps(note), file=journal)
    full = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))}
    assert "cannot write" in run("resume", out, "--time=60", **full).stderr
    assert upcurve.load(out).evaluate(table_file)["accuracy"] > 0.8
    run("resume", out, "--time=2")


def test_resume_finds_moved_data(table_run, table_file, tmp_path):
    out = shutil.copytree(table_run, tmp_path / "run")
    run("resume", out, "--time=3", "--data", shutil.copy(table_file, tmp_path / "moved.csv"))
    old, new = events(table_run, "trial"), events(out, "trial")
    assert new[: len(old)] == old and len(new) > len(old)


def test_a_newer_format_and_a_missing_member_are_named(table_run, tmp_path):
    out = shutil.copytree(table_run, tmp_path / "run")
    shutil.rmtree(out / "models")
    with pytest.raises(upcurve.InputError, match="is damaged"):
        upcurve.load(out)
    (out / "manifest.json").write_text('{"format": 99}')
    with pytest.raises(upcurve.InputError, match="has format 99"):
        upcurve.load(out)


def test_offline_it_says_so_once_and_goes_on(tmp_path):
    data = write_images(tmp_path / "photos", 60)
    empty = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path), "UPCURVE_CACHE": str(tmp_path)}
    result = run("fit", data, "--time=5", "--out", tmp_path / "run", env=os.environ | empty)
    assert result.stderr.count("Cannot download") == 1
    assert upcurve.load(tmp_path / "run").evaluate(data)["accuracy"] > 0.9


def test_a_moved_run_predicts_with_nothing_else(encoders, tmp_path):
    # No test word occurs in training, so only the encoder can get them right.
    animals = "dog cat horse rabbit sheep goat mouse tiger lion wolf fox bear deer cow pig zebra"
    foods = "bread soup rice cheese pasta cake salad pizza butter noodles yogurt sushi jam pie"
    rows = [f"{word},animal" for word in animals.split()] + [
        f"{word},food" for word in foods.split()
    ]
    (data := tmp_path / "words.csv").write_text("\n".join(["text,label", *rows]))
    (new := tmp_path / "new.csv").write_text("text\ngiraffe\nsandwich\nelephant\npancake\n")
    run("fit", data, "--time=6", "--out", tmp_path / "run")
    moved = (tmp_path / "run").rename(tmp_path / "moved")
    shutil.rmtree(moved / "cache")
    data.unlink()
    empty = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path), "UPCURVE_CACHE": str(tmp_path)}
    rows = csv_rows(run("predict", moved, new, env=os.environ | empty).stdout)
    assert [row["prediction"] for row in rows] == ["animal", "food"] * 2
    assert {path.suffix for path in moved.rglob("*.*")} <= {
        ".json",
        ".jsonl",
        ".safetensors",
        ".onnx",
    }
