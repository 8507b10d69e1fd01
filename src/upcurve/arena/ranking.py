"""Ordering entries by their average rank over datasets."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

_TIE = 1e-12


class Standing(NamedTuple):
    entry: str
    average_rank: float
    ranks: tuple[int, ...]


def dense_ranks(scores: Sequence[float | None]) -> list[int]:
    """The highest score is 1, ties share a rank, and a missing score comes after the last."""
    ordered = sorted({score for score in scores if score is not None}, reverse=True)
    ranks = dict.fromkeys(ordered[:1], 1)
    for higher, score in pairwise(ordered):
        ranks[score] = ranks[higher] + (higher - score > _TIE)
    last = max(ranks.values(), default=0) + 1
    return [last if score is None else ranks[score] for score in scores]


def standings(scores: Mapping[str, Sequence[float | None]]) -> list[Standing]:
    """From each entry's ALC on every dataset. A tie goes to the entry that is listed first."""
    by_dataset = map(dense_ranks, zip(*scores.values(), strict=True))
    rows = [
        Standing(entry, sum(ranks) / len(ranks), ranks)
        for entry, ranks in zip(scores, zip(*by_dataset, strict=True), strict=True)
    ]
    return sorted(rows, key=lambda row: row.average_rank)
