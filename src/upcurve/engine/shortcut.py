"""Choosing the rows that a quick member may answer without the rest of the blend."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from upcurve.data.objectives import Objective
from upcurve.model.manifest import Shortcut

#: The shares of the rows that a member might answer alone.
_SHARES = np.linspace(0.2, 0.9, 15)


def choose_shortcut(
    objective: Objective,
    y: np.ndarray,
    blended: np.ndarray,
    members: Mapping[int, tuple[np.ndarray, float]],
    price: float,
) -> Shortcut | None:
    """The one that gains most, if a halving of the time is worth `price` of the blend's loss.

    `members` has each quick member's held-out scores, and its share of the blend's time.
    """
    losses, expected = objective.losses(blended, y), objective.expected(blended)
    doubts = objective.doubts(blended)

    def gains(trial: int) -> Iterator[tuple[float, Shortcut]]:
        scores, own_time = members[trial]
        own_doubts = objective.doubts(scores)
        observed = objective.losses(scores, y) - losses
        # A sure member seldom errs, so few labels show its harm. The blend's own odds show it too.
        foreseen = objective.losses(scores, expected) - doubts
        for doubt in np.quantile(own_doubts, _SHARES).tolist():
            is_sure = own_doubts <= doubt
            error = np.linalg.norm(foreseen[is_sure])
            harm = max(observed[is_sure].sum(), foreseen[is_sure].sum() + error)
            time = 1 - is_sure.mean() * (1 - own_time)
            yield -price * math.log2(time) * losses.sum() - harm, Shortcut(trial, doubt)

    options = (option for trial in members for option in gains(trial))
    gain, shortcut = max(options, key=lambda option: option[0])
    return shortcut if gain > 0 else None
