"""Changes to a network that let the child start from its parent's weights.

All but `move_pool` leave the function that the network computes exactly as it was.
"""

from collections.abc import Callable, Iterator
from random import Random
from typing import Literal

from msgspec.structs import replace

from upcurve.learners.graph import Graph, Layer, Skip
from upcurve.learners.specs import ConvNet

_MOST_LAYERS, _MOST_SKIPS, _MOST_WIDTH, _MOST_KERNEL = 24, 8, 1024, 7
_DRAWS, _NEIGHBOURS = 16, 8


def deepen(graph: Graph, after: int, kernel: int) -> Graph:
    at = graph.position(after) + 1
    id = 1 + max(layer.id for layer in graph.layers)
    new = Layer(id, graph.layer(after).width, kernel, is_gated=True)
    return replace(graph, layers=(*graph.layers[:at], new, *graph.layers[at:]))


def widen(graph: Graph, ids: set[int], factor: float) -> Graph:
    """Widths stay multiples of 8. A gated layer has its input's width, so they grow together."""
    runs: list[list[Layer]] = []
    for layer in graph.layers:
        runs += [] if layer.is_gated else [[]]
        runs[-1].append(layer)
    layers: list[Layer] = []
    for run in runs:
        width = run[0].width
        if any(layer.id in ids for layer in run):
            width = max(width + 8, 8 * round(width * factor / 8))
        layers += (replace(layer, width=width) for layer in run)
    return replace(graph, layers=tuple(layers))


def add_skip(graph: Graph, start: int, end: int, kind: Literal["add", "concat"]) -> Graph:
    return replace(graph, skips=tuple(dict.fromkeys([*graph.skips, Skip(start, end, kind)])))


def grow_kernel(graph: Graph, id: int) -> Graph:
    return _changed(graph, id, kernel=graph.layer(id).kernel + 2)


def move_pool(graph: Graph, id: int) -> Graph:
    """Give a layer a pool, or take its pool away. The weights fit, but the function changes."""
    layer = graph.layer(id)
    return _changed(graph, id, pools=not layer.pools and not layer.is_gated)


def neighbours(network: ConvNet, chance: Random) -> Iterator[tuple[str, ConvNet]]:
    """A few children that are one move away, each with the move in words."""
    found = {network}
    for move in chance.choices(list(_MOVES), list(_MOVES.values()), k=_DRAWS):
        words, child = move(network, chance)
        if child not in found and _is_within_limits(child.graph):
            found.add(child)
            yield words, child
        if len(found) > _NEIGHBOURS:
            return


def _changed(graph: Graph, id: int, **changes: object) -> Graph:
    layers = (replace(layer, **changes) if layer.id == id else layer for layer in graph.layers)
    return replace(graph, layers=tuple(layers))


def _is_within_limits(graph: Graph) -> bool:
    fits = all(each.width <= _MOST_WIDTH and each.kernel <= _MOST_KERNEL for each in graph.layers)
    return fits and len(graph.layers) <= _MOST_LAYERS and len(graph.skips) <= _MOST_SKIPS


Move = Callable[[ConvNet, Random], tuple[str, ConvNet]]


def _at_a_layer(words: str, change: Callable[[Graph, Layer, Random], Graph]) -> Move:
    def move(network: ConvNet, chance: Random) -> tuple[str, ConvNet]:
        at = chance.randrange(len(network.graph.layers))
        graph = change(network.graph, network.graph.layers[at], chance)
        return f"{words} layer {at + 1}", replace(network, graph=graph)

    return move


def _skip(network: ConvNet, chance: Random) -> tuple[str, ConvNet]:
    graph = network.graph
    if len(graph.layers) < 2:
        return "", network
    start, end = sorted(chance.sample(range(len(graph.layers)), 2))
    kind: Literal["add", "concat"] = "add" if chance.random() < 0.5 else "concat"
    graph = add_skip(graph, graph.layers[start].id, graph.layers[end].id, kind)
    return f"{kind} skip from layer {start + 1} to {end + 1}", replace(network, graph=graph)


def _widen_stage(network: ConvNet, chance: Random) -> tuple[str, ConvNet]:
    number, stage = chance.choice(list(enumerate(network.graph.stages(), 1)))
    graph = widen(network.graph, {layer.id for layer in stage}, 1.5)
    return f"widen stage {number}", replace(network, graph=graph)


def _widen_all(network: ConvNet, chance: Random) -> tuple[str, ConvNet]:
    graph = widen(network.graph, {layer.id for layer in network.graph.layers}, 1.33)
    return "widen every stage", replace(network, graph=graph)


def _deepen_all(network: ConvNet, chance: Random) -> tuple[str, ConvNet]:
    graph = network.graph
    for *_, last in network.graph.stages():
        graph = deepen(graph, last.id, last.kernel)
    return "deepen every stage", replace(network, graph=graph)


def _retune(network: ConvNet, chance: Random) -> tuple[str, ConvNet]:
    choices: dict[str, list[float]] = {
        "rate": [min(0.6, 2 * network.rate), max(0.02, network.rate / 2)],
        "shift": [0.0, 0.06, 0.12, 0.2],
        "cutout": [0.0, 0.25, 0.4],
        "epochs": [min(2 * network.epochs, 960)],
    }
    name = chance.choice(list(choices))
    value = chance.choice(choices[name])
    return f"{name} {value:g}", replace(network, **{name: value})


#: How often each is drawn. An edit to one layer is often lost in the noise, so half are larger.
_MOVES: dict[Move, float] = {
    _at_a_layer(
        "deepen after", lambda g, at, chance: deepen(g, at.id, chance.choice([1, 3, at.kernel]))
    ): 2,
    _at_a_layer("widen", lambda graph, at, _: widen(graph, {at.id}, 2)): 2,
    _skip: 2,
    _at_a_layer("grow the kernel of", lambda graph, at, _: grow_kernel(graph, at.id)): 0.5,
    _at_a_layer("change the pooling before", lambda graph, at, _: move_pool(graph, at.id)): 0.5,
    _widen_stage: 1.5,
    _widen_all: 1,
    _deepen_all: 1,
    _retune: 3,
}
