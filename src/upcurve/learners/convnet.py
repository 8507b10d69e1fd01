"""Training a graph from scratch or from an ancestor, after Keller Jordan's airbench recipe."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from upcurve.learners.augment import Augment, nudged
from upcurve.learners.graph_net import GraphNet, inherit
from upcurve.learners.network import NetworkLearner, Recipe
from upcurve.learners.optimisers import AdamW, Muon, Optimiser
from upcurve.learners.specs import ConvNet


class ConvNetLearner(NetworkLearner[ConvNet]):
    def build(self, shape: Sequence[int], is_new: bool) -> nn.Module:
        graph = self.spec.graph
        net = GraphNet(graph, len(shape) - 1, shape[-1], self.head(graph.layers[-1].width))
        return _Augmented(Augment(self.spec.shift, self.spec.cutout), net)

    def adapt(self, module: nn.Module, x: Tensor, y: Tensor) -> None:
        assert isinstance(module, _Augmented)
        module.augment.adapt(x, y)
        module.net.stem.adapt(x)

    def inherit(self, module: nn.Module, weights: Mapping[str, Tensor]) -> None:
        inherit(module, weights)

    def recipe(self, module: nn.Module, rows: int, device: torch.device) -> Recipe:
        assert isinstance(module, _Augmented)
        net, rate = module.net, self.spec.rate
        filters = [p for p in net.layers.parameters() if p.ndim > 1]
        vectors = [p for p in net.layers.parameters() if p.ndim == 1]
        optimisers: list[Optimiser] = [
            Muon(filters, rate),
            AdamW([*vectors, *net.stem.parameters(), *net.head.parameters()], rate / 8),
            # No batch norm follows a skip, to absorb a change in its scale.
            *([AdamW(net.skips.parameters(), rate / 100, decay=0)] if net.skips else []),
        ]
        # The more filters, the more a step of Muon costs beside its examples.
        on_cpu = 128 if sum(map(torch.numel, filters)) < 400_000 else 256
        batch = min(1024 if device.type == "cuda" else on_cpu, max(32, rows // 32))
        return Recipe(optimisers, batch, least_steps=600, label_smoothing=0.15, full_rate_steps=300)


class _Augmented(nn.Module):
    def __init__(self, augment: Augment, net: GraphNet) -> None:
        super().__init__()
        self.augment, self.net = augment, net

    def forward(self, x: Tensor) -> Tensor:
        if not self.training and self.augment.mirrors:
            # Moved by a pixel as well, the mirror image meets the stem's stride differently.
            return (self.net(x) + self.net(nudged(x.flip(-2)))) / 2
        return self.net(self.augment(x))
