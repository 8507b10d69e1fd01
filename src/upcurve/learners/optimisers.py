"""Optimisers whose rate is scaled at each step.

They call PyTorch's functional updates because the first use of a `torch.optim` class imports the
compiler, which takes two seconds.
"""

from collections.abc import Iterable
from typing import Protocol

import torch
from torch import Tensor
from torch.optim.adamw import adamw


class Optimiser(Protocol):
    def step(self, scale: float) -> None: ...


class AdamW:
    def __init__(self, parameters: Iterable[Tensor], rate: float, decay: float = 0.01) -> None:
        self._rate, self._decay = rate, decay
        self._slots = [
            (p, torch.zeros_like(p), torch.zeros_like(p), torch.zeros((), device=p.device))
            for p in parameters
            if p.requires_grad
        ]

    @torch.no_grad()
    def step(self, scale: float) -> None:
        slots = [(p, p.grad, *moments) for p, *moments in self._slots if p.grad is not None]
        parameters, gradients, means, squares, steps = map(list, zip(*slots, strict=True))
        adamw(
            parameters, gradients, means, squares, [], steps, fused=True, amsgrad=False,
            beta1=0.9, beta2=0.99, lr=self._rate * scale, weight_decay=self._decay, eps=1e-8,
            maximize=False,
        )  # fmt: skip


class Muon:
    """Steps along the orthogonalised momentum (Jordan and others, 2024).

    It also holds each filter bank at a fixed norm, so it is only for convolutions that a batch norm
    follows.
    """

    def __init__(self, parameters: Iterable[Tensor], rate: float, momentum: float = 0.6) -> None:
        self._rate, self._momentum = rate, momentum
        self._slots = [(p, torch.zeros_like(p)) for p in parameters]

    @torch.no_grad()
    def step(self, scale: float) -> None:
        for weight, velocity in self._slots:
            assert weight.grad is not None
            velocity.mul_(self._momentum).add_(weight.grad)
            direction = weight.grad.add(velocity, alpha=self._momentum)
            update = _orthogonalise(direction.reshape(len(weight), -1)).view(weight.shape)
            weight.mul_(len(weight) ** 0.5 / weight.norm()).sub_(update, alpha=self._rate * scale)


def _orthogonalise(matrix: Tensor) -> Tensor:
    """Push every singular value towards 1 with three Newton-Schulz steps."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalise(matrix.T).T.contiguous()
    x = matrix / (matrix.norm() + 1e-12)
    for _ in range(3):
        gram = x @ x.T
        x = torch.addmm(
            x, torch.addmm(gram, gram, gram, beta=-4.7750, alpha=2.0315), x, beta=3.4445
        )
    return x
