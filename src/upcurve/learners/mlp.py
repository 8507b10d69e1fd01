"""A multilayer perceptron on a dense matrix."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from upcurve.learners.network import NetworkLearner, Recipe
from upcurve.learners.optimisers import AdamW
from upcurve.learners.specs import Mlp


class MlpLearner(NetworkLearner[Mlp]):
    def build(self, shape: Sequence[int], is_new: bool) -> nn.Module:
        layers: list[nn.Module] = []
        for before in [shape[0]] + [self.spec.width] * (self.spec.depth - 1):
            layers += [nn.Linear(before, self.spec.width), nn.SiLU(), nn.Dropout(self.spec.dropout)]
        return nn.Sequential(*layers, self.head(self.spec.width))

    def adapt(self, module: nn.Module, x: Tensor, y: Tensor) -> None:
        """Start the first layer's outputs at mean 0 and variance 1, whatever the inputs' scale."""
        first = next(layer for layer in module.children() if isinstance(layer, nn.Linear))
        first.weight.div_(first(x).std(dim=0, correction=0).mean() + 1e-3)
        first.bias.sub_(first(x).mean(dim=0))

    def recipe(self, module: nn.Module, rows: int, device: torch.device) -> Recipe:
        batch = min(1024 if device.type == "cuda" else 256, max(32, rows // 32))
        optimiser = AdamW(module.parameters(), self.spec.rate, decay=0.05)
        return Recipe([optimiser], batch, least_steps=8 * self.spec.epochs, label_smoothing=0)
