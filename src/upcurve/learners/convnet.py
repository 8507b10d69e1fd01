"""A small convolutional network trained from scratch, after Keller Jordan's airbench recipe.

It has as many dimensions as its grid: one for a sequence, two for a picture, three for video.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from upcurve.learners.augment import Augment
from upcurve.learners.network import NetworkLearner, Recipe
from upcurve.learners.optimisers import AdamW, Muon
from upcurve.learners.specs import ConvNet


class ConvNetLearner(NetworkLearner[ConvNet]):
    def build(self, shape: Sequence[int], is_new: bool) -> nn.Module:
        return _Net(self.spec, len(shape) - 1, shape[-1], self.head(self.spec.widths[-1]))

    def adapt(self, module: nn.Module, x: Tensor, y: Tensor) -> None:
        assert isinstance(module, _Net)
        module.augment.adapt(x, y)
        _whiten(module.stem, x[: max(1, 2**19 // x[0].numel())])

    def recipe(self, module: nn.Module, rows: int, device: torch.device) -> Recipe:
        trained = [p for p in module.parameters() if p.requires_grad]
        filters = Muon([p for p in trained if p.ndim > 2], self.spec.rate)
        rest = AdamW([p for p in trained if p.ndim <= 2], self.spec.rate / 5)
        batch = min(1024 if device.type == "cuda" else 128, max(32, rows // 32))
        return Recipe([filters, rest], batch, least_steps=600, label_smoothing=0.15)


class _Net(nn.Module):
    def __init__(self, spec: ConvNet, axes: int, channels: int, head: nn.Linear) -> None:
        super().__init__()
        self.augment = Augment(spec.shift, spec.cutout)
        self.stem = _layer("Conv", axes)(channels, 2 * channels * 2**axes, 2, spec.stride)
        self.stem.requires_grad_(False)
        layers: list[nn.Module] = []
        before = self.stem.out_channels
        for stage, width in enumerate(spec.widths):
            is_full = stage > 0 or spec.stride == 1  # A strided stem stands in for the first pool.
            layers += _unit(axes, before, width, pools=is_full)
            layers += _unit(axes, width, width, pools=False) if is_full else []
            before = width
        self.body, self.head = nn.Sequential(*layers), head
        if axes > 1:
            self.to(memory_format=torch.channels_last if axes == 2 else torch.channels_last_3d)

    def forward(self, x: Tensor) -> Tensor:
        if not self.training and self.augment.mirrors:
            return (self._scores(x) + self._scores(x.flip(-2))) / 2
        return self._scores(self.augment(x))

    def _scores(self, x: Tensor) -> Tensor:
        features = self.body(self.stem(x.movedim(-1, 1).float()).relu_())
        return self.head(features.flatten(2).max(dim=2).values / 3)


def _layer(name: str, axes: int) -> Any:
    return getattr(nn, f"{name}{axes}d")


def _unit(axes: int, before: int, width: int, pools: bool) -> list[nn.Module]:
    kernel = ConvNet.kernel(axes)
    convolution = _layer("Conv", axes)(before, width, kernel, padding=kernel // 2, bias=False)
    if before <= width:
        nn.init.dirac_(convolution.weight.data[:before])
    norm = _layer("BatchNorm", axes)(width, momentum=0.2)
    norm.weight.requires_grad_(False)
    pool = [_layer("MaxPool", axes)(2, ceil_mode=True)] if pools else []
    # Pooling first, and ReLU, learn less from an example than the original's order and GELU, but
    # see twice as many in the time.
    return [*pool, convolution, norm, nn.ReLU(inplace=True)]


def _whiten(stem: Any, sample: Tensor) -> None:
    """Make the stem's outputs the uncorrelated components of a patch, with both signs."""
    patches = sample.float()
    for axis in range(1, sample.ndim - 1):
        patches = patches.unfold(axis, 2, 1)
    patches = patches.reshape(-1, math.prod(stem.weight.shape[1:])).T
    variances, directions = torch.linalg.eigh(torch.cov(patches))
    # A sequence's weakest components are mostly noise, and a picture's are its edges.
    floor = (0.1 if sample.ndim == 3 else 5e-4) * variances.mean() + 1e-6
    filters = directions.T / (variances.clamp(min=0) + floor).sqrt()[:, None]
    filters = torch.cat([filters, -filters])
    stem.weight.copy_(filters.view(stem.weight.shape))
    stem.bias.copy_(-filters @ patches.mean(dim=1))
