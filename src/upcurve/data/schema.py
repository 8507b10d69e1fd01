"""Plain descriptions of a dataset. The supervisor holds these, so they import nothing heavy."""

from functools import cached_property
from typing import Literal, get_args

from msgspec import Struct

Kind = Literal[
    "number", "category", "date", "text", "vector", "image", "audio", "video", "series", "ignore"
]
Task = Literal["class", "multilabel", "regression"]
#: Of dates in which the day and the month could be confused; or else a spreadsheet's day count.
DateFormat = Literal["clear", "day first", "month first", "serial"]
Label = bool | int | float | str

KINDS: tuple[Kind, ...] = get_args(Kind)
TABULAR: tuple[Kind, ...] = ("number", "category", "date")
MEDIA: tuple[Kind, ...] = ("image", "audio", "video", "series")

_LABEL_METRICS = ("balanced_accuracy", "auc", "nauc", "log_loss")
#: The metrics of each task. The first is its default.
METRICS: dict[Task, tuple[str, ...]] = {
    "class": ("accuracy", "f1", *_LABEL_METRICS),
    "multilabel": ("f1", "accuracy", *_LABEL_METRICS),
    "regression": ("rmse", "mae", "r2"),
}
ALL_METRICS = tuple(dict.fromkeys(name for names in METRICS.values() for name in names))


class Field(Struct, frozen=True, omit_defaults=True):
    """One input column, and how to read it again at prediction time."""

    name: str
    kind: Kind
    date_format: DateFormat | None = None
    decimal_comma: bool = False
    #: The length of a vector.
    width: int = 0
    #: The values of black and white, for images given as an array.
    pixel_range: tuple[float, float] | None = None
    #: The centre and the scale of each channel of a series.
    units: tuple[tuple[float, float], ...] = ()


class LongForm(Struct, frozen=True):
    """How series lie in a table that has one row for each step."""

    series: str
    order: Field | None
    channels: tuple[Field, ...]
    #: The other columns that change within a series.
    unused: tuple[str, ...]


class Target(Struct, frozen=True):
    """What is predicted, and the form in which it was given and is given back."""

    task: Task
    metric: str
    columns: tuple[str, ...]
    classes: tuple[Label, ...] = ()
    #: Labels come as one value a row, one 0/1 column each, `|`-joined text, or a set a row.
    form: Literal["value", "columns", "joined", "sets"] = "value"
    #: The NumPy type of the predictions.
    dtype: str = "float64"
    #: Each label's share of the training rows.
    priors: tuple[float, ...] = ()
    #: Learners see a number as (value - centre) / scale.
    centre: float = 0.0
    scale: float = 1.0

    @property
    def outputs(self) -> int:
        return len(self.classes) or 1


class Schema(Struct, frozen=True):
    fields: tuple[Field, ...]
    target: Target
    long_form: LongForm | None = None

    @property
    def used(self) -> tuple[Field, ...]:
        return tuple(field for field in self.fields if field.kind != "ignore")

    @property
    def media(self) -> list[str]:
        """The names of the columns that may refer to files."""
        return [field.name for field in self.fields if field.kind in MEDIA]


class Shape(Struct, frozen=True):
    """The typical size of one column's values, from which costs are estimated."""

    name: str
    kind: Kind
    #: Distinct values of a category, characters of a text, entries of a vector that are not zero,
    #: the side of an image, seconds of audio, pixels in all of a video, or steps of a series.
    size: float = 1.0
    #: The share of a text's letters that are outside ASCII.
    non_ascii: float = 0.0
    channels: int = 3
    is_uneven: bool = False


class Profile(Struct, frozen=True, dict=True):
    """All that the choice of candidates may depend on: size and shape."""

    rows: int
    task: Task
    outputs: int
    shapes: tuple[Shape, ...]

    def shape(self, name: str) -> Shape:
        return self._by_name[name]

    @cached_property
    def _by_name(self) -> dict[str, Shape]:
        return {shape.name: shape for shape in self.shapes}


class Reading(Struct, frozen=True):
    """The user's instructions on how to read the training data."""

    labels: tuple[str, ...] = ()
    task: Task | None = None
    #: Set by `Classifier`: the target is a class or labels, whatever it looks like.
    classify: bool = False
    metric: str | None = None
    kinds: dict[str, Kind] = {}
    group: str | None = None
    series: str | None = None
    order: str | None = None
    seed: int = 0
