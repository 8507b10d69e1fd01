"""A child that inherits its parent's weights computes the same function, and can still learn."""

from random import Random

import msgspec
import pytest
import torch
from torch import nn

from upcurve.learners.graph import Graph
from upcurve.learners.graph_net import GraphNet, inherit
from upcurve.learners.specs import ConvNet
from upcurve.search import morphisms
from upcurve.search.morphisms import add_skip, deepen, grow_kernel, neighbours, widen

GRIDS = {"series": (21, 3), "picture": (11, 12, 3), "video": (5, 8, 8, 3), "tokens": (17, 1)}
PLAIN = Graph.of_stages(8, 8, 16)


def examples(grid):
    shape = (6, *GRIDS[grid])
    return torch.randint(50, shape) if grid == "tokens" else torch.randn(shape).double()


def built(graph, grid, parent=None):
    *sides, channels = GRIDS[grid]
    net = GraphNet(graph, len(sides), channels, nn.Linear(graph.layers[-1].width, 3)).double()
    if parent:
        inherit(net, parent.state_dict())
    return net


def train_a_step(net, grid):
    net.train().zero_grad()
    nn.functional.cross_entropy(net(examples(grid)), torch.arange(6) % 3).backward()
    for parameter in net.parameters():
        if parameter.grad is not None:
            parameter.data -= 0.05 * parameter.grad.sign()


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("seed", range(4))
def test_random_chains_of_moves_keep_the_function(grid, seed):
    torch.manual_seed(seed)
    chance, x = Random(seed), examples(grid)
    network = ConvNet(
        Graph.of_stages(8, 8, stride=1 + seed % 2, vocabulary=50 * (grid == "tokens"))
    )
    parent = built(network.graph, grid)
    for _ in range(4):
        train_a_step(parent, grid)  # So that no gate, skip or running mean is still at its start.
        for _ in range(chance.randint(1, 3)):
            exact = (n for words, n in neighbours(network, chance) if "pooling" not in words)
            network = next(child for child in exact if child.graph != network.graph)
        child = built(network.graph, grid, parent)
        for is_training in (False, True):
            before, after = (net.train(is_training)(x) for net in (parent, child))
            torch.testing.assert_close(after, before, atol=1e-9, rtol=0)
        parent = child


@pytest.mark.parametrize(
    "graph",
    [
        deepen(PLAIN, 1, 3),
        widen(PLAIN, {2}, 2),
        widen(PLAIN, {4}, 2),
        add_skip(PLAIN, 0, 3, "add"),
        add_skip(PLAIN, 0, 3, "concat"),
        grow_kernel(PLAIN, 0),
    ],
    ids=["deepen", "widen", "widen the last", "add", "concat", "kernel"],
)
def test_every_new_filter_has_a_gradient_by_the_second_step(graph):
    torch.manual_seed(0)
    child = built(graph, "picture", built(PLAIN, "picture"))
    for _ in range(2):
        train_a_step(child, "picture")
    for name, parameter in child.named_parameters():
        if parameter.requires_grad and parameter.ndim > 1:
            assert parameter.grad.flatten(1).abs().sum(dim=1).all(), name


def test_a_gated_layer_widens_with_its_input():
    graph = deepen(PLAIN, 1, 3)
    for id in (1, 5):
        assert [layer.width for layer in widen(graph, {id}, 2).layers] == [8, 16, 16, 8, 16, 16]


def test_every_kind_of_move_is_drawn_and_survives_json():
    chance, kinds = Random(0), set()
    for _ in range(60):
        for words, child in neighbours(ConvNet(PLAIN), chance):
            kinds.add(words.rstrip("0123456789. ").partition(" from")[0])
            assert msgspec.json.decode(msgspec.json.encode(child), type=ConvNet) == child
            assert all(layer.width % 8 == 0 for layer in child.graph.layers)
            assert built(child.graph, "series")(examples("series")).shape == (6, 3)
    assert len(kinds) == len(morphisms._MOVES) + 4  # Two kinds of skip, and four settings.
