"""Scores of predictions. Truths and outputs are n x K arrays, with one column for regression."""

import numpy as np

_SMALLEST_PROBABILITY = 1e-15


def accuracy(truth: np.ndarray, chosen: np.ndarray) -> float:
    """The share of examples whose whole row of labels is right."""
    return float((truth == chosen).all(axis=1).mean())


def balanced_accuracy(truth: np.ndarray, chosen: np.ndarray) -> float:
    """Mean recall over the classes that occur."""
    positives = truth.sum(axis=0)
    present = positives > 0
    return float(((truth * chosen).sum(axis=0)[present] / positives[present]).mean())


def balanced_label_accuracy(truth: np.ndarray, chosen: np.ndarray) -> float:
    """Each label's balanced accuracy as a yes-or-no question, averaged over labels."""
    both = [(np.c_[t, 1 - t], np.c_[c, 1 - c]) for t, c in zip(truth.T, chosen.T, strict=True)]
    return float(np.mean([balanced_accuracy(*pair) for pair in both]))


def f1(truth: np.ndarray, chosen: np.ndarray) -> float:
    """Mean F1 over the labels that occur or are chosen."""
    either = truth.sum(axis=0) + chosen.sum(axis=0)
    scores = 2 * (truth * chosen).sum(axis=0)[either > 0] / either[either > 0]
    return float(scores.mean()) if len(scores) else float("nan")


def auc(truth: np.ndarray, probabilities: np.ndarray) -> float:
    """Mean area under the ROC curve, over labels with both outcomes. Ties count half."""
    areas = []
    for positive, scores in zip(truth.T > 0, probabilities.T, strict=True):
        if positive.any() and not positive.all():
            negatives, positives = np.sort(scores[~positive]), np.sort(scores[positive])
            below = sum(np.searchsorted(negatives, positives, side) for side in ("left", "right"))
            areas.append(np.mean(below) / (2 * len(negatives)))
    return float(np.mean(areas)) if areas else float("nan")


def nauc(truth: np.ndarray, probabilities: np.ndarray) -> float:
    return 2 * auc(truth, probabilities) - 1


def log_loss(truth: np.ndarray, probabilities: np.ndarray) -> float:
    of_truth = (truth * probabilities).sum(axis=1, dtype=np.float64)
    return float(-np.log(np.maximum(of_truth, _SMALLEST_PROBABILITY)).mean())


def label_log_loss(truth: np.ndarray, probabilities: np.ndarray) -> float:
    """Log loss of each label as a yes-or-no question, averaged over labels."""
    t, p = truth.ravel(), probabilities.ravel()
    return log_loss(np.c_[t, 1 - t], np.c_[p, 1 - p])


def rmse(truth: np.ndarray, values: np.ndarray) -> float:
    return float(np.sqrt(np.mean((truth - values) ** 2)))


def mae(truth: np.ndarray, values: np.ndarray) -> float:
    return float(np.mean(np.abs(truth - values)))


def r2(truth: np.ndarray, values: np.ndarray) -> float:
    variance = float(np.var(truth))
    return 1 - rmse(truth, values) ** 2 / variance if variance else float("nan")
