"""PyTorch's device and precision."""

from contextlib import AbstractContextManager
from functools import cache

import torch


def device_of(gpu: int | None) -> torch.device:
    """The GPU of that number, if there is one and this build of PyTorch can use it."""
    if gpu is not None and gpu < torch.cuda.device_count():
        torch.cuda.set_device(gpu)  # Or every worker would also hold a context on the first.
        return torch.device("cuda", gpu)
    return torch.device("cpu")


@cache
def start_gpu(gpu: int) -> None:
    """CUDA and its libraries take a second to load, which would be all of a short slice."""
    device = device_of(gpu)
    x = torch.ones(8, 8, 3, 3, device=device, requires_grad=True)
    with mixed_precision(device):
        made = torch.nn.functional.conv2d(x, x).flatten(1)
        (made @ made).sum().backward()


def mixed_precision(device: torch.device) -> AbstractContextManager[object]:
    """Bfloat16 on GPUs that compute in it. It has float32's range, so it needs no loss scaling."""
    is_native = device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)
    return torch.autocast(device.type, torch.bfloat16, enabled=is_native)
