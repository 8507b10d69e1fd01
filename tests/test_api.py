import logging
import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import events, first_model, people, sentences, until

import upcurve


@pytest.fixture(scope="module")
def model(table_run):
    return upcurve.load(table_run)


def test_a_row_scores_the_same_alone_shuffled_or_in_a_batch(model):
    new = people(40, seed=1)
    batch = model.predict_proba(new)
    np.testing.assert_allclose(model.predict_proba(new[::-1])[::-1], batch, atol=1e-5)
    np.testing.assert_allclose(model.predict_proba(new[7:8]), batch[7:8], atol=1e-5)


def test_new_data_is_read_by_the_stored_schema(model):
    new = people(20, seed=1).drop(columns="label")
    expected = model.predict_proba(new)
    typed = new.assign(age=new.age.astype(float), joined=pd.to_datetime(new.joined))
    for form in (
        typed,
        new.astype(str),
        pl.from_pandas(new),
        new.to_numpy(),
        new.to_numpy().tolist(),
    ):
        np.testing.assert_allclose(model.predict_proba(form), expected, atol=1e-6)
    odd = [dict.fromkeys(new.columns), {"age": 1e300, "income": "?", "city": "Oslo", "joined": ""}]
    for rows in (odd, odd[:1]):
        assert model.predict_proba(rows).sum(axis=1) == pytest.approx(1)


def test_probabilities_are_calibrated(model):
    new = people(5000, seed=2)
    p, is_yes = model.predict_proba(new)[:, 1], new.label == "yes"
    for low in (0, 0.25, 0.5, 0.75):
        band = (low <= p) & (p < low + 0.25)
        assert is_yes[band].mean() == pytest.approx(p[band].mean(), abs=0.1)


def test_fit_keeps_label_types_and_a_class_with_one_example(tmp_path):
    x = np.random.default_rng(0).normal(size=(200, 3))
    y = np.where(x[:, 0] > 0, 100, 3).astype(np.int16)
    y[0] = 7
    classifier = upcurve.Classifier(time="3s", out=tmp_path / "run").fit(x, y)
    assert classifier.classes_.tolist() == [3, 7, 100]
    assert classifier.predict_proba(x).shape == (200, 3)
    assert classifier.score(x, y) > 0.9
    assert upcurve.load(tmp_path / "run").predict(x).dtype == np.int16

    trials = len(events(tmp_path / "run", "trial"))
    assert upcurve.resume(tmp_path / "run", time=3).wait()
    assert len(events(tmp_path / "run", "trial")) > trials


@pytest.mark.parametrize("metric", ["rmse", "mae"])
def test_regression(metric):
    random = np.random.default_rng(0)
    x = random.normal(size=(900, 3))
    y = 1e6 + 100 * (np.abs(x[:, 0]) + x[:, 1] + 0.1 * random.normal(size=900))
    regressor = upcurve.Regressor(time=4, metric=metric).fit(x[:700], y[:700])
    assert regressor.score(x[700:], y[700:]) > 0.95
    assert regressor.model_.validation.value == pytest.approx(
        regressor.evaluate(x[700:], y[700:])[metric], rel=0.4
    )


def test_sets_of_labels_come_back_as_sets():
    texts, topics = sentences(300)
    sets = [
        {topic, "nice"} if "nice" in text else {topic}
        for text, topic in zip(texts, topics.tolist(), strict=True)
    ]
    model = first_model(texts, sets)
    assert model.classes_.tolist() == ["animal", "food", "nice"]
    assert model.predict(["we saw a nice dog", "we saw the soup"]).tolist() == [
        {"animal", "nice"},
        {"food"},
    ]


def test_a_table_learns_from_its_text_column_too():
    texts, topics = sentences(600)
    frame = people(600).assign(note=texts)
    y = (frame.age > 50).astype(int) + (topics == "food")
    x = frame.drop(columns="label")
    classifier = upcurve.Classifier(time=4, pretrained=False).fit(x[:450], y[:450])
    assert classifier.score(x[450:], y[450:]) > 0.9


def test_odd_column_names_work():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 3)), columns=[1, "a", "a"])
    y = frame.iloc[:, 2] > 0
    assert (first_model(frame, y).predict(frame) == y).mean() > 0.9


@pytest.mark.parametrize("rows", [4, 9])
def test_tiny_data_trains_every_candidate(tmp_path, rows):
    frame = people(rows).assign(label=np.arange(rows) % 2)
    upcurve.Classifier(time=4, out=tmp_path / "run").fit(frame)
    assert len(events(tmp_path / "run", "trial")) > 5
    assert events(tmp_path / "run", "failed") == []


def test_start_gives_a_model_while_it_trains():
    started = upcurve.Classifier(time="5m").start(people(300))
    assert started.model().classes_.tolist() == ["no", "yes"]
    assert not started.wait(0.1)
    started.stop()
    assert started.done and started.wait()


def test_a_watch_follows_the_latest_model():
    new = people(30, seed=1)
    started = upcurve.Classifier(time="5m", cpus=1).start(people(2000))
    watch = started.watch(new)
    assert started.wait_for_update()
    while started.wait_for_update(1):
        watch.predict_proba()
    started.stop()
    np.testing.assert_allclose(
        watch.predict_proba(), upcurve.load(started.folder).predict_proba(new), atol=1e-6
    )
    assert set(watch.predict()) == set(watch.classes_)
    assert not started.wait_for_update()


def test_ctrl_c_saves_and_is_raised_again(tmp_path):
    def interrupt():
        until((tmp_path / "run" / "manifest.json").exists)
        os.kill(os.getpid(), signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts without it.
    classifier = upcurve.Classifier(time="5m", out=tmp_path / "run")
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        classifier.fit(people(300))
    assert len(classifier.predict(people(5))) == 5


def test_noise_is_called_noise(caplog):
    random = np.random.default_rng(0)
    x = random.normal(size=(400, 5))
    classifier = upcurve.Classifier(time=5).fit(x[:200], random.integers(0, 2, 200))
    assert "Nothing beat guessing" in caplog.text
    assert np.abs(classifier.predict_proba(x[200:]) - 0.5).mean() < 0.1


def test_it_stops_early_when_the_problem_is_solved(caplog):
    caplog.set_level(logging.INFO, "upcurve")
    y = np.arange(1000) % 2
    upcurve.Classifier(time=100).fit(
        np.random.default_rng(0).normal(size=(1000, 2)) + 50 * y[:, None], y
    )
    assert "more time will not help" in caplog.text


def test_bad_input_raises_a_value_error():
    with pytest.raises(ValueError, match="Every row has the class 1"):
        upcurve.Classifier().fit(np.eye(5), [1] * 5)
    with pytest.raises(ValueError, match="colour"):
        upcurve.Classifier(kinds={"a": "colour"}).fit(np.eye(5), range(5))
    with pytest.raises(upcurve.NoModelError):
        upcurve.Classifier().predict(np.eye(5))


def test_a_script_needs_no_main_guard_and_never_imports_pytorch(tmp_path):
    (tmp_path / "script.py").write_text(
        "import sys, upcurve\n"
        "run = upcurve.Classifier().start([[n] for n in range(40)], [n > 20 for n in range(40)])\n"
        "print(run.model().predict([[2], [39]]).tolist(), 'torch' in sys.modules)\n"
    )
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    output = subprocess.check_output(
        [sys.executable, tmp_path / "script.py"], env=environment, text=True
    )
    assert output == "[False, True] False\n"
    assert [path.name for path in tmp_path.iterdir()] == ["script.py"]


def test_a_category_with_hundreds_of_values_is_learnt():
    codes = np.arange(3000) % 300
    frame = pd.DataFrame({"shop": [f"s{code}" for code in codes], "noise": np.sin(range(3000))})
    assert first_model(frame, codes % 7).evaluate(frame, codes % 7)["accuracy"] > 0.95
