"""The contract of an architecture searcher: the engine asks for a network, and tells how it did."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from random import Random
from typing import ClassVar, Self

from upcurve.errors import InputError
from upcurve.learners.specs import ConvNet
from upcurve.search.morphisms import neighbours

DEFAULT = "cost-aware"
_CLASSES = {
    DEFAULT: "CostAware",
    "ucb": "Ucb",
    "ucb-pe": "UcbPe",
    "bucb": "Bucb",
    "greedy": "Greedy",
    "greedy-best": "GreedyBest",
    "random": "RandomMoves",
}


@dataclass(frozen=True)
class Result:
    """A trained network."""

    trial: int
    network: ConvNet
    #: Minus the log of its held-out loss, so higher is better.
    score: float
    #: Core-seconds behind its weights, its ancestors' included.
    training: float
    parent: int | None = None


@dataclass(frozen=True)
class Proposal:
    """A network to train from the weights of `parent`, and the moves that lead to it."""

    parent: Result
    network: ConvNet
    moves: tuple[str, ...] = ()

    @classmethod
    def unchanged(cls, parent: Result) -> Self:
        return cls(parent, parent.network)


@dataclass(frozen=True)
class Question:
    #: The results whose weights are still kept. There is at least one.
    parents: Sequence[Result]
    #: The proposals that are being trained.
    pending: Sequence[Proposal]
    #: How many can be trained side by side, and the core-seconds that each will get.
    workers: int
    work: float
    #: A network's estimated cost for one example, and the most that the budget could train well.
    cost: Callable[[ConvNet], float]
    most_cost: float
    #: The share of the run's time that has passed, and about how long the answer may take.
    elapsed: float = 0.0
    seconds: float = 1.0


class Searcher(ABC):
    #: A searcher that trains one network at a time gives it all the cores of a machine.
    is_parallel: ClassVar[bool] = True

    def __init__(self, seed: int) -> None:
        self.chance = Random(seed)
        self.results: list[Result] = []
        self._known: set[object] = set()

    @abstractmethod
    def ask(self, question: Question) -> Proposal | None:
        """The next network to train. None leaves the worker to other work for now."""

    def tell(self, result: Result) -> None:
        """Called for every network that is trained from scratch, continued or proposed."""
        self.results.append(result)
        self.remember(result.network)

    def remember(self, network: ConvNet) -> None:
        """Keep `children` from giving this network again."""
        self._known.add(signature(network))

    def children(self, node: Proposal, question: Question) -> Iterator[Proposal]:
        """A few networks that are one move further on, new, and affordable."""
        for words, child in neighbours(node.network, self.chance):
            if question.cost(child) <= question.most_cost and signature(child) not in self._known:
                yield Proposal(node.parent, child, (*node.moves, words))


def signature(network: ConvNet) -> object:
    """Equal for networks that differ only in the order in which they were grown."""
    graph = network.graph
    layers = tuple((each.width, each.kernel, each.pools, each.is_gated) for each in graph.layers)
    skips = frozenset((graph.position(s.start), graph.position(s.end), s.kind) for s in graph.skips)
    return layers, skips, graph.stride, network.rate, network.shift, network.cutout, network.epochs


def check_searcher(name: str) -> None:
    """Ours are not imported yet, because they need NumPy."""
    if name not in _CLASSES:
        searcher_class(name)


def searcher_class(name: str) -> type[Searcher]:
    if name in _CLASSES:
        name = f"upcurve.search.searchers:{_CLASSES[name]}"
    elif ":" not in name:
        raise InputError(
            f"There is no searcher {name!r}. Choose from {', '.join(_CLASSES)}, or MODULE:CLASS."
        )
    try:
        found = resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Cannot import the searcher {name!r}: {error}") from error
    if not (isinstance(found, type) and issubclass(found, Searcher)):
        raise InputError(f"{name!r} is not a subclass of upcurve.search.searcher.Searcher.")
    return found
