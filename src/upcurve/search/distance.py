"""How far apart two graphs are, and points in a Euclidean space that keep those distances."""

import math
from collections.abc import Sequence
from functools import lru_cache
from random import Random

import numpy as np

from upcurve.learners.graph import Graph

#: Where a skip starts on the chain, how many layers it spans, and its kind.
_Span = tuple[int, int, str]
#: An embedding measures against this many graphs at most, so that its cost does not grow.
_MOST_LANDMARKS = 32


def edit_distances(graphs: Sequence[Graph], others: Sequence[Graph]) -> np.ndarray:
    """The cheapest edit of one chain into the other, plus the cheapest matching of their skips."""
    spans = [_spans(other) for other in others]
    skips = [[_matching_cost(own, other) for other in spans] for own in map(_spans, graphs)]
    return _chain_distances(graphs, others) + skips


class BourgainEmbedding:
    """Each coordinate is the distance to the nearest member of one random subset of graphs.

    The subsets are drawn once, so graphs that were trained and graphs that are only considered lie
    in the same space, and a Gaussian kernel on it is positive definite.
    """

    def __init__(self, graphs: Sequence[Graph], chance: Random) -> None:
        self._landmarks = chance.sample(graphs, min(len(graphs), _MOST_LANDMARKS))
        count = len(self._landmarks)
        sizes = [2**scale for scale in range(max(1, math.ceil(math.log2(count))))]
        subsets = [
            chance.sample(range(count), size)
            for size in sizes
            for _ in range(math.ceil(2 * math.log(count + 1)))
        ]
        self._barred = np.full((len(subsets), count), np.inf)
        for row, subset in zip(self._barred, subsets, strict=True):
            row[subset] = 0

    def __call__(self, graphs: Sequence[Graph]) -> np.ndarray:
        """Scaled so that no two points are further apart than their graphs."""
        distances = edit_distances(graphs, self._landmarks)
        return (distances[:, None] + self._barred).min(axis=2) / math.sqrt(len(self._barred))


def _chain_distances(graphs: Sequence[Graph], others: Sequence[Graph]) -> np.ndarray:
    """Levenshtein's table for every pair at once, a row at a time."""
    (ones, lengths), (twos, other_lengths) = _chains(tuple(graphs)), _chains(tuple(others))
    steps = np.arange(twos.shape[2] + 1)
    row = np.tile(steps.astype(float), (len(graphs), len(others), 1))
    distances = np.zeros(row.shape[:2])
    for at in range(ones.shape[2]):
        one, two = ones[:, :, at, None, None], twos[:, None]
        substitution = (np.abs(one[1:] - two[1:]) / np.maximum(one[1:], two[1:])).mean(axis=0)
        substitution[one[0] != two[0]] = 1
        above, row = row, row + 1
        np.minimum(row[..., 1:], above[..., :-1] + substitution, out=row[..., 1:])
        row = np.minimum.accumulate(row - steps, axis=2) + steps  # Runs of insertions.
        ended = lengths == at + 1
        distances[ended] = row[ended][:, np.arange(len(others)), other_lengths]
    return distances


@lru_cache(maxsize=4)
def _chains(graphs: tuple[Graph, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Type, width, kernel and stride x graphs x layers, padded; and each graph's length."""
    lengths = np.array([len(graph.layers) for graph in graphs])
    chains = np.ones((len(graphs), lengths.max(), 4))
    for chain, graph in zip(chains, graphs, strict=True):
        rows = [(each.is_gated, each.width, each.kernel, 1 + each.pools) for each in graph.layers]
        chain[: len(rows)] = rows
    return np.ascontiguousarray(chains.transpose(2, 0, 1)), lengths


@lru_cache(maxsize=1024)
def _spans(graph: Graph) -> tuple[_Span, ...]:
    ends = [(graph.position(skip.start), graph.position(skip.end), skip) for skip in graph.skips]
    return tuple(sorted((start, end - start, skip.kind) for start, end, skip in ends))


@lru_cache(maxsize=1 << 16)
def _matching_cost(ones: tuple[_Span, ...], twos: tuple[_Span, ...]) -> float:
    unmatched = abs(len(ones) - len(twos))
    costs = [[_skip_cost(one, two) for two in twos] for one in ones]
    if min(len(ones), len(twos)) < 2:
        return unmatched + min((cost for row in costs for cost in row), default=0)
    from scipy.optimize import linear_sum_assignment  # Slow to import, and seldom needed early.

    return unmatched + sum(costs[i][j] for i, j in zip(*linear_sum_assignment(costs), strict=True))


def _skip_cost(one: _Span, two: _Span) -> float:
    if one[2] != two[2]:
        return 1
    apart = abs(one[0] - two[0]) + abs(one[1] - two[1])
    return apart / (max(one[0], two[0]) + max(one[1], two[1]))
