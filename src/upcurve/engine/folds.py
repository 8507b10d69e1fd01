"""Which rows a trial holds out.

Folds are consecutive blocks from the start of the visiting order, so every trial's held-out scores
are for a prefix of the same rows, and any two trials can be compared row by row.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # The supervisor imports this module, and must stay light.
    from upcurve.data.dataset import Dataset

FOLDS = 5
#: A trial takes more folds until it has this many held-out rows, if it has the time.
ENOUGH_VALIDATED = 1500
#: A fold has about this many scores at most, which keeps blending quick.
_MOST_SCORES = 100_000


def holdout_rows(total: int) -> float:
    """What a network leaves out. It does not depend on the rows in use, which grow as it trains."""
    return min(max(total / 8, min(total / 4, 100)), 2000)


def plan_folds(dataset: "Dataset", rows: int, is_holdout: bool) -> list[slice]:
    """Blocks within the first `rows` rows, which must span two groups or more."""
    if is_holdout:
        edges = [holdout_rows(len(dataset.y))]
    else:
        size = min(rows / FOLDS, max(_MOST_SCORES / dataset.y.shape[1], 2500), 20_000)
        edges = [round(size * fold) for fold in range(1, FOLDS + 1)]
    stops = sorted({min(rows, dataset.boundary(max(1, edge))) for edge in edges})
    if stops[0] == rows:  # The last group is most of the data.
        stops = [int(dataset.boundaries[dataset.boundaries < rows][-1])]
    return [slice(start, stop) for start, stop in zip([0, *stops], stops, strict=False)]
