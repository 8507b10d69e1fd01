"""What a run's journal records. Each event is one line of JSON."""

from msgspec import Struct

from upcurve.data.schema import Profile, Reading, Schema
from upcurve.hardware import HERE
from upcurve.model.candidate import Candidate
from upcurve.model.manifest import FORMAT, Blend


class _Event(Struct, frozen=True, tag_field="event", tag=str.lower):
    pass


class Settings(Struct, frozen=True):
    """What the user asked for. None stands for all that the machine has."""

    data: str
    seconds: float
    reading: Reading = Reading()
    cores: int | None = None
    gpus: int | None = None
    memory: int | None = None
    pretrained: bool = True
    #: The name of an architecture searcher, or `module:Class` for the user's own.
    searcher: str | None = None
    #: The address of a Ray cluster to train on.
    ray: str | None = None
    #: The most core-seconds that the model may take to predict one example.
    prediction_seconds: float | None = None


class Started(_Event, frozen=True):
    """A sitting began: `fit`, or a `resume`."""

    settings: Settings
    format: int = FORMAT


class Read(_Event, frozen=True):
    schema: Schema
    profile: Profile
    fingerprint: str
    notes: tuple[str, ...]


class Trial(_Event, frozen=True):
    """One job's model. Its held-out scores are for the first `validated` rows."""

    number: int
    candidate: Candidate
    #: The trial that it went on from: of the same candidate or, with `moves`, of an ancestor.
    parent: int | None
    rows: int
    validated: int
    has_more_folds: bool
    #: The share of all the rows and training that the candidate could use. At 1, it is done.
    progress: float
    loss: float
    #: Core-seconds: the whole job, and one fold's fit within it.
    work: float
    fold_work: float
    #: Core-seconds for the learner to predict one row.
    prediction_cost: float
    unreadable: int = 0
    unreadable_names: tuple[str, ...] = ()
    #: What the architecture search changed in its parent, in words.
    moves: tuple[str, ...] = ()
    #: Core-seconds behind its weights, those that it inherited included.
    training: float = 0.0
    #: Core-seconds for each view to see one row. Measured only under a cap on prediction time.
    view_costs: tuple[float, ...] = ()
    machine: str = HERE


class Failed(_Event, frozen=True):
    candidate: Candidate
    cause: str
    #: Core-seconds that the architecture search had for it.
    searched: float = 0.0


class Blended(_Event, frozen=True):
    #: None if the published blend stays.
    blend: Blend | None
    #: Each living trial's loss over the best one's, on the rows that both predicted.
    ratios: dict[int, float]
    #: The share of the loss of guessing that the blend removes.
    explained: float = 0.0
    #: Trials that are of no more use. Their files are deleted.
    dropped: tuple[int, ...] = ()
    #: The living trials that would be in the blend if noise were no concern.
    promising: tuple[int, ...] = ()
    #: No held-out row is in any doubt.
    is_solved: bool = False
    #: Seconds since the sitting began.
    at: float = 0.0


class Joined(_Event, frozen=True):
    """Another machine has the data, and takes jobs from now on."""

    machine: str
    cores: int
    gpus: int


class Noted(_Event, frozen=True):
    text: str


class Ended(_Event, frozen=True):
    #: Why the sitting ended before its time was up.
    reason: str | None
    at: float


Event = Started | Read | Trial | Failed | Blended | Joined | Noted | Ended
