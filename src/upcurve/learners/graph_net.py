"""A graph as a PyTorch module, and how it takes over the weights of an ancestor."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from upcurve.learners.graph import Graph, Layer, Skip


class GraphNet(nn.Module):
    """From grids with their channels last to scores."""

    def __init__(self, graph: Graph, axes: int, channels: int, head: nn.Linear) -> None:
        super().__init__()
        before = graph.stem_width(channels, axes)
        self.stem = (
            _Embedding(graph, before)
            if graph.vocabulary
            else _Whitening(axes, channels, before, graph.stride)
        )
        self.layers = nn.ModuleDict()
        for layer in graph.layers:
            self.layers[str(layer.id)], before = _Layer(layer, axes, before), layer.width
        self.skips = nn.ModuleDict({_name(skip): _Skip(skip, graph, axes) for skip in graph.skips})
        self.head, self._graph = head, graph
        if axes > 1:
            self.layers.to(memory_format=(torch.channels_last, torch.channels_last_3d)[axes - 2])

    def forward(self, x: Tensor) -> Tensor:
        outputs: dict[int, Tensor] = {}
        x = self.stem(x)
        for layer in self._graph.layers:
            x = self.layers[str(layer.id)](x)
            for skip in self._graph.skips:
                if skip.end == layer.id:
                    x = self.skips[_name(skip)](x, outputs[skip.start])
            outputs[layer.id] = x
        return self.head(x.flatten(2).max(dim=2).values / 3)


@torch.no_grad()
def inherit(child: nn.Module, parent: Mapping[str, Tensor]) -> None:
    """Make a new module compute what its ancestor did.

    Every new path gets exactly one factor of zero, since two in series would have no gradient: a
    new layer's gate, a new skip's weights, or the weights that read a new channel.
    """
    for name, new in child.state_dict().items():
        if (old := parent.get(name)) is None:
            if name.endswith(".gate"):
                new.zero_()
        elif old.ndim == 0:
            new.copy_(old)
        else:
            # Channels are added at the end, and a kernel grows on every side.
            new[: len(old)] = 0
            for axis, size in enumerate(old.shape):
                new = new.narrow(axis, (new.shape[axis] - size) // 2 if axis > 1 else 0, size)
            new.copy_(old)


class _Layer(nn.Module):
    def __init__(self, layer: Layer, axes: int, before: int) -> None:
        super().__init__()
        self._pools = int(layer.pools)
        self.convolution = _of(axes, nn, "Conv")(
            before, layer.width, layer.kernel, padding=layer.kernel // 2, bias=False
        )
        if before <= layer.width:
            nn.init.dirac_(self.convolution.weight.data[:before])
        self.norm = _of(axes, nn, "BatchNorm")(layer.width, momentum=0.2)
        self.norm.weight.requires_grad_(False)
        self.gate = nn.Parameter(torch.ones(layer.width)) if layer.is_gated else None

    def forward(self, x: Tensor) -> Tensor:
        made = functional.gelu(self.norm(self.convolution(_pooled(x, self._pools))))
        return made if self.gate is None else x + _spread(self.gate.to(x.dtype), x.ndim - 1) * made


class _Skip(nn.Module):
    """Starts as the identity on the main path."""

    def __init__(self, skip: Skip, graph: Graph, axes: int) -> None:
        super().__init__()
        self._pools, width = graph.pools_within(skip), graph.layer(skip.end).width
        # Two halves of one convolution, kept apart so that each can grow at its end.
        self.main = nn.Parameter(torch.eye(width)) if skip.kind == "concat" else None
        self.branch = nn.Parameter(torch.zeros(width, graph.layer(skip.start).width))

    def forward(self, x: Tensor, source: Tensor) -> Tensor:
        source, convolve = _pooled(source, self._pools), _of(x.ndim - 2, functional, "conv")
        if self.main is None:
            return x + convolve(source, _spread(self.branch, x.ndim))
        weight = torch.cat([self.main, self.branch], dim=1)
        return convolve(torch.cat([x, source], dim=1), _spread(weight, x.ndim))


class _Whitening(nn.Module):
    """The uncorrelated components of each patch, with both signs. It is never trained."""

    def __init__(self, axes: int, channels: int, width: int, stride: int) -> None:
        super().__init__()
        self.convolution = _of(axes, nn, "Conv")(channels, width, 2, stride).requires_grad_(False)

    def forward(self, x: Tensor) -> Tensor:
        return functional.gelu(self.convolution(x.movedim(-1, 1).to(self.convolution.weight.dtype)))

    def adapt(self, x: Tensor) -> None:
        weight, patches = self.convolution.weight, x[: max(1, 2**19 // x[0].numel())].float()
        for axis in range(1, x.ndim - 1):
            patches = patches.unfold(axis, 2, 1)
        patches = patches.reshape(-1, math.prod(weight.shape[1:])).T
        variances, directions = torch.linalg.eigh(torch.cov(patches))
        # A sequence's weakest components are mostly noise, and a picture's are its edges.
        floor = (0.1 if x.ndim == 3 else 5e-4) * variances.mean() + 1e-6
        filters = directions.T / (variances.clamp(min=0) + floor).sqrt()[:, None]
        filters = torch.cat([filters, -filters])
        weight.copy_(filters.view(weight.shape))
        self.convolution.bias.copy_(-filters @ patches.mean(dim=1))


class _Embedding(nn.Module):
    def __init__(self, graph: Graph, width: int) -> None:
        super().__init__()
        self._stride = graph.stride
        self.table = nn.Embedding(graph.vocabulary, width)
        self.table.weight.data /= 10  # So that a word that was never seen says little.

    def forward(self, x: Tensor) -> Tensor:
        return _pooled(self.table(x[..., 0]).movedim(-1, 1), self._stride - 1)

    def adapt(self, x: Tensor) -> None:
        """It takes nothing from the data before training."""


def _name(skip: Skip) -> str:
    return f"{skip.kind}-{skip.start}-{skip.end}"


def _of(axes: int, module: object, name: str) -> Any:
    return getattr(module, f"{name}{axes}d")


def _pooled(x: Tensor, times: int) -> Tensor:
    return _of(x.ndim - 2, functional, "max_pool")(x, 2**times, ceil_mode=True) if times else x


def _spread(weight: Tensor, dimensions: int) -> Tensor:
    return weight.view(*weight.shape, *[1] * (dimensions - weight.ndim))
