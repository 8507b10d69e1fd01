import numpy as np
import pytest
from sklearn import metrics as reference

from upcurve.data.schema import Target
from upcurve.model.decision import choose_cutoffs, decide, score

random = np.random.default_rng(0)


def target_of(task, outputs, metric="accuracy", priors=None):
    priors = priors or (1 / outputs,) * outputs
    return Target(task, metric, ("label",), tuple(range(outputs)), priors=priors)


@pytest.mark.parametrize("classes", [2, 4])
def test_class_metrics_agree_with_scikit_learn(classes):
    y = random.integers(0, classes, 300)
    p = random.integers(1, 6, (300, classes)).astype(float)  # Few values, so that there are ties.
    p /= p.sum(axis=1, keepdims=True)
    truth, chosen = np.eye(classes)[y], p.argmax(axis=1)
    expected = {
        "accuracy": reference.accuracy_score(y, chosen),
        "balanced_accuracy": reference.balanced_accuracy_score(y, chosen),
        "f1": reference.f1_score(y, chosen, average="binary" if classes == 2 else "macro"),
        "auc": reference.roc_auc_score(truth, p),
        "nauc": 2 * reference.roc_auc_score(truth, p) - 1,
        "log_loss": reference.log_loss(y, p),
    }
    target = target_of("class", classes)
    actual = {name: score(name, target, truth, p, [0.5] * classes) for name in expected}
    assert actual == pytest.approx(expected)


def test_label_metrics_agree_with_scikit_learn():
    truth, p = random.integers(0, 2, (200, 3)), random.random((200, 3))
    pairs = zip(truth.T, p.T > 0.5, strict=True)
    expected = {
        "accuracy": reference.accuracy_score(truth, p > 0.5),
        "balanced_accuracy": np.mean([reference.balanced_accuracy_score(*pair) for pair in pairs]),
        "f1": reference.f1_score(truth, p > 0.5, average="macro"),
        "log_loss": reference.log_loss(truth.ravel(), p.ravel()),
    }
    target = target_of("multilabel", 3)
    actual = {name: score(name, target, truth, p, [0.5] * 3) for name in expected}
    assert actual == pytest.approx(expected)


def test_regression_metrics():
    target = Target("regression", "rmse", ("label",))
    truth, values = np.array([[1.0], [3.0]]), np.array([[1.0], [5.0]])
    scores = [score(name, target, truth, values, ()) for name in ("rmse", "mae", "r2")]
    assert scores == pytest.approx([2**0.5, 1, -1])


def test_auc_of_one_class_is_undefined():
    truth = np.array([[1, 0], [1, 0]])
    assert score("auc", target_of("class", 2), truth, truth / 2, [0.5, 0.5]) is None


@pytest.mark.parametrize("metric", ["f1", "balanced_accuracy"])
def test_cutoffs_suit_the_metric_when_a_class_is_rare(metric):
    p = 1 / (1 + np.exp(3.5 - 1.5 * random.normal(size=8000)))
    truth, p = np.eye(2)[(random.random(8000) < p).astype(int)], np.c_[1 - p, p]
    target = target_of("class", 2, metric, tuple(truth.mean(axis=0)))
    cutoffs = choose_cutoffs(target, truth[:4000], p[:4000])
    unseen = target, truth[4000:], p[4000:]
    assert score(metric, *unseen, cutoffs) > score(metric, *unseen, [0.5, 0.5]) + 0.1


def test_accuracy_takes_the_likeliest_class():
    target, p = target_of("class", 2, priors=(0.9, 0.1)), np.array([[0.6, 0.4]])
    assert decide(target, p, choose_cutoffs(target, p, p)).tolist() == [[1, 0]]
