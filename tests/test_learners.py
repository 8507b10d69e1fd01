"""One contract, run over every learner and every kind of target."""

import math
import time

import numpy as np
import pytest
import torch
from helpers import chirps, moving_squares, prepared, ramps, sentences, stripes
from sklearn.datasets import load_digits

from upcurve.allowance import Allowance, Cores
from upcurve.context import Context
from upcurve.engine.weights import calibrate
from upcurve.learners.augment import Augment
from upcurve.learners.base import Lesson
from upcurve.learners.specs import ConvNet, FineTune, Liblinear, Mlp, NaiveBayes, Ridge, Trees
from upcurve.model.candidate import Candidate
from upcurve.model.member import Fit, Member, Scorer
from upcurve.views.specs import Frames, NGrams, Pixels, Series, Spectrogram, Table, Tokens

NUMBERS, WORDS, PICTURES = Table(("0", "1"), encoding="scaled"), NGrams("0"), Pixels("0", 24)
TASKS = ("binary", "class", "multilabel", "regression")
CASES = [
    *(
        (NUMBERS, learner, task)
        for learner in (Ridge(), Ridge(0.5, 256), Trees(), Mlp())
        for task in TASKS
    ),
    *((WORDS, learner, task) for learner in (Ridge(), Trees()) for task in TASKS),
    *(
        (WORDS, learner, task)
        for learner in (Liblinear(), Liblinear("logistic"), NaiveBayes())
        for task in TASKS[:3]
    ),
    *((PICTURES, ConvNet(), task) for task in TASKS),
    (Series("0", 24, 3), ConvNet(), "binary"),
    (Frames("0", 4, 16), ConvNet(), "binary"),
    (Spectrogram("0", 40), FineTune("whisper-tiny"), "binary"),
    (Pixels("0", 64), FineTune("mobilenet"), "binary"),
    (Tokens("0", "minilm"), FineTune("minilm"), "multilabel"),
]
HELD_OUT = 60


def dataset_for(view, task):
    if isinstance(view, Table):
        x = np.random.default_rng(0).normal(size=(300, 2))
        y = (x.sum(axis=1) > 0).astype(int)
    else:
        makers = {Pixels: stripes, Series: ramps, Frames: moving_squares, Spectrogram: chirps}
        x, names = makers.get(type(view), sentences)(300)
        y = (names == names[0]).astype(int)
    if task == "class":
        y[7] = 2  # A class with one example.
    labels = {"multilabel": np.c_[y, 1 - y, 0 * y], "regression": 1000.5 + 30 * y}.get(task, y)
    return prepared(x, labels, task="class" if task == "binary" else task).dataset


class Classroom:
    def __init__(self, view, learner, task, encoders=None):
        self.dataset = dataset_for(view, task)
        context = Context(encoders, Cores(2))
        self.view, self.learner = (
            view.open(context),
            learner.open(self.dataset.schema.target, context),
        )
        self.values = self.view.extract(self.dataset.table).values

    def fit(self, work=math.inf, earlier=None, deadline=math.inf):
        state, x = self.view.fit(self.values[HELD_OUT:])
        valid, y = self.view.transform(state, self.values[:HELD_OUT]), self.dataset.y
        lesson = Lesson(x, y[HELD_OUT:], valid, y[:HELD_OUT], earlier=earlier)
        fitted = self.learner.fit(lesson, Allowance(Cores(2), work, deadline))
        return Fit([state], fitted.state), fitted.progress

    def scores(self, fit, rows=slice(HELD_OUT)):
        return Scorer(fit, [self.view], self.learner)([self.values[rows]])


@pytest.mark.parametrize(
    ("view", "learner", "task"), CASES, ids=lambda v: v if isinstance(v, str) else v.describe()
)
def test_it_learns_and_survives_saving(view, learner, task, tmp_path, request):
    encoders = request.getfixturevalue("encoders") if learner.files() else None
    room = Classroom(view, learner, task, encoders)
    fit, progress = room.fit(work={ConvNet: 4, FineTune: 16}.get(type(learner), math.inf))
    scores, y, objective = room.scores(fit), room.dataset.y[:HELD_OUT], room.learner.objective
    assert scores.shape == y.shape
    assert 0 < progress <= 1

    scale, bias = calibrate(objective, scores, y)
    guessing = objective.losses(np.broadcast_to(objective.guess(), y.shape), y).mean()
    assert objective.losses(scale * scores + bias, y).mean() < 0.6 * guessing

    Member(Candidate((view,), learner), [fit], scale, bias).save(tmp_path / "member")
    loaded = Member.load(tmp_path / "member")
    assert loaded.candidate == Candidate((view,), learner)
    np.testing.assert_allclose(
        room.scores(loaded.fits[0], slice(3, 4)), scores[3:4], atol=1e-4, rtol=1e-4
    )


@pytest.mark.parametrize(
    ("view", "learner"), [(NUMBERS, Trees()), (NUMBERS, Mlp()), (PICTURES, ConvNet())]
)
def test_with_no_time_left_it_still_gives_a_model(view, learner):
    room = Classroom(view, learner, "binary")
    fit, progress = room.fit(deadline=time.monotonic())
    assert progress < 0.1
    assert np.isfinite(room.scores(fit)).all()


def test_a_network_goes_on_from_its_weights():
    room = Classroom(PICTURES, ConvNet(), "binary")
    first, first_progress = room.fit(work=0)
    second, second_progress = room.fit(work=0, earlier=first.learner)
    assert second_progress == pytest.approx(2 * first_progress)
    assert second.learner["module.net.layers.0.norm.num_batches_tracked"] == 2


def test_only_symmetric_classes_are_mirrored():
    digits = load_digits()
    pictures, names = stripes(400)
    for images, y, expected in (
        (digits.images[..., None], digits.target, False),
        (pictures, names == "down", True),
    ):
        images = np.concatenate([images, images[:, :, ::-1]]) if expected else images
        augment = Augment(0.1)
        augment.adapt(
            torch.tensor(images),
            torch.eye(10)[np.resize(y, len(images)).astype(int)][:, : int(y.max()) + 1],
        )
        assert bool(augment.mirrors) is expected


def test_screened_trees_keep_the_columns_that_matter():
    x = np.random.default_rng(0).normal(size=(400, 500)).astype(np.float32)
    dataset, y = dataset_for(NUMBERS, "binary"), np.eye(2)[(x[:, 7] > x[:, 300]) * 1]
    x[::9, 7], x[:, 5] = np.nan, np.nan
    learner = Trees(most_features=4).open(dataset.schema.target, Context(None, Cores(1)))
    lesson = Lesson(x[100:], y[100:], x[:100], y[:100])
    state, _ = learner.fit(lesson, Allowance(Cores(1), math.inf, math.inf))
    assert {7, 300} < set(state["kept"])
    assert np.mean(learner.predictor(state)(x[:100]).argmax(axis=1) == y[:100, 1]) > 0.85
