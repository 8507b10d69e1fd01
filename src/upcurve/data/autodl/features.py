"""Between arrays and serialised `FeatureList` messages."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Literal

import numpy as np

from upcurve.data.autodl.messages import FeatureList

ListType = Literal["bytes_list", "float_list", "int64_list"]
_FLOAT = np.dtype("<f4")


def encode_steps(steps: Iterable[Sequence[object]], kind: ListType) -> bytes:
    features = [{kind: {"value": values}} for values in steps]
    return FeatureList(feature=features).SerializeToString()


def decode_steps(serialised: bytes, kind: ListType) -> list[Sequence]:
    return [getattr(step, kind).value for step in FeatureList.FromString(serialised).feature]


def encode_floats(steps: np.ndarray) -> bytes:
    """A steps x width matrix."""
    prefix = _prefix(steps.shape[1])
    if len(steps) == 1:
        return prefix + steps.astype(_FLOAT).tobytes()
    rows = np.empty((len(steps), len(prefix) + 4 * steps.shape[1]), np.uint8)
    rows[:, : len(prefix)] = np.frombuffer(prefix, np.uint8)
    rows[:, len(prefix) :].view(_FLOAT)[:] = steps
    return rows.tobytes()


def decode_floats(serialised: bytes, width: int) -> np.ndarray:
    """A steps x width matrix."""
    if (matrix := regular_floats(serialised, width)) is not None:
        return matrix
    steps = decode_steps(serialised, "float_list")
    for number, step in enumerate(steps, 1):
        if len(step) != width:
            raise ValueError(f"step {number:,} has {len(step):,} values, not {width:,}")
    return np.array(steps, np.float32).reshape(-1, width)


def regular_floats(serialised: bytes, width: int) -> np.ndarray | None:
    """The same, if all steps are laid out as `encode_floats` and TensorFlow do it.

    Each is then a prefix and the floats, so one strided copy takes them all. For speech that spares
    the parser a message for each sample.
    """
    if len(serialised) <= 4 * width:
        return None
    prefix, stride = _prefix(width), step_bytes(width)
    count, rest = divmod(len(serialised), stride)
    if rest or not serialised.startswith(prefix) or not _repeats(serialised, stride, len(prefix)):
        return None
    return np.ndarray((count, width), _FLOAT, serialised, len(prefix), (stride, 4)).copy()


def step_bytes(width: int) -> int:
    return len(_prefix(width)) + 4 * width


@cache
def _prefix(width: int) -> bytes:
    return encode_steps([[0.0] * width], "float_list")[: -4 * width]


def _repeats(data: bytes, stride: int, length: int) -> bool:
    """Whether the same `length` bytes stand at every multiple of `stride`."""
    if len(data) == stride:
        return True
    # Compared four bytes at a time. The last four overlap those before.
    for start in (*range(0, length - 4, 4), length - 4):
        words = np.ndarray(len(data) // stride, np.uint32, data, start, stride)
        if np.count_nonzero(words != words[0]):
            return False
    return True
