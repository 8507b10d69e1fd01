"""What this process may use. A container's limits count, and not its host's size."""

import ctypes
import os
from pathlib import Path

import psutil
from msgspec import Struct

from upcurve.errors import InputError

#: The name of the supervisor's own machine.
HERE = "here"
#: More threads than this do nothing for one job.
MOST_CORES_A_JOB = 16
_CGROUP = Path("/sys/fs/cgroup")


class Hardware(Struct, frozen=True):
    cores: int
    gpus: int
    #: Bytes, for all workers together.
    memory: int


def claim(cores: int | None, gpus: int | None, memory: int | None) -> Hardware:
    """What the user asked for, or all there is."""
    present = Hardware(available_cores(), 0 if gpus == 0 else available_gpus(), available_memory())
    if cores is not None and not 1 <= cores <= present.cores:
        raise InputError(f"Asked for {cores} CPUs; this machine has from 1 to {present.cores}.")
    if gpus is not None and not 0 <= gpus <= present.gpus:
        raise InputError(
            f"Asked for {gpus} GPUs; this machine has {present.gpus} that PyTorch can use."
        )
    return Hardware(
        cores or present.cores,
        present.gpus if gpus is None else gpus,
        min(memory, present.memory) if memory else int(0.8 * present.memory),
    )


def available_cores(cgroup: Path = _CGROUP) -> int:
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    quota = _limits(cgroup, "cpu.max", "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")
    return max(1, min(cores, quota[0] // quota[1])) if len(quota) == 2 else cores


def available_memory(cgroup: Path = _CGROUP) -> int:
    limits = _limits(cgroup, "memory.max", "memory/memory.limit_in_bytes")
    return min([psutil.virtual_memory().total, *limits])


def available_gpus() -> int:
    """Asks NVIDIA's driver, which honours CUDA_VISIBLE_DEVICES, to avoid importing PyTorch."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return 0
    count = ctypes.c_int()
    from importlib.metadata import version

    if version("torch").endswith("+cpu"):
        return 0
    return 0 if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)) else count.value


def _limits(cgroup: Path, *names: str) -> list[int]:
    """The numbers in whichever of these files exist. "max" and -1 mean no limit."""
    paths = [cgroup / name for name in names]
    return [
        int(w) for path in paths if path.exists() for w in path.read_text().split() if w.isdigit()
    ]
