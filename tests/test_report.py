import dataclasses
import html
import pickle
import re
import shutil
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest
from chromium import browser_page
from first_fit import Classifier, Regressor
from helpers import chirps, first_model, moving_squares, people, run, sentences, write_images
from IPython.core.formatters import DisplayFormatter
from msgspec.structs import replace

import upcurve
from upcurve.data.prepare import prepare
from upcurve.data.schema import Reading, Target
from upcurve.data.sources import open_data
from upcurve.engine.events import Blended, Ended, Started, Trial
from upcurve.learners.graph import Graph
from upcurve.learners.specs import ConvNet
from upcurve.model.candidate import Candidate
from upcurve.report import figures
from upcurve.report.held_out import HeldOut, held_out
from upcurve.report.page import make_report
from upcurve.report.previews import preview
from upcurve.report.story import Story
from upcurve.views.specs import Pixels

SCRIPT = "<script>document.title='run'</script>"


def section(page, name):
    found = re.search(f'<section id="{name}".*?</section>', page, re.DOTALL)
    return found and " ".join(html.unescape(re.sub("<[^>]*>", " ", found[0])).split())


def held(truth, expected, group=1):
    """Held-out rows of two classes, in groups of one size."""
    target = Target("class", "accuracy", ("label",), ("a", "b"), priors=(0.5, 0.5))
    dataset = SimpleNamespace(
        schema=SimpleNamespace(target=target),
        y=np.eye(2)[truth],
        boundaries=np.arange(0, len(truth) + 1, group),
    )
    probabilities = np.c_[1 - np.array(expected), expected]
    return HeldOut(dataset, None, (0.5, 0.5), np.arange(len(truth)), probabilities)


@pytest.fixture(scope="module")
def model(table_run):
    return upcurve.load(table_run)


@pytest.fixture(scope="module")
def mislabelled():
    """An estimator whose run folder is gone. Its first text has the wrong label."""
    texts, topics = sentences(250)
    texts[0], topics[0] = f"a dog a cat a horse a goat {SCRIPT}", "food"
    frame = people(250).drop(columns="label").assign(**{SCRIPT: texts, "id": range(250)})
    return Classifier(cpus=1).fit(frame, [f"{topic} {SCRIPT}" for topic in topics])


def test_its_figures_are_on_the_rows_that_chose_the_model(model):
    blend = model.parts.manifest.blend
    rows = held_out(model.record, Story(model.record.events(blend)).history, blend)
    accuracy = figures.metrics(rows)[0]
    assert len(rows.rows) == model.validation.rows
    assert accuracy[1:] == pytest.approx((model.validation.value, model.validation.guessing))


def test_figures_of_a_small_case():
    rows = held([0, 0, 0, 1], [0.05, 0.05, 0.95, 0.95])
    assert figures.by_class(rows) == [("b", 1, 0.5, 1, 2 / 3), ("a", 3, 1, 2 / 3, 0.8)]
    assert figures.confusions(rows)[0, 1] == ("a", "b", 1, 1 / 3)
    assert figures.calibration(rows) == [(0.05, 0, 2), (0.95, 0.5, 2)]


def test_the_interval_counts_groups_and_is_not_empty_at_a_perfect_score():
    truth = np.repeat([0] * 80 + [1] * 20, 4)
    # Wilson's intervals for 320 of 400, 80 of 100, and 20 of 20.
    assert figures.interval(held(truth, [0] * 400), 0.8) == pytest.approx((0.758, 0.836), abs=0.01)
    assert figures.interval(held(truth, [0] * 400, 4), 0.8) == pytest.approx(
        (0.711, 0.867), abs=0.01
    )
    assert figures.interval(held([0] * 20, [0] * 20), 1) == pytest.approx((0.839, 1), abs=0.001)


def test_a_tables_report(table_run, table_file, tmp_path):
    folder = shutil.copytree(table_run, tmp_path / "run")
    run("report", folder, "--data", shutil.copy(table_file, tmp_path / "moved.csv"))
    page = (tmp_path / "run.html").read_text()
    assert re.match(r"Which columns matter age \S+ city", section(page, "columns"))
    assert "95% interval" in section(page, "score") and "in the blend" in section(page, "tried")
    for name in ("curve", "confusion", "classes", "calibration", "mistakes"):
        assert re.search("held.out", section(page, name))


def test_in_a_notebook_it_finds_a_wrong_label_and_text_stays_text(mislabelled):
    shown, _ = DisplayFormatter().format(mislabelled)
    requests = []
    with browser_page() as page:
        page.on("request", lambda request: requests.append(request.url))
        page.set_content(shown["text/html"])
        report = page.frame_locator("iframe")
        suspect = report.locator("#suspects figure, #mistakes figure").first.inner_text()
        assert report.locator("script").count() == 0
        assert "or on request: id." in report.locator("#skipped").inner_text()
    assert f"a goat {SCRIPT}" in suspect and f"food {SCRIPT}" in suspect
    assert suspect.endswith("row 1") and requests == []
    assert list(DisplayFormatter().format(upcurve.Classifier())[0]) == ["text/plain"]


def test_a_pickle_takes_no_example_along(mislabelled):
    mislabelled.report()
    content = pickle.dumps(mislabelled)
    report = pickle.loads(content).report()
    assert b"a goat" not in content and "no record" in report.gap
    assert section(report.html, "blend") and not section(report.html, "mistakes")


def test_a_wrong_picture_is_shown_until_the_data_changes(tmp_path):
    data = write_images(tmp_path / "photos", 200)
    (data / "across" / "000.png").rename(data / "down" / "000.png")
    first_model(data, out=tmp_path / "run", cpus=1)
    page = upcurve.load(tmp_path / "run").report().html
    assert "label down model across" in section(page, "suspects")
    assert re.search(r'<img src="data:image/jpeg;base64,[^"]+" alt="down/000.png">', page)

    (data / "down" / "000.png").unlink()
    report = upcurve.load(tmp_path / "run").report()
    assert "not the same" in report.gap
    assert section(report.html, "curve") and not section(report.html, "confusion")


def test_a_regression_report_finds_a_slipped_decimal_point():
    x = np.random.default_rng(0).normal(size=(200, 2))
    y = 50 + 5 * x[:, 0] + np.random.default_rng(1).normal(size=200)
    y[6] /= 10
    page = Regressor(cpus=1).fit(x, y).report().html
    assert "row 7 1 of the 200" in section(page, "suspects")
    assert section(page, "calibration") and not section(page, "classes")


def test_previews_of_sound_and_video(tmp_path):
    sound, clip = (
        preview(prepare(open_data(x, "train", y), Reading()).dataset, 0, ["0"], tmp_path)
        for x, y in (chirps(6), moving_squares(6))
    )
    [(lows, highs)] = sound.traces
    assert highs[60] - lows[60] > 0.9 and highs[0] - lows[0] < 0.1
    assert clip.pictures[0].startswith("data:image/jpeg")


def test_the_curve_runs_on_over_a_resume(model):
    events = model.record.events(model.parts.manifest.blend)
    last = next(e for e in reversed(events) if isinstance(e, Blended) and e.blend)
    again = [Started(events[0].settings), replace(last, at=1, dropped=()), Ended(None, 2)]
    first, both = Story(events), Story([*events, *again])
    assert (both.curve[-1].seconds, both.seconds) == (first.seconds + 1, first.seconds + 2)


def test_the_search_tree_shows_the_best_networks_line(model):
    events = model.record.events(model.parts.manifest.blend)
    some = next(event for event in events if isinstance(event, Trial))

    def trial(number, parent, width, loss, *moves):
        candidate = Candidate((Pixels("0", 32),), ConvNet(Graph.of_stages(width)))
        return replace(
            some, number=number, parent=parent, candidate=candidate, loss=loss, moves=moves
        )

    search = [
        trial(900, None, 8, 0.9),
        trial(901, 900, 12, 0.8, "widen a little"),
        trial(902, 900, 16, 0.7, "widen a lot"),
        trial(903, 902, 16, 0.6),
        trial(904, None, 64, 0.1),
    ]
    journal = model.record.journal + msgspec.json.Encoder().encode_lines(search)
    page = make_report(model, dataclasses.replace(model.record, journal=journal)).html
    tree, line = section(page, "tree").split("The best network's line")
    assert re.findall(r"#(\d+)", tree) == ["900", "901", "902", "903"]
    assert re.findall(r"#(\d+) .*? px (\D+) ", line) == [
        ("900", "the start"),
        ("902", "widen a lot"),
        ("903", "trained further"),
    ]


def test_a_report_replaces_only_a_report(model, tmp_path):
    for _ in range(2):
        model.report().save(tmp_path / "report.html")
    (tmp_path / "mine.html").write_text("<!doctype html>\n<p>Mine")
    with pytest.raises(upcurve.InputError, match="is no report"):
        model.report().save(tmp_path / "mine.html")
