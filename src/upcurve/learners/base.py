"""The contract of a learner."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from upcurve.allowance import Allowance
from upcurve.context import Context, Rows, State
from upcurve.data.objectives import objective_of
from upcurve.data.schema import Target

Spec = TypeVar("Spec")
#: From features to n x K scores. Their scale is free, because each model is calibrated afterwards.
Predictor = Callable[[Rows], np.ndarray]


@dataclass(frozen=True)
class Lesson:
    x: Rows
    y: np.ndarray
    #: Held-out rows, for stopping early or choosing a penalty. A refit has zero of them.
    valid_x: Rows
    valid_y: np.ndarray
    categorical: Sequence[int] = ()
    #: An earlier fit: of the same holdout, to go on from; or of another fold, for its settings.
    earlier: "State | None" = None
    seed: int = 0


class Fitted(NamedTuple):
    state: State
    #: The share of its training that is done. At 1, more time would not help on these rows.
    progress: float = 1.0


class Learner(ABC, Generic[Spec]):
    def __init__(self, spec: Spec, target: Target, context: Context) -> None:
        self.spec, self.target, self.context = spec, target, context
        self.objective = objective_of(target)

    @abstractmethod
    def fit(self, lesson: Lesson, allowance: Allowance) -> Fitted:
        """Train, and leave enough of the allowance to predict the held-out rows."""

    @abstractmethod
    def predictor(self, state: State) -> Predictor: ...
