"""Between the user's labels and the n x K array that learners see."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from upcurve.data.columns import canonical
from upcurve.data.dates import is_date_type, to_seconds
from upcurve.data.limits import MOST_CELLS, MOST_CLASSES, check
from upcurve.data.numbers import is_missing, to_numbers, uses_decimal_commas
from upcurve.data.raw import Raw, decoded, is_tensor, is_text
from upcurve.data.schema import METRICS, Label, Reading, Target, Task
from upcurve.errors import InputError, some

_YES, _NO = ("1", "yes", "y"), ("0", "no", "n", "-1")


def label_names(raw: Raw, reading: Reading) -> tuple[str, ...]:
    names = reading.labels or raw.labels or ("label",)
    return tuple(dict.fromkeys(raw.name(name, "label column") for name in names))


def infer_target(raw: Raw, reading: Reading) -> Target:
    """Everything about the target but its statistics, which `with_statistics` adds."""
    names = label_names(raw, reading)
    column, *others = [decoded(raw.column(name, "label column")) for name in names]
    if is_tensor(column):
        raise InputError("The labels must have one or two dimensions.")
    task = reading.task or raw.task or _infer_task(raw, column, bool(others), reading)
    metric = reading.metric or METRICS[task][0]
    if metric not in METRICS[task]:
        raise InputError(f"The metric of a {task} task is one of {', '.join(METRICS[task])}.")
    if task != "multilabel" and (others or pa.types.is_nested(column.type)):
        raise InputError(f"A {task} task takes one label a row, in one column.")
    target = Target(task, metric, names)
    if others:
        dtype = "int64" if is_text(column) else column[:0].to_numpy(False).dtype.name
        return replace(target, classes=names, form="columns", dtype=dtype)
    if task == "regression":
        return target
    if task == "multilabel":
        form = "sets" if pa.types.is_nested(column.type) else "joined"
        classes = _classes(_label_sets(column).flatten(), from_file=False)
        return replace(target, classes=classes, form=form, dtype="object")
    classes = _classes(column, from_file=raw.is_untyped)
    dtype = (np.array(classes[:1]) if is_text(column) else column[:0].to_numpy(False)).dtype
    return replace(target, classes=classes, dtype=dtype.name if dtype.kind in "biufM" else "object")


def encode(raw: Raw, target: Target, flags: type = np.float32) -> tuple[np.ndarray, np.ndarray]:
    """The labels as an n x K array, and which rows have any. An unknown class sets no column.

    With many classes, a narrower type of `flags` saves much memory.
    """
    names = raw.labels if raw.labels and set(raw.labels) != set(target.columns) else target.columns
    if len(names) != len(target.columns):
        raise InputError(f"Expected {len(target.columns)} label columns, not {len(names)}.")
    columns = [decoded(raw.column(name, "label column")) for name in names]
    if target.form == "columns":
        y = np.column_stack([_yes_or_no(n, c) for n, c in zip(names, columns, strict=True)])
        return y, ~np.isnan(y).any(axis=1)
    [column] = columns
    if target.task != "multilabel" and pa.types.is_nested(column.type):
        raise InputError(f"A {target.task} task takes one label a row, and these are lists.")
    if target.task == "regression":
        values = _values(raw, names[0], column)
        return values[:, None], ~np.isnan(values)
    if target.task == "class":
        rows, labels, labelled = np.arange(len(column)), column, _is_given(column)
    else:
        sets = _label_sets(column)
        rows, labels = sets.value_parent_indices().to_numpy(), sets.flatten()
        labelled = _is_given(column) if is_text(column) else sets.is_valid().to_numpy(False)
    check(len(column) * target.outputs, MOST_CELLS, "rows times classes")
    if np.dtype(target.dtype).kind == "M" and target.task == "class":
        indices = _date_indices(labels, target.classes)
    else:
        indices = _class_indices(labels, target.classes)
    y = np.zeros((len(column), target.outputs), flags)
    y[rows[indices >= 0], indices[indices >= 0]] = 1
    return y, labelled


def with_statistics(target: Target, y: np.ndarray) -> Target:
    if (y[:100] == y[0]).all() and (y == y[0]).all():
        only = f"the class {target.classes[0]!r}" if target.task == "class" else "the same label"
        raise InputError(f"Every row has {only}, so there is nothing to learn.")
    if target.task != "regression":
        shares = (np.bincount(np.flatnonzero(y) % y.shape[1], minlength=y.shape[1]) + 0.01) / (
            len(y) + 0.02
        )
        return replace(target, priors=tuple(shares.tolist()))
    centre = np.median(y) if target.metric == "mae" else y.mean()
    return replace(target, centre=float(centre), scale=float(y.std()))


def decode(target: Target, chosen: np.ndarray) -> np.ndarray:
    """Predictions in the form in which the labels were given."""
    if target.task == "regression":
        return chosen[:, 0]
    if target.form == "columns":
        return chosen.astype(target.dtype)
    if target.form == "value":
        return np.array(target.classes, target.dtype)[chosen.argmax(axis=1)]
    sets = [[target.classes[index] for index in np.flatnonzero(row)] for row in chosen]
    if target.form == "joined":
        return np.array(["|".join(map(str, labels)) for labels in sets], object)
    return np.array([set(labels) for labels in sets], object)


def _infer_task(raw: Raw, column: pa.Array, is_several: bool, reading: Reading) -> Task:
    if is_several or pa.types.is_nested(column.type):
        return "multilabel"
    if reading.metric in METRICS["regression"] and not reading.classify:
        return "regression"
    if is_text(column) and pc.any(pc.match_substring(column, "|")).as_py():
        return "multilabel"
    if (
        reading.classify
        or reading.metric
        or raw.files is not None
        or pa.types.is_temporal(column.type)
    ):
        return "class"
    numbers = to_numbers(column, uses_decimal_commas(column, raw.decimal_comma))
    values, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    words = is_text(column) and (np.isnan(numbers) & ~is_missing(column)).mean() > 0.05
    if words or len(values) <= 2:
        return "class"
    if (values != np.round(values)).any():
        return "regression"
    if len(values) <= 20:
        return "class" if counts.mean() >= 2 else "regression"
    # Class numbers run without gaps from 0 or 1, and none is very rare. Counts have a long tail.
    is_numbering = values[0] in (0, 1) and (np.diff(values) == 1).all()
    return "class" if is_numbering and counts.min() >= max(2, counts.mean() / 6) else "regression"


def _is_given(column: pa.Array) -> np.ndarray:
    if not is_text(column):
        return ~column.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)
    return pc.not_equal(pc.utf8_trim_whitespace(column).fill_null(""), "").to_numpy(
        zero_copy_only=False
    )


def _classes(column: pa.Array, from_file: bool) -> tuple[Label, ...]:
    distinct = pc.unique(column)
    distinct = distinct.filter(_is_given(distinct))
    if len(distinct) == 0:
        raise InputError("No row has a label. Files belong in one folder for each class.")
    if len(distinct) > MOST_CLASSES or (len(distinct) > 100 and len(distinct) > 0.9 * len(column)):
        raise InputError(
            f"The label has {len(distinct):,} different values in {len(column):,} rows: too many "
            f"for classes (the limit is {MOST_CLASSES:,}). For numbers, use --task regression."
        )
    values = distinct.to_pylist()
    if is_date_type(column):
        values = np.datetime_as_string(distinct.to_numpy(False), "auto").tolist()
    elif not isinstance(values[0], Label):
        values = canonical(distinct).to_pylist()
    elif from_file and is_text(column):
        values = list({unicodedata.normalize("NFC", value.strip()) for value in values})
        if all(re.fullmatch(r"(0|-?[1-9][0-9]{0,17})(\.0+)?", value) for value in values):
            values = list({int(value.partition(".")[0]) for value in values})
    return tuple(sorted(values))


def _class_indices(labels: pa.Array, classes: Sequence[Label]) -> np.ndarray:
    """Each label's place in `classes`, or -1. An exact spelling wins over an equivalent one."""
    known = pa.array(np.array(classes))
    if pa.types.is_floating(labels.type):
        labels = labels.cast(pa.float64())
    indices = pc.index_in(canonical(labels), canonical(known))
    if is_text(labels) and is_text(known):
        exact = (
            pc.index_in(texts, known.cast(labels.type))
            for texts in (labels, pc.utf8_trim_whitespace(labels))
        )
        indices = pc.coalesce(*exact, indices)
    return indices.fill_null(-1).to_numpy()


def _date_indices(labels: pa.Array, classes: Sequence[Label]) -> np.ndarray:
    if not is_date_type(labels):
        labels = pa.array(to_seconds(labels, None).astype("datetime64[s]"), from_pandas=True)
    given = pa.array(labels.to_numpy(False).astype("datetime64[us]"), from_pandas=True)
    return (
        pc.index_in(given, pa.array(np.array(classes, "datetime64[us]"))).fill_null(-1).to_numpy()
    )


def _label_sets(column: pa.Array) -> pa.Array:
    if pa.types.is_nested(column.type):
        return column
    texts = pc.utf8_trim_whitespace(column.cast(pa.large_string()))
    return pc.split_pattern_regex(texts, r"\s*\|\s*")


def _yes_or_no(name: str, column: pa.Array) -> np.ndarray:
    texts = pc.utf8_lower(canonical(column))
    yes, no = (
        pc.is_in(texts, pa.array(words, texts.type)).to_numpy(False) for words in (_YES, _NO)
    )
    if (other := ~(yes | no | is_missing(texts))).any():
        raise InputError(
            f"With several label columns each holds 0 or 1, but {name!r} holds "
            f"{some(pc.unique(column.filter(other)).to_pylist())}."
        )
    return np.where(yes, 1, np.where(no, 0, np.nan)).astype(np.float32)


def _values(raw: Raw, name: str, column: pa.Array) -> np.ndarray:
    if pa.types.is_temporal(column.type):
        raise InputError(f"Regression needs numbers, but {name!r} holds {column.type}.")
    values = to_numbers(column, uses_decimal_commas(column, raw.decimal_comma))
    if is_text(column) and (words := np.isnan(values) & ~is_missing(column)).any():
        raise InputError(
            f"Regression needs numbers, but {name!r} holds "
            f"{some(pc.unique(column.filter(words)).to_pylist())}. For classes, use --task class."
        )
    return values
