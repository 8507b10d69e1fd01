"""A small convolutional network trained from scratch, after Keller Jordan's CIFAR-10 recipe."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from upcurve.learners.augment import Augment
from upcurve.learners.network import NetworkLearner, Recipe
from upcurve.learners.optimisers import AdamW, Muon
from upcurve.learners.specs import ConvNet


class ConvNetLearner(NetworkLearner[ConvNet]):
    def build(self, shape: Sequence[int], is_new: bool) -> nn.Module:
        return _Net(self.spec, shape[-1], self.head(self.spec.widths[-1]))

    def adapt(self, module: nn.Module, x: Tensor, y: Tensor) -> None:
        assert isinstance(module, _Net)
        module.augment.adapt(x, y)
        _whiten(module.stem, x[: max(1, 2**19 // x[0].numel())])

    def recipe(self, module: nn.Module, rows: int, device: torch.device) -> Recipe:
        trained = [p for p in module.parameters() if p.requires_grad]
        filters = Muon([p for p in trained if p.ndim == 4], self.spec.rate)
        rest = AdamW([p for p in trained if p.ndim < 4], self.spec.rate / 5)
        batch = min(1024 if device.type == "cuda" else 128, max(32, rows // 32))
        return Recipe([filters, rest], batch, least_steps=600, label_smoothing=0.15)


class _Net(nn.Module):
    def __init__(self, spec: ConvNet, channels: int, head: nn.Linear) -> None:
        super().__init__()
        self.augment = Augment(spec.shift, spec.cutout)
        self.stem = nn.Conv2d(channels, 8 * channels, 2, spec.stride).requires_grad_(False)
        layers: list[nn.Module] = []
        before = self.stem.out_channels
        for stage, width in enumerate(spec.widths):
            layers += _unit(before, width, pools=stage > 0 or spec.stride == 1)
            if stage > 0 or spec.stride == 1:
                layers += _unit(width, width, pools=False)
            before = width
        self.body, self.head = nn.Sequential(*layers), head
        self.to(memory_format=torch.channels_last)

    def forward(self, x: Tensor) -> Tensor:
        if not self.training and self.augment.mirrors:
            return (self._scores(x) + self._scores(x.flip(2))) / 2
        return self._scores(self.augment(x))

    def _scores(self, x: Tensor) -> Tensor:
        features = self.body(self.stem(x.permute(0, 3, 1, 2).float()).relu_())
        return self.head(functional.max_pool2d(features, features.shape[2:]).flatten(1) / 3)


def _unit(before: int, width: int, pools: bool) -> list[nn.Module]:
    convolution = nn.Conv2d(before, width, 3, padding=1, bias=False)
    nn.init.dirac_(convolution.weight.data[:before])
    norm = nn.BatchNorm2d(width, momentum=0.2)
    norm.weight.requires_grad_(False)
    return [convolution, *([nn.MaxPool2d(2, ceil_mode=True)] if pools else []), norm, nn.GELU()]


def _whiten(stem: nn.Conv2d, sample: Tensor) -> None:
    """Make the stem's outputs the uncorrelated components of a patch, with both signs."""
    patches = functional.unfold(sample.permute(0, 3, 1, 2).float(), 2).transpose(0, 1).flatten(1)
    variances, directions = torch.linalg.eigh(torch.cov(patches))
    filters = directions.T / (variances + 5e-4 * variances.mean() + 1e-6).sqrt()[:, None]
    filters = torch.cat([filters, -filters])
    assert stem.bias is not None
    stem.weight.copy_(filters.view(stem.weight.shape))
    stem.bias.copy_(-filters @ patches.mean(dim=1))
