"""The searchers of Auto-Keras and of Dovonon's thesis, a control, and the default."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import ndtr
from threadpoolctl import ThreadpoolController

from upcurve.learners.specs import ConvNet
from upcurve.search.gaussian import Belief
from upcurve.search.searcher import Proposal, Question, Result, Searcher
from upcurve.search.surrogate import Oracle, Surrogate
from upcurve.search.tree import search_tree

#: The upper bound is that of a 99% interval.
BETA = 2.576
_REDRAWS = 8
Acquisition = Callable[[Sequence[Proposal]], np.ndarray]


def upper_bound(belief: Belief) -> np.ndarray:
    return belief.mean + BETA * belief.pending_deviation


class RandomMoves(Searcher):
    """The control: a random move from a random trained network."""

    def ask(self, question: Question) -> Proposal | None:
        for parent in self.chance.choices(question.parents, k=_REDRAWS):
            for child in self.children(Proposal.unchanged(parent), question):
                self.remember(child.network)
                return child
        return None


class Bayesian(Searcher):
    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self._surrogate, self._threads = Surrogate(self.chance), ThreadpoolController()

    def ask(self, question: Question) -> Proposal | None:
        if question.pending and not self.is_parallel:
            return None
        with self._threads.limit(limits=1, user_api="blas"):  # The cores are the workers'.
            proposal = self.pick(question)
        if proposal:
            self.remember(proposal.network)
        return proposal

    @abstractmethod
    def pick(self, question: Question) -> Proposal | None: ...

    def oracle(self, question: Question) -> Oracle:
        return self._surrogate.oracle(self.results, question.pending, question)

    def maximise(self, acquisition: Acquisition, question: Question) -> Proposal | None:
        return search_tree(
            [Proposal.unchanged(parent) for parent in question.parents],
            lambda node: self.children(node, question),
            acquisition,
            self.chance,
            question.seconds,
        )


class Ucb(Bayesian):
    """One network at a time, by its upper confidence bound."""

    is_parallel = False

    def pick(self, question: Question) -> Proposal | None:
        oracle = self.oracle(question)
        return self.maximise(lambda proposals: upper_bound(oracle(proposals)), question)


class Bucb(Ucb):
    """GP-BUCB: rounds of one network a worker, each pick allowing for those before it.

    To observe the mean at a pending point moves no mean, so only the deviation needs to know of it.
    """

    is_parallel = True

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.round: list[Proposal] = []
        self._held_back: list[Result] = []

    def tell(self, result: Result) -> None:
        self._held_back.append(result)
        self.remember(result.network)

    def ask(self, question: Question) -> Proposal | None:
        if not question.pending:
            self.results += self._held_back
            self.round, self._held_back = [], []
        if len(self.round) >= question.workers or not (proposal := super().ask(question)):
            return None
        self.round.append(proposal)
        return proposal

    def oracle(self, question: Question) -> Oracle:
        return self._surrogate.oracle(self.results, self.round, question)


class UcbPe(Bucb):
    """GP-UCB-PE: a round's first pick is by UCB, and the rest explore where the best could lie."""

    #: The highest lower bound of any network that the round's first pick met.
    _floor: float

    def pick(self, question: Question) -> Proposal | None:
        oracle = self.oracle(question)

        def exploit(proposals: Sequence[Proposal]) -> np.ndarray:
            belief = oracle(proposals)
            self._floor = max(self._floor, (belief.mean - BETA * belief.deviation).max())
            return upper_bound(belief)

        def explore(proposals: Sequence[Proposal]) -> np.ndarray:
            belief = oracle(proposals)
            is_relevant = belief.mean + 2 * BETA * belief.deviation >= self._floor
            # The others rank below every relevant one, by their upper bound.
            return np.where(
                is_relevant, belief.pending_deviation, upper_bound(belief) - self._floor
            )

        if not self.round:
            self._floor = -math.inf
        return self.maximise(explore if self.round else exploit, question)


class Greedy(Bayesian):
    """The child of highest UCB, of the best network that has no trained child."""

    is_parallel = False

    def pick(self, question: Question) -> Proposal | None:
        parent = Proposal.unchanged(max(self.eligible(question), key=lambda result: result.score))
        for _ in range(_REDRAWS):
            if children := list(self.children(parent, question)):
                return children[upper_bound(self.oracle(question)(children)).argmax()]
        return None

    def eligible(self, question: Question) -> Sequence[Result]:
        networks: dict[int | None, ConvNet] = {r.trial: r.network for r in self.results}
        # A network that only trained on is not its own child.
        inner = {
            networks.get(r.parent) for r in self.results if networks.get(r.parent) != r.network
        }
        return [leaf for leaf in question.parents if leaf.network not in inner] or question.parents


class GreedyBest(Greedy):
    """As `Greedy`, from the best network of all, so that it can back out of a bad move."""

    def eligible(self, question: Question) -> Sequence[Result]:
        return question.parents


class CostAware(Bayesian):
    """Refills a worker at once, by expected improvement for the cost.

    The score to beat is that of the best parent trained on unchanged for as long, or more epochs
    would pass for a better architecture. Cost counts for less as the run goes on.
    """

    def pick(self, question: Question) -> Proposal | None:
        oracle = self.oracle(question)
        to_beat = oracle([Proposal.unchanged(parent) for parent in question.parents]).mean.max()

        def log_gain_for_cost(proposals: Sequence[Proposal]) -> np.ndarray:
            mean, _, deviation = oracle(proposals)
            z = np.maximum((mean - to_beat) / deviation, -6)
            gain = deviation * (z * ndtr(z) + np.exp(-z * z / 2) / math.sqrt(2 * math.pi))
            costs = [question.cost(proposal.network) for proposal in proposals]
            return np.log(gain) - (1 - question.elapsed) * np.log(costs)

        return self.maximise(log_gain_for_cost, question)
