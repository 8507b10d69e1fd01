"""What the supervisor asks of a worker."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from upcurve.data.schema import Reading
from upcurve.engine.events import Trial
from upcurve.hardware import HERE
from upcurve.model.candidate import Candidate
from upcurve.model.manifest import Blend

#: A model may be measured at this share of the cap on prediction time. The rest is for reading.
CAP_SHARE = 0.7


@dataclass(frozen=True)
class Workspace:
    """Where a worker finds things. No task holds a path to them: the executor supplies these."""

    run: Path
    encoders: Path


@dataclass(frozen=True, eq=False, kw_only=True)
class Task:
    #: The function that a worker calls with the task, its workspace and its context.
    handler: ClassVar[str]
    cores: int = 1
    gpu: int | None = None
    machine: str = HERE

    @property
    def uses_torch(self) -> bool:
        return False

    def describe(self) -> str:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class ReadData(Task):
    handler = "upcurve.engine.chores:read"

    path: str
    reading: Reading

    def describe(self) -> str:
        return "reading the data"


@dataclass(frozen=True, eq=False)
class Job(Task):
    handler = "upcurve.engine.trial:run"

    number: int
    candidate: Candidate
    #: The fingerprint of the data.
    data: str
    #: It takes as many rows between these as its time allows.
    least_rows: int
    most_rows: int
    #: Core-seconds, counted from when its libraries are loaded.
    work: float
    #: On the monotonic clock.
    deadline: float
    parent: Trial | None = None
    seed: int = 0
    #: Set when the architecture search proposed it.
    moves: tuple[str, ...] = ()
    #: The most core-seconds that its model may take to predict a row.
    prediction_cap: float | None = None

    @property
    def uses_torch(self) -> bool:
        return self.candidate.uses_torch

    @property
    def adds_folds(self) -> bool:
        """Whether its parent has learnt all that it can, and lacks only some folds."""
        is_network = self.candidate.learner.validation == "holdout"
        return self.parent is not None and self.parent.progress >= 1 and not is_network

    def describe(self) -> str:
        return self.candidate.describe()


@dataclass(frozen=True, eq=False)
class ChooseBlend(Task):
    handler = "upcurve.engine.blend:choose"

    data: str
    living: tuple[Trial, ...]
    published: Blend | None
    #: How many trials there have been. The more, the likelier that one wins by luck.
    trials: int
    #: Candidates whose newest trial is never dropped.
    protected: frozenset[Candidate]
    prediction_cap: float | None = None

    def describe(self) -> str:
        return "blending"


@dataclass(frozen=True, eq=False)
class Download(Task):
    handler = "upcurve.engine.chores:download"

    encoder: str

    def describe(self) -> str:
        return f"downloading {self.encoder}"


@dataclass(frozen=True, eq=False)
class Convert(Task):
    handler = "upcurve.engine.chores:convert"

    encoder: str

    @property
    def uses_torch(self) -> bool:
        return True

    def describe(self) -> str:
        return f"preparing {self.encoder}, which is needed only once"
