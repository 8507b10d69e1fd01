"""The distance, the Gaussian process and each searcher's defining properties."""

import math
from dataclasses import replace
from random import Random

import numpy as np
import pytest

from upcurve.errors import InputError
from upcurve.learners.graph import Graph
from upcurve.learners.specs import ConvNet, Size
from upcurve.search.distance import BourgainEmbedding, edit_distances
from upcurve.search.gaussian import Kernel, Posterior
from upcurve.search.morphisms import add_skip, deepen, neighbours, widen
from upcurve.search.searcher import Proposal, Question, Result, searcher_class, signature
from upcurve.search.searchers import BETA, upper_bound
from upcurve.search.tree import search_tree

PLAIN = Graph.of_stages(16, 32, 64)
ROOT = Result(0, ConvNet(PLAIN), 0.0, 10.0)
NAMES = ("cost-aware", "ucb", "ucb-pe", "bucb", "greedy", "greedy-best", "random")


def family(count, seed=0):
    chance, networks = Random(seed), [ROOT.network]
    while len(networks) < count:
        networks.append(next(neighbours(chance.choice(networks[-4:]), chance))[1])
    return networks


def cost(network):
    return network.cost(Size(1, 3072, 10, channels=3, axes=2))


def question(parents, pending=(), workers=4, most_cost=math.inf):
    return Question(list(parents), list(pending), workers, 10, cost, most_cost, seconds=0.02)


def taught(name, count=12, seed=0):
    searcher, chance = searcher_class(name)(seed), Random(seed)
    results = [Result(n, net, chance.gauss(0, 0.05), 10) for n, net in enumerate(family(count))]
    for result in results:
        searcher.tell(result)
    return searcher, results


def batch(searcher, results):
    picks = []
    while len(picks) < 6 and (pick := searcher.ask(question(results, picks))):
        picks.append(pick)
    return picks


@pytest.mark.parametrize(
    ("one", "other", "distance"),
    [
        (PLAIN, PLAIN, 0),
        (PLAIN, widen(PLAIN, {1}, 2), 1 / 6),
        (PLAIN, deepen(PLAIN, 1, 3), 1),
        (deepen(PLAIN, 0, 3), deepen(deepen(deepen(PLAIN, 0, 3), 4, 3), 4, 1), 2),
        (PLAIN, add_skip(PLAIN, 0, 2, "add"), 1),
        (add_skip(PLAIN, 0, 2, "add"), add_skip(PLAIN, 0, 2, "concat"), 1),
        (add_skip(PLAIN, 1, 3, "add"), add_skip(PLAIN, 2, 3, "add"), 2 / 4),
        (
            add_skip(add_skip(PLAIN, 1, 3, "add"), 2, 4, "concat"),
            add_skip(add_skip(PLAIN, 1, 4, "concat"), 2, 3, "add"),
            2 / 4 + 2 / 5,
        ),
    ],
)
def test_edit_distance(one, other, distance):
    np.testing.assert_allclose(
        edit_distances([one, other], [other, one]), [[distance, 0], [0, distance]], atol=1e-12
    )


def test_the_kernel_is_positive_definite_on_graphs_that_the_embedding_never_saw():
    graphs = [network.graph for network in family(80)]
    embed = BourgainEmbedding(graphs[:20], Random(0))
    points = embed(graphs)
    np.testing.assert_array_equal(embed(graphs[30:31]), points[30:31])
    points = np.c_[points, np.zeros(80)]
    assert np.linalg.eigvalsh(Kernel()(points, points)).min() > -1e-9


@pytest.mark.parametrize("noise", [0.01, 0.1])
def test_the_noise_is_fitted(noise):
    random = np.random.default_rng(0)
    points = random.normal(size=(120, 3))
    scores = 0.1 * np.sin(points[:, 0]) + 0.3 * points[:, 2] + random.normal(0, noise, 120)
    kernel = Kernel.fitted(points, scores)
    assert math.sqrt(kernel.noise * kernel.variance) == pytest.approx(noise, rel=0.35)
    belief = Posterior(kernel, points, scores, points[:0])(np.array([[1.0, 0, 4]]))
    assert belief.mean == pytest.approx(0.1 * math.sin(1) + 1.2, abs=1.5 * noise)


def test_pending_points_lower_the_deviation_as_observing_the_mean_would():
    random = np.random.default_rng(0)
    points, pending, probes = (random.normal(size=(n, 3)) for n in (20, 3, 50))
    pending -= pending.mean(axis=0) - points.mean(axis=0)  # So that both are centred alike.
    scores, probes = random.normal(size=20), np.vstack([pending, probes])
    plain = Posterior(Kernel(), points, scores, points[:0])
    waiting = Posterior(Kernel(), points, scores, pending)(probes)
    np.testing.assert_allclose(waiting.mean, plain(probes).mean)
    np.testing.assert_allclose(waiting.deviation, plain(probes).deviation)
    assert (waiting.pending_deviation <= waiting.deviation).all()
    assert (waiting.pending_deviation < 0.95 * waiting.deviation)[:3].all()

    invented = np.r_[scores, plain(pending).mean]
    copy = Posterior(Kernel(), np.vstack([points, pending]), invented, points[:0])(probes)
    np.testing.assert_allclose(copy.mean, waiting.mean, atol=0.01)
    np.testing.assert_allclose(copy.deviation, waiting.pending_deviation)


def test_the_tree_search_goes_several_moves_deep_for_a_better_acquisition():
    searcher, asked = searcher_class("random")(0), question([ROOT])
    found = search_tree(
        [Proposal.unchanged(ROOT)],
        lambda node: searcher.children(node, asked),
        lambda proposals: [len(p.network.graph.skips) for p in proposals],
        Random(0),
        math.inf,
    )
    assert found.parent == ROOT
    assert len(found.network.graph.skips) == len(found.moves) > 2


@pytest.mark.parametrize("name", NAMES)
def test_a_batch_has_nothing_twice_and_nothing_tried(name):
    searcher, results = taught(name)
    picks = batch(searcher, results)
    assert len(picks) == {"cost-aware": 6, "random": 6, "bucb": 4, "ucb-pe": 4}.get(name, 1)
    names = [signature(each.network) for each in (*results, *picks)]
    assert len(set(names[len(results) :]) - set(names[: len(results)])) == len(picks)


@pytest.mark.parametrize("name", NAMES)
def test_one_result_is_enough_and_the_limit_on_cost_holds(name):
    searcher, limit = searcher_class(name)(0), 1.05 * cost(ROOT.network)
    searcher.tell(ROOT)
    for _ in range(3):
        pick = searcher.ask(question([ROOT], most_cost=limit))
        assert pick.moves and cost(pick.network) <= limit


@pytest.mark.parametrize(
    ("name", "waits"), [("bucb", True), ("ucb-pe", True), ("cost-aware", False)]
)
def test_a_round_waits_for_its_last_trial_and_the_default_does_not(name, waits):
    searcher, results = taught(name)
    first, *others = batch(searcher, results)
    searcher.tell(Result(99, first.network, 0, 20, first.parent.trial))
    assert (searcher.ask(question(results, others)) is None) == waits
    assert searcher.ask(question(results))


def test_ucb_pe_explores_only_where_the_best_could_lie():
    searcher, results = taught("ucb-pe")
    first, *others = batch(searcher, results)
    belief = searcher.oracle(question(results))([first, *others])
    floor = belief.mean[0] - BETA * belief.deviation[0]
    assert (belief.mean + 2 * BETA * belief.deviation >= floor).all()
    assert (upper_bound(belief) < belief.mean + BETA * belief.deviation).all()


@pytest.mark.parametrize(("name", "parent"), [("greedy", 1), ("greedy-best", 0)])
def test_greedy_takes_one_step_from_the_best_leaf_or_the_best_of_all(name, parent):
    searcher = searcher_class(name)(0)
    results = [ROOT, replace(ROOT, trial=1, network=family(2)[1], score=-1, parent=0)]
    for result in results:
        searcher.tell(result)
    pick = searcher.ask(question(results))
    assert (pick.parent.trial, len(pick.moves)) == (parent, 1)


@pytest.mark.parametrize("name", ["cost-aware", "ucb", "bucb", "ucb-pe", "greedy-best"])
def test_it_beats_random_moves_where_depth_is_what_counts(name):
    def best_found(name):
        searcher, results = searcher_class(name)(1), [replace(ROOT, score=0.05 * 5)]
        searcher.tell(results[0])
        for trial in range(1, 16):
            pick = searcher.ask(replace(question(results), elapsed=1, seconds=0))
            score = 0.05 * len(pick.network.graph.layers)
            results.append(Result(trial, pick.network, score, 10, pick.parent.trial))
            searcher.tell(results[-1])
        return max(result.score for result in results)

    assert best_found(name) > best_found("random")


@pytest.mark.parametrize("name", ["best", "no_such_module:Searcher", "os:system", "os:"])
def test_an_unknown_searcher_is_refused(name):
    with pytest.raises(InputError):
        searcher_class(name)
