"""What the server says: a model's predictions and its description, as JSON."""

from typing import Any

import numpy as np
import pyarrow as pa
from msgspec import UNSET, Struct, UnsetType

from upcurve.data.columns import canonical
from upcurve.data.raw import Raw
from upcurve.data.schema import Kind, Label, Task
from upcurve.errors import InputError, some
from upcurve.model import decision
from upcurve.model.manifest import Score
from upcurve.model.model import Model
from upcurve.serving.examples import inputs_of
from upcurve.serving.latest import Version


class Answer(Struct, kw_only=True):
    """The prediction is a class, a number or a list of labels. An unreadable example has null."""

    file: str | UnsetType = UNSET
    series: str | UnsetType = UNSET
    prediction: Any = None
    probabilities: dict[str, float] | UnsetType = UNSET
    error: str | UnsetType = UNSET


class Answers(Struct):
    """One prediction for each example, in the order given."""

    predictions: list[Answer]
    notes: list[str]
    version: int


class Description(Struct):
    """The version counts the models that this server has loaded."""

    version: int
    task: Task
    columns: dict[str, Kind]
    classes: tuple[Label, ...]
    validation: Score
    members: list[tuple[float, str]]


class Refusal(Struct):
    detail: str


def describe(version: Version) -> Description:
    model, target = version.model, version.model.schema.target
    columns = {field.name: field.kind for field in inputs_of(model.schema)}
    return Description(
        version.number, target.task, columns, target.classes, model.validation, model.describe()
    )


def answer(version: Version, raw: Raw) -> Answers:
    model = version.model
    try:
        predictions = model.apply(raw, "skip")
    except InputError:
        raise
    except (ValueError, TypeError, OverflowError, MemoryError, pa.ArrowException) as error:
        raise InputError(f"The request holds values that cannot be read: {error}") from error
    if len(predictions.unreadable) == len(predictions.expected):
        names = raw.files or predictions.unreadable.values()
        raise InputError(f"No example can be read: {some(names)}.")
    answers = _answers(model, predictions.expected)
    for row in predictions.unreadable:
        answers[row] = Answer(error="This example cannot be read.")
    for one, file in zip(answers, raw.files or (), strict=False):
        one.file = file
    if form := model.schema.long_form:
        ids = canonical(raw.column(form.series)).unique().to_pylist()
        for one, series in zip(answers, ids, strict=True):
            one.series = series
    return Answers(answers, list(map(str, predictions.notes)), version.number)


def _answers(model: Model, expected: np.ndarray) -> list[Answer]:
    target = model.schema.target
    if target.task == "regression":
        return [Answer(prediction=value) for value in expected[:, 0].tolist()]
    chosen = decision.decide(target, expected, model.parts.manifest.blend.cutoffs)
    names, answers = list(map(str, target.classes)), []
    for flags, probabilities in zip(chosen, expected.tolist(), strict=True):
        labels = [target.classes[index] for index in flags.nonzero()[0]]
        answers.append(
            Answer(
                prediction=labels if target.task == "multilabel" else labels[0],
                probabilities=dict(zip(names, probabilities, strict=True)),
            )
        )
    return answers
