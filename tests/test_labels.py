from datetime import date, datetime

import msgspec
import numpy as np
import pandas as pd
import pytest
from helpers import prepared

from upcurve import InputError
from upcurve.data import labels
from upcurve.data.schema import Reading, Target
from upcurve.data.sources import open_data


def round_trip(y):
    """The labels after encoding, storing the target, loading it and decoding."""
    raw = open_data(np.zeros((len(y), 1)), "train", y)
    target = labels.infer_target(raw, Reading(classify=True))
    target = msgspec.json.decode(msgspec.json.encode(target), type=Target)
    return labels.decode(target, labels.encode(raw, target)[0])


@pytest.mark.parametrize(
    "y",
    [
        np.array([True, False]),
        np.array([-1, 1], np.int8),
        np.array([100, 3, 7]),
        np.array([0.1, 2.0], np.float32),
        np.array(["2024-03-01", "2023-12-31"], "datetime64[D]"),
        np.array(["2024-03-01", "2024-03-01T12:30:00.5"], "datetime64[ns]"),
        np.array([[0, 1, 1], [1, 0, 0]]),
        np.array([[False, True], [True, True]]),
    ],
    ids=str,
)
def test_arrays_come_back_with_their_type(y):
    answers = round_trip(y)
    assert answers.dtype == y.dtype
    assert np.array_equal(answers, y)


@pytest.mark.parametrize(
    "y",
    [
        ["01", "1", "1.0"],
        ["NA", "None", "nan"],
        ["1", "2"],
        ["true", "True"],
        [date(2024, 3, 1), date(2023, 12, 31)],
        [datetime(2024, 3, 1, 12), datetime(2024, 3, 1)],
        pd.Series(["b", "a"], dtype="category"),
        pd.Series(["b", "a"], dtype="string[pyarrow]"),
        [{"a", "b"}, set(), {"b"}],
        [{1, 2}, {3}],
        ["a|b", "b"],
    ],
    ids=str,
)
def test_other_labels_come_back_exactly(y):
    assert round_trip(y).tolist() == list(y)


@pytest.mark.parametrize(
    ("cells", "task", "classes"),
    [
        (["10", "9", "10"], "class", (9, 10)),
        (["0", "1", "0.0", "1.0"], "class", (0, 1)),
        (["01", "1", "NA"], "class", ("01", "1", "NA")),
        (["a|b", "b", "c | a|"], "multilabel", ("a", "b", "c")),
        (["1.5", "2", "NA", "7"], "regression", ()),
        ([str(n * n) for n in range(30)], "regression", ()),
        ([str(n) for n in range(30)], "class", tuple(range(30))),
    ],
)
def test_a_files_task_is_inferred(tmp_path, cells, task, classes):
    (tmp_path / "data.csv").write_text("x,label\n" + "".join(f"1,{c}\n" for c in cells * 4))
    target = prepared(tmp_path / "data.csv").dataset.schema.target
    assert (target.task, target.classes) == (task, classes)


@pytest.mark.parametrize(
    ("y", "reading", "message"),
    [
        (["a", "b"] * 100, {"task": "regression"}, "Regression needs numbers"),
        (["a", "b"] * 100, {"task": "class", "metric": "rmse"}, "The metric of a class task"),
        ([f"c{n}" for n in range(200)], {}, "too many for classes"),
        (np.full((200, 2), 3), {}, "each holds 0 or 1"),
        ([0, 1], {}, "one length"),
    ],
)
def test_bad_labels_are_refused(y, reading, message):
    with pytest.raises(InputError, match=message):
        prepared(np.ones((200, 1)), y, **reading)


def test_label_columns_are_matched_by_name():
    y = pd.DataFrame({"a": [1, 0, 0, 1], "b": [0, 1, 0, 0]})
    target = prepared(np.eye(4), y).dataset.schema.target
    assert np.array_equal(labels.encode(open_data(np.eye(4), "test", y[["b", "a"]]), target)[0], y)
