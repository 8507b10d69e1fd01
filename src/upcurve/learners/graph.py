"""A convolutional network as plain data: a chain of layers, and skips between them.

A stem feeds the first layer, and the last feeds a global max pool and a linear head. The graph has
as many dimensions as the grid that it is trained on.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, Self

from msgspec import Struct

#: The width of a token's embedding.
EMBEDDING = 64


class Layer(Struct, frozen=True, omit_defaults=True):
    """Convolution, batch norm and GELU."""

    #: It stays the same through every morphism, so a child finds its parent's weights by it.
    id: int
    width: int
    kernel: int
    #: Whether it first halves each axis.
    pools: bool = False
    #: A gated layer adds its output, scaled, to its input. So it keeps its input's width and size.
    is_gated: bool = False


class Skip(Struct, frozen=True):
    """From the output of one layer to the output of a later one, through a 1 x 1 convolution."""

    start: int
    end: int
    kind: Literal["add", "concat"]


class Graph(Struct, frozen=True, omit_defaults=True, cache_hash=True):
    layers: tuple[Layer, ...]
    #: Those that end at one layer are merged in this order.
    skips: tuple[Skip, ...] = ()
    #: The stem's stride.
    stride: int = 2
    #: Above 0, the grid holds token numbers below this, and the stem is their embedding.
    vocabulary: int = 0

    @classmethod
    def of_stages(cls, *widths: int, kernel: int = 3, stride: int = 2, vocabulary: int = 0) -> Self:
        """Two layers for each stage. A strided stem stands in for the first of them."""
        plan = [(width, pools) for width in widths for pools in (True, False)][stride - 1 :]
        layers = (Layer(id, width, kernel, pools) for id, (width, pools) in enumerate(plan))
        return cls(tuple(layers), (), stride, vocabulary)

    def position(self, id: int) -> int:
        return [layer.id for layer in self.layers].index(id)

    def layer(self, id: int) -> Layer:
        return self.layers[self.position(id)]

    def pools_within(self, skip: Skip) -> int:
        spanned = self.layers[self.position(skip.start) + 1 : self.position(skip.end) + 1]
        return sum(layer.pools for layer in spanned)

    def stages(self) -> Iterator[tuple[Layer, ...]]:
        """The runs of layers that work at one resolution."""
        starts = (at for at, layer in enumerate(self.layers) if layer.pools and at)
        return (self.layers[a:b] for a, b in pairwise([0, *starts, len(self.layers)]))

    def stem_width(self, channels: int, axes: int) -> int:
        return EMBEDDING if self.vocabulary else 2 * channels * 2**axes

    def products(self, places: float, channels: int, axes: int) -> float:
        """Multiplications for one example."""
        before, total = self.stem_width(channels, axes), 0.0
        places /= self.stride**axes
        for layer in self.layers:
            places = max(1, places / 2**axes if layer.pools else places)
            inputs = before * layer.kernel**axes
            for skip in self.skips:
                if skip.end == layer.id:
                    inputs += self.layer(skip.start).width + layer.width * (skip.kind == "concat")
            total, before = total + places * inputs * layer.width, layer.width
        return total

    def describe(self) -> str:
        widths = "/".join(str(max(layer.width for layer in stage)) for stage in self.stages())
        is_plain = not self.skips and not any(layer.is_gated for layer in self.layers)
        return widths if is_plain else f"{widths} ({len(self.layers)} layers{self._skips()})"

    def _skips(self) -> str:
        return f", {len(self.skips)} skip{'s' * (len(self.skips) > 1)}" if self.skips else ""
