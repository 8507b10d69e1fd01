"""Random changes to a whole batch of (batch, height, width, channels) grids, on its own device."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Augment(nn.Module):
    """Shifts, erases and, where that keeps the label, mirrors. Does nothing outside training."""

    mirrors: Tensor

    def __init__(self, shift: float, cutout: float = 0) -> None:
        super().__init__()
        self._shift, self._cutout = shift, cutout
        self.register_buffer("mirrors", torch.tensor(False))

    def adapt(self, x: Tensor, y: Tensor) -> None:
        """Mirror only if the classes' average pictures are symmetric: a cat's is, a 2's is not."""
        small = functional.adaptive_avg_pool2d(x[:2000].permute(0, 3, 1, 2).float(), 8)
        small, y = small - small.mean(dim=0), y[:2000] - y[:2000].mean(dim=0)
        # Products between two halves of the sample, in which the noise of each cancels.
        one, other = (torch.einsum("nk,nchw->kchw", y[i::2], small[i::2]) for i in (0, 1))
        lopsided = ((one - one.flip(3)) * (other - other.flip(3))).sum() / 4
        self.mirrors.fill_(bool(lopsided < 0.05 * (one * other).sum()))

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x
        batch, height, width, _ = x.shape
        rows, columns = (self._shifted(batch, side, x.device) for side in (height, width))
        flipped = (torch.rand(batch, 1, device=x.device) < 0.5) & self.mirrors
        columns = torch.where(flipped, width - 1 - columns, columns)
        starts = torch.arange(batch, device=x.device)[:, None, None] * height
        places = (starts + rows[:, :, None]) * width + columns[:, None, :]
        x = x.flatten(0, 2).index_select(0, places.flatten()).view(x.shape)
        if self._cutout:
            down, across = (self._band(batch, side, x.device) for side in (height, width))
            x = x.masked_fill((down[:, :, None] & across[:, None, :])[..., None], 128)
        return x

    def _shifted(self, batch: int, side: int, device: torch.device) -> Tensor:
        most = round(self._shift * side)
        shifts = torch.randint(-most, most + 1, (batch, 1), device=device)
        places = (torch.arange(side, device=device) + shifts).abs()
        return side - 1 - (side - 1 - places).abs()  # Reflected at both edges.

    def _band(self, batch: int, side: int, device: torch.device) -> Tensor:
        centres = side * torch.rand(batch, 1, device=device)
        return (torch.arange(side, device=device) - centres).abs() < self._cutout * side / 2
