"""New candidates, made by changing a few settings of ones that did well."""

import random
from collections.abc import Container, Sequence
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from upcurve.learners.specs import FineTune, Liblinear, Mlp, NaiveBayes, Ridge, Trees
from upcurve.model.candidate import Candidate
from upcurve.views.specs import Convolutions, Intervals, NGrams, any_sparse

Spec = TypeVar("Spec", bound=Struct)
_MOST_STEPS = 100

#: A tuple is a range, explored by multiplying. A list is a set of choices.
_Space = dict[str, tuple[float, float] | list[Any]]
_SPACES: dict[type, _Space] = {
    Ridge: {"penalty": (0.003, 30), "random_features": [0, 1024, 2048, 4096]},
    Liblinear: {"penalty": (0.02, 30), "loss": ["hinge", "logistic"]},
    NaiveBayes: {"smoothing": (0.002, 1)},
    Trees: {
        "rate": (0.01, 0.15),
        "length": (2, 40),
        "leaves": (3, 256),
        "leaf_rows": (2, 200),
        "feature_share": (0.1, 1),
        "row_share": [0.6, 0.8, 0.9, 1.0],
        "penalty": (0.05, 50),
        "bins": [63, 255, 1023],
        "splits_categories": [False, True],
        "random_splits": [False, False, True],
    },
    Mlp: {
        "width": [128, 256, 384, 512],
        "depth": [1, 2, 3, 4],
        "dropout": [0.0, 0.1, 0.2, 0.35, 0.5],
        "rate": (3e-4, 1e-2),
        "epochs": (4, 200),
    },
    FineTune: {"rate": (0.1, 5), "epochs": (2, 30)},
    Intervals: {"levels": [1, 2, 3, 4, 5]},
    Convolutions: {"kernels": [512, 1024, 2048], "seed": list(range(20))},
}
_NGRAM_SPACES: dict[str, _Space] = {
    "word": {"sizes": [(1,), (1, 2), (1, 2, 3)]},
    "character": {"sizes": [(1, 2), (1, 2, 3), (2, 3), (3, 4), (3, 5), (2, 3, 4)]},
}


def propose(
    ranked: Sequence[Candidate], tried: Container[Candidate], seed: int
) -> tuple[Candidate, Candidate] | None:
    """A new candidate and its parent. `ranked` is best first, and the best are varied most."""
    chance = random.Random(seed)
    if not ranked:
        return None
    [parent] = [child] = chance.choices(ranked, [1 / (rank + 1) for rank in range(len(ranked))])
    for _ in range(_MOST_STEPS):  # Walk on from whatever has been tried.
        learner = _vary(child.learner, chance)
        if isinstance(learner, Ridge) and any_sparse(child.views):
            learner = replace(learner, random_features=0)
        child = Candidate(tuple(_vary(view, chance) for view in child.views), learner)
        if child not in tried:
            return child, parent
    return None


def _vary(spec: Spec, chance: random.Random) -> Spec:
    changes = {}
    spaces = _NGRAM_SPACES[spec.unit] if isinstance(spec, NGrams) else _SPACES.get(type(spec), {})
    for name, space in spaces.items():
        if chance.random() < 0.6:
            continue
        if isinstance(space, list):
            changes[name] = chance.choice(space)
        else:
            old = getattr(spec, name)
            new = min(max(old * chance.lognormvariate(0, 0.7), space[0]), space[1])
            is_count = type(spec).__annotations__[name] is int
            changes[name] = round(new) if is_count else float(f"{new:.3g}")
    return replace(spec, **changes)
