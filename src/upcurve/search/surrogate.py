"""What the results so far say of networks that have not been trained."""

import math
from collections.abc import Callable, Sequence
from random import Random

import numpy as np

from upcurve.learners.specs import ConvNet
from upcurve.search.distance import BourgainEmbedding
from upcurve.search.gaussian import Belief, Kernel, Posterior
from upcurve.search.morphisms import neighbours
from upcurve.search.searcher import Proposal, Question, Result

Oracle = Callable[[Sequence[Proposal]], Belief]

#: The embedding and the kernel are renewed when the results have grown by this factor.
_GROWTH = 1.25
_LEAST_LANDMARKS = 16


class Surrogate:
    _embedding: BourgainEmbedding
    _kernel: Kernel
    #: One for each result.
    _points: np.ndarray

    def __init__(self, chance: Random) -> None:
        self._chance, self._fitted_on = chance, 0

    def oracle(
        self, results: Sequence[Result], pending: Sequence[Proposal], question: Question
    ) -> Oracle:
        """Beliefs about the score that a proposal would have after its slice of training."""
        scores = np.array([result.score for result in results])
        if len(results) > _GROWTH * self._fitted_on:
            self._renew(results, scores)
        if new := results[len(self._points) :]:
            self._points = np.vstack([self._points, self._locate_results(new)])

        def locate(proposals: Sequence[Proposal]) -> np.ndarray:
            training = [proposal.parent.training + question.work for proposal in proposals]
            return self._locate([proposal.network for proposal in proposals], training)

        waiting = locate(pending) if pending else self._points[:0]
        posterior = Posterior(self._kernel, self._points, scores, waiting)
        return lambda proposals: posterior(locate(proposals))

    def _renew(self, results: Sequence[Result], scores: np.ndarray) -> None:
        networks = [result.network for result in results]
        # Against one or two landmarks, unlike edits of the same size would be one point.
        for _ in range(_LEAST_LANDMARKS - len(networks)):
            origin = self._chance.choice(networks)
            networks.append(next(neighbours(origin, self._chance), ("", origin))[1])
        graphs = list(dict.fromkeys(network.graph for network in networks))
        self._embedding = BourgainEmbedding(graphs, self._chance)
        self._points = self._locate_results(results)
        self._kernel, self._fitted_on = Kernel.fitted(self._points, scores), len(results)

    def _locate_results(self, results: Sequence[Result]) -> np.ndarray:
        return self._locate([r.network for r in results], [r.training for r in results])

    def _locate(self, networks: Sequence[ConvNet], training: Sequence[float]) -> np.ndarray:
        # Scaled so that one move in a setting goes about as far as one new layer.
        settings = [
            (math.log(n.rate), 6 * n.shift, 2 * n.cutout, math.log(n.epochs) / 2) for n in networks
        ]
        graphs = self._embedding([network.graph for network in networks])
        return np.column_stack([graphs, settings, np.log(training)])
