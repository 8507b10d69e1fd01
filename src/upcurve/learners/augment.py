"""Random changes to a whole batch of grids, on its own device. Channels are the last axis."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional


def nudged(x: Tensor) -> Tensor:
    """Pictures or frames, moved one pixel up and to the left."""
    for axis in (-3, -2):
        x = torch.cat([x.narrow(axis, 1, x.shape[axis] - 1), x.narrow(axis, -2, 1)], axis)
    return x


class Augment(nn.Module):
    """Shifts, erases and, where that keeps the label, mirrors. Does nothing outside training.

    Only the width of a picture or a frame is ever mirrored, and never time.
    """

    mirrors: Tensor

    def __init__(self, shift: float, cutout: float = 0) -> None:
        super().__init__()
        self._shift, self._cutout = shift, cutout
        self.register_buffer("mirrors", torch.tensor(False))

    def adapt(self, x: Tensor, y: Tensor) -> None:
        """Mirror only if the classes' average pictures are symmetric: a cat's is, a 2's is not."""
        if x.ndim < 4:
            return
        x, y = x[:2000], y[:2000] - y[:2000].mean(dim=0)
        planes = x.movedim(-1, 1).flatten(1, -3)
        small = torch.cat([functional.adaptive_avg_pool2d(p.float(), 8) for p in planes.split(64)])
        small -= small.mean(dim=0)
        # Products between two halves of the sample, in which the noise of each cancels.
        one, other = (torch.einsum("nk,nchw->kchw", y[i::2], small[i::2]) for i in (0, 1))
        lopsided = ((one - one.flip(3)) * (other - other.flip(3))).sum() / 4
        self.mirrors.fill_(bool(lopsided < 0.05 * (one * other).sum()))

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x
        batch, *sides, channels = x.shape
        # Build each value's source, and whether it is erased, one axis at a time.
        places = torch.arange(batch, device=x.device)[:, None]
        erased = torch.ones_like(places, dtype=torch.bool)
        for axis, side in enumerate(sides):
            sources = self._shifted(batch, side, x.device)
            if axis == len(sides) - 1:
                flipped = (torch.rand(batch, 1, device=x.device) < 0.5) & self.mirrors
                sources = torch.where(flipped, side - 1 - sources, sources)
            places = (places[:, :, None] * side + sources[:, None]).flatten(1)
            if self._cutout:
                erased = (erased[:, :, None] & self._band(batch, side, x.device)[:, None]).flatten(
                    1
                )
        moved = x.reshape(batch * math.prod(sides), channels).index_select(0, places.flatten())
        if self._cutout:
            moved.masked_fill_(erased.view(-1, 1), 0 if x.is_floating_point() else 128)
        return moved.view(x.shape)

    def _shifted(self, batch: int, side: int, device: torch.device) -> Tensor:
        most = round(self._shift * side)
        shifts = torch.randint(-most, most + 1, (batch, 1), device=device)
        places = (torch.arange(side, device=device) + shifts).abs()
        return side - 1 - (side - 1 - places).abs()  # Reflected at both edges.

    def _band(self, batch: int, side: int, device: torch.device) -> Tensor:
        centres = side * torch.rand(batch, 1, device=device)
        return (torch.arange(side, device=device) - centres).abs() < self._cutout * side / 2
