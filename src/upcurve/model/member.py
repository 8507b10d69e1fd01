"""One trained candidate, and its file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from safetensors.numpy import load, save_file

from upcurve.context import Rows, State, prefixed, within
from upcurve.learners.base import Learner
from upcurve.model.candidate import Candidate
from upcurve.views.base import View, join


def save_state(state: State, path: Path) -> None:
    # Safetensors writes an array's memory as it lies, whatever its strides.
    save_file({name: np.require(array, requirements="C") for name, array in state.items()}, path)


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

    def __call__(self, extracted: Sequence[Rows]) -> np.ndarray:
        blocks = zip(self._views, extracted, strict=True)
        return self._predict(join([view.transform(state, rows) for (view, state), rows in blocks]))


@dataclass(frozen=True)
class Member:
    """Its scores are the mean of its fits' scores, times `scale`, plus `bias`."""

    candidate: Candidate
    fits: Sequence[Fit]
    scale: np.ndarray
    bias: np.ndarray

    def save(self, path: Path) -> None:
        header = msgspec.json.encode((self.candidate, len(self.fits)))
        arrays = {"header": np.frombuffer(header, np.uint8), "scale": self.scale, "bias": self.bias}
        for number, fit in enumerate(self.fits):
            arrays |= prefixed(fit.learner, f"fit{number}.learner.")
            for index, state in enumerate(fit.views):
                arrays |= prefixed(state, f"fit{number}.view{index}.")
        save_state(arrays, path)

    @classmethod
    def load(cls, path: Path) -> "Member":
        arrays = load(path.read_bytes())
        candidate, count = msgspec.json.decode(arrays["header"].data, type=tuple[Candidate, int])
        fits = [
            Fit(
                [within(arrays, f"fit{number}.view{i}.") for i in range(len(candidate.views))],
                within(arrays, f"fit{number}.learner."),
            )
            for number in range(count)
        ]
        return cls(candidate, fits, arrays["scale"], arrays["bias"])
