"""A* search with simulated annealing over the tree of morphisms, for the highest acquisition."""

import heapq
import math
import time
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from random import Random

from upcurve.search.searcher import Proposal, signature

_COOLING, _COLDEST = 0.9, 1e-4
#: The further a network is from its trained ancestor, the less a short trial says of it.
_MOST_MOVES = 4


def search_tree(
    roots: Sequence[Proposal],
    children: Callable[[Proposal], Iterable[Proposal]],
    acquisition: Callable[[Sequence[Proposal]], Iterable[float]],
    chance: Random,
    seconds: float,
) -> Proposal | None:
    """The best descendant found. Roots are queued by acquisition too, so that all keys compare."""
    order, deadline = count(), time.monotonic() + seconds
    queue = [(-key, next(order), root) for key, root in zip(acquisition(roots), roots, strict=True)]
    heapq.heapify(queue)
    met: set[object] = set()
    temperature, best, holder = 1.0, -math.inf, None
    while queue and temperature > _COLDEST and (holder is None or time.monotonic() < deadline):
        negative_key, _, node = heapq.heappop(queue)
        if chance.random() < math.exp(min(0, (-negative_key - best) / temperature)):
            drawn = {signature(child.network): child for child in children(node)}
            new = [child for name, child in drawn.items() if name not in met]
            met |= drawn.keys()
            for key, child in zip(acquisition(new) if new else (), new, strict=True):
                if len(child.moves) < _MOST_MOVES:
                    heapq.heappush(queue, (-key, next(order), child))
                if key > best:
                    best, holder = key, child
        temperature *= _COOLING
    return holder
