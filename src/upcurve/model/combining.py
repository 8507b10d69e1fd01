"""From the members' scores to the model's."""

from collections.abc import Mapping

import numpy as np

from upcurve.data.objectives import Objective
from upcurve.model.manifest import Blend, Shortcut


def combine(blend: Blend, objective: Objective, members: Mapping[int, np.ndarray]) -> np.ndarray:
    total = np.array(blend.bias) + sum(w * members[trial] for trial, w in blend.weights.items())
    if blend.shortcut is None:
        return total
    return with_shortcut(blend.shortcut, objective, members[blend.shortcut.trial], total)


def with_shortcut(
    shortcut: Shortcut, objective: Objective, quick: np.ndarray, blended: np.ndarray
) -> np.ndarray:
    return np.where(sure_rows(shortcut, objective, quick)[:, None], quick, blended)


def sure_rows(shortcut: Shortcut, objective: Objective, quick: np.ndarray) -> np.ndarray:
    """Never one that the quick member could not read."""
    return objective.doubts(quick) <= shortcut.doubt
