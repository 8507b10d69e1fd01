"""A pretrained encoder, trained further with a new output layer."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from upcurve.learners.augment import Augment
from upcurve.learners.network import NetworkLearner, Recipe
from upcurve.learners.optimisers import AdamW
from upcurve.learners.specs import FineTune
from upcurve.pretrained.backbone import load_backbone
from upcurve.pretrained.catalogue import ENCODERS


class FineTuneLearner(NetworkLearner[FineTune]):
    def build(self, shape: Sequence[int], is_new: bool) -> nn.Module:
        backbone = load_backbone(self.spec.encoder, self.context.encoders, with_weights=is_new)
        for layer in backbone.modules():
            # Most of a vocabulary is never seen, and updating it would be most of a step's work.
            if isinstance(layer, nn.Embedding):
                layer.requires_grad_(False)
        head = self.head(ENCODERS[self.spec.encoder].width)
        nn.init.zeros_(head.weight)  # No gradient disturbs the encoder until the head has learnt.
        return _Tuned(Augment(shift=0.1) if len(shape) > 1 else nn.Identity(), backbone, head)

    def adapt(self, module: nn.Module, x: Tensor, y: Tensor) -> None:
        if isinstance(module.augment, Augment):
            module.augment.adapt(x[:1000], y[:1000])

    def recipe(self, module: nn.Module, rows: int, device: torch.device) -> Recipe:
        assert isinstance(module, _Tuned)
        rate = self.spec.rate * ENCODERS[self.spec.encoder].tuning_rate
        optimisers = [
            AdamW(module.backbone.parameters(), rate),
            AdamW(module.head.parameters(), 2e-3),
        ]
        return Recipe(optimisers, 64 if device.type == "cuda" else 32, least_steps=100)


class _Tuned(nn.Module):
    def __init__(self, augment: nn.Module, backbone: nn.Module, head: nn.Linear) -> None:
        super().__init__()
        self.augment, self.backbone, self.head = augment, backbone, head

    def forward(self, x: Tensor) -> Tensor:
        features = self._features(self.augment(x))
        return self.head(functional.layer_norm(features, features.shape[1:]))

    def _features(self, x: Tensor) -> Tensor:
        if x.ndim > 2 or x.is_cuda or len(x) < 16:
            return self.backbone(x)
        # On a CPU padding costs as much as text, so sequences of like length go through together.
        order = (x >= 0).sum(dim=1).argsort()
        return torch.cat([self.backbone(x[rows]) for rows in order.chunk(3)])[order.argsort()]
