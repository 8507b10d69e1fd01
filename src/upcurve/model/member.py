"""One trained candidate, and its file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from safetensors.numpy import load, save, save_file

from upcurve.context import Rows, State, prefixed, within
from upcurve.learners.base import Learner
from upcurve.model.candidate import Candidate
from upcurve.views.base import View, join

#: Features, by the identities of the view and the state that made them.
Transformed = dict[tuple[int, int], Rows]


def save_state(state: State, path: Path) -> None:
    save_file(_contiguous(state), path)


def _contiguous(state: State) -> State:
    """Safetensors writes an array's memory as it lies, whatever its strides."""
    return {name: np.require(array, requirements="C") for name, array in state.items()}


@dataclass(frozen=True)
class Fit:
    """What the views and the learner learnt from one set of training rows."""

    views: Sequence[State]
    learner: State


class Scorer:
    """A fit made ready to predict."""

    def __init__(self, fit: Fit, views: Sequence[View], learner: Learner) -> None:
        self._views = list(zip(views, fit.views, strict=True))
        self._predict = learner.predictor(fit.learner)

    def __call__(self, extracted: Sequence[Rows], shared: Transformed | None = None) -> np.ndarray:
        """`shared` holds what other scorers have made of the same rows."""
        shared, blocks = {} if shared is None else shared, []
        for (view, state), rows in zip(self._views, extracted, strict=True):
            if (key := (id(view), id(state))) not in shared:
                shared[key] = view.transform(state, rows)
            blocks.append(shared[key])
        return self._predict(join(blocks))


@dataclass(frozen=True)
class Member:
    """Its scores are the mean of its fits' scores, times `scale`, plus `bias`."""

    candidate: Candidate
    fits: Sequence[Fit]
    scale: np.ndarray
    bias: np.ndarray

    def save(self, path: Path) -> None:
        save_state(self._arrays(), path)

    def encode(self) -> bytes:
        return save(_contiguous(self._arrays()))

    def _arrays(self) -> State:
        header = msgspec.json.encode((self.candidate, len(self.fits)))
        arrays = {"header": np.frombuffer(header, np.uint8), "scale": self.scale, "bias": self.bias}
        for number, fit in enumerate(self.fits):
            arrays |= prefixed(fit.learner, f"fit{number}.learner.")
            for index, state in enumerate(fit.views):
                arrays |= prefixed(state, f"fit{number}.view{index}.")
        return arrays

    @classmethod
    def load(cls, path: Path) -> "Member":
        return cls.decode(path.read_bytes())

    @classmethod
    def decode(cls, content: bytes) -> "Member":
        arrays = load(content)
        candidate, count = msgspec.json.decode(arrays["header"].data, type=tuple[Candidate, int])
        fits = [
            Fit(
                [within(arrays, f"fit{number}.view{i}.") for i in range(len(candidate.views))],
                within(arrays, f"fit{number}.learner."),
            )
            for number in range(count)
        ]
        return cls(candidate, fits, arrays["scale"], arrays["bias"])
