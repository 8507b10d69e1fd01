"""What views and learners are given to work with, and what they keep."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from upcurve.allowance import Cores

if TYPE_CHECKING:
    import numpy as np

#: All that a fitted view or learner consists of. It is stored as safetensors.
State: TypeAlias = "dict[str, np.ndarray]"
#: A NumPy array or a SciPy CSR matrix with one row for each example.
Rows: TypeAlias = Any


@dataclass(frozen=True)
class Context:
    #: A folder with a subfolder of files for each encoder.
    encoders: Path
    cores: Cores
    gpu: int | None = None


def within(state: State, prefix: str) -> State:
    """The part of a state that `prefixed` put under `prefix`."""
    return {name[len(prefix) :]: array for name, array in state.items() if name.startswith(prefix)}


def prefixed(state: State, prefix: str) -> State:
    return {prefix + name: array for name, array in state.items()}
