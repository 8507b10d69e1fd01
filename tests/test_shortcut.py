import msgspec
import numpy as np
import pytest
from helpers import prepared, ramps

import upcurve
from upcurve.allowance import Cores
from upcurve.api.watch import Watch
from upcurve.context import Context
from upcurve.data.objectives import objective_of
from upcurve.engine.blend import Blender
from upcurve.engine.events import Trial
from upcurve.engine.tasks import ChooseBlend
from upcurve.learners.specs import Ridge
from upcurve.model.candidate import Candidate
from upcurve.model.combining import combine, sure_rows
from upcurve.model.manifest import FORMAT, Blend, Manifest, Score, Shortcut
from upcurve.model.member import Fit, Member
from upcurve.model.model import Model
from upcurve.model.parts import Parts
from upcurve.report.page import make_report
from upcurve.views.sequences import ConvolutionView
from upcurve.views.specs import Convolutions, Frames, Intervals, Series, Table, Thumbnail

ROWS, QUICK, SLOW, TABLE = 4000, 1, 2, Table()


def chosen(quick_strength, slow_cost=0.02, columns=1, view=TABLE):
    """A blend of two calibrated members, their scores, and the dataset."""
    random = np.random.default_rng(0)
    dataset = prepared(random.normal(size=(ROWS, columns)), random.integers(0, 2, ROWS)).dataset
    scores, trials = {}, []
    for number, strength, cost in ((QUICK, quick_strength, 0), (SLOW, 1.5, slow_cost)):
        evidence = strength * (2 * dataset.y[:, 1] - 1) + random.normal(size=ROWS)
        scores[number] = np.c_[-evidence, evidence].astype(np.float32) * strength
        candidate = Candidate((view,), Ridge(number))
        facts = (number, candidate, None, ROWS, ROWS, False, 1, 0, 1, 1, cost)
        trials.append(Trial(*facts, view_costs=(0,)))
    task = ChooseBlend("", tuple(trials), None, 2, frozenset())
    blend = Blender(dataset, task, scores).choose().blend
    assert set(blend.weights) == {QUICK, SLOW}
    return blend, scores, dataset


def test_a_quick_member_answers_many_rows_at_little_loss():
    blend, scores, dataset = chosen(2)
    objective, whole = (
        objective_of(dataset.schema.target),
        msgspec.structs.replace(blend, shortcut=None),
    )
    assert blend.shortcut.trial == QUICK
    assert 0.4 < sure_rows(blend.shortcut, objective, scores[QUICK]).mean() < 0.9
    short, full = (combine(each, objective, scores) for each in (blend, whole))
    assert (
        objective.losses(short, dataset.y).mean() < 1.05 * objective.losses(full, dataset.y).mean()
    )
    assert blend.score.value == pytest.approx(np.mean(short.argmax(1) == dataset.y.argmax(1)))


@pytest.mark.parametrize(
    "case", [{"quick_strength": 0.6}, {"slow_cost": 0}, {"columns": 2}], ids=str
)
def test_no_shortcut_through_a_weak_member_a_quick_blend_or_several_columns(case):
    assert chosen(**{"quick_strength": 2} | case)[0].shortcut is None


@pytest.mark.parametrize(("frames", "is_taken"), [(1, False), (2, True)])
def test_no_shortcut_through_a_first_frame_which_hides_a_cut_file(frames, is_taken):
    blend, *_ = chosen(2, view=Thumbnail(Frames("0", frames, 8)))
    assert (blend.shortcut is not None) == is_taken


@pytest.fixture(scope="module")
def series():
    return ramps(20)


@pytest.fixture(scope="module")
def parts(series):
    """Its quick member is sure of half of the rows."""
    dataset, grid = prepared(*series).dataset, Series("0", 24, 3)
    members, scores = {}, {}
    for trial, spec in ((QUICK, Intervals(grid)), (SLOW, Convolutions(grid, kernels=64))):
        view = spec.open(Context(None, Cores(1)))
        state, x = view.fit(view.extract(dataset.table).values)
        weights = np.random.default_rng(trial).normal(size=(x.shape[1], 2))
        fit = Fit([state], {"weights": weights, "bias": np.zeros(2)})
        members[trial] = Member(Candidate((spec,), Ridge()), [fit], np.ones(2), np.zeros(2))
        scores[trial] = x @ weights
    doubt = float(np.median(objective_of(dataset.schema.target).doubts(scores[QUICK])))
    score = Score("accuracy", 0.5, 0.5, 20, False)
    blend = Blend({QUICK: 1, SLOW: 1}, (0.0, 0.0), (1.0, 1.0), score, Shortcut(QUICK, doubt))
    return Parts(Manifest(FORMAT, dataset.schema, blend), members, {})


def without_shortcut(parts, *trials):
    blend = msgspec.structs.replace(
        parts.manifest.blend, weights=dict.fromkeys(trials, 1), shortcut=None
    )
    members = {trial: parts.members[trial] for trial in trials}
    return Model(Parts(Manifest(FORMAT, parts.manifest.schema, blend), members, {}))


def test_the_slow_member_sees_only_the_rows_in_doubt(parts, series, monkeypatch):
    X, _ = series
    quick = without_shortcut(parts, QUICK).predict_proba(X)
    whole = without_shortcut(parts, QUICK, SLOW).predict_proba(X)
    is_sure = quick.max(axis=1, keepdims=True) > np.median(quick.max(axis=1))
    seen, derive = [], ConvolutionView.derive
    monkeypatch.setattr(
        ConvolutionView,
        "derive",
        lambda view, grids: seen.append(len(grids)) or derive(view, grids),
    )
    expected = np.where(is_sure, quick, whole)
    np.testing.assert_allclose(Model(parts).predict_proba(X), expected, atol=1e-5)
    assert seen == [10]


def test_every_way_of_predicting_takes_the_shortcut(parts, series, tmp_path):
    X, model = series[0], Model(parts)
    together = model.predict_proba(X)
    model.export(tmp_path / "model.upcurve")
    watch = Watch(lambda: model, X)
    for other in (
        np.vstack([model.predict_proba([row]) for row in X]),
        upcurve.load(tmp_path / "model.upcurve").predict_proba(X),
        watch.predict_proba(),
        watch.predict_proba(),
    ):
        np.testing.assert_allclose(other, together, atol=1e-5)
    assert "answers alone where it is sure" in make_report(model, None).html


def test_a_shortcut_through_no_member_is_damage(parts):
    content = parts.manifest.encode().replace(b'"trial": 1', b'"trial": 7')
    with pytest.raises(msgspec.DecodeError, match="no member"):
        Manifest.decode(content, "manifest.json")
