"""What scikit-learn expects of an estimator. Its tools match some of these messages by their words.

Importing scikit-learn takes longer than the first model does, so nothing on the way there does it.
"""

import sys
import warnings
from typing import Any

import numpy as np

from upcurve.data.schema import MEDIA, Schema
from upcurve.errors import InputError, NoModelError

_MOST_FRACTIONAL_CLASSES = 20


def for_fitting(X: Any, y: Any, classifies: bool, names_label: bool) -> tuple[Any, Any]:
    X, y = _matrix(X), as_array(y)
    if isinstance(X, np.ndarray) and X.shape[:1] == (1,):
        raise InputError("X has 1 sample, which is too few to learn from.")
    if isinstance(X, np.ndarray) and y is None and not names_label and not X.dtype.names:
        raise InputError("An array requires y to be passed, but the target y is None.")
    if not isinstance(y, np.ndarray):
        return X, y
    if y.shape[1:] == (1,) and "sklearn" in sys.modules:
        from sklearn.exceptions import DataConversionWarning

        message = "A column-vector y was passed when a 1d array was expected. Use y.ravel()."
        warnings.warn(message, DataConversionWarning, stacklevel=4)
    if classifies and y.dtype.kind == "f":
        values = np.unique(y[np.isfinite(y)])
        if len(values) > max(_MOST_FRACTIONAL_CLASSES, len(y) / 2) and (values % 1).any():
            raise InputError("The labels are continuous, and not classes. Use a Regressor.")
    return X, y


def for_predicting(X: Any, schema: Schema, name: str) -> Any:
    X, count = _matrix(X), feature_count(schema)
    is_table = not schema.long_form and all(field.kind not in MEDIA for field in schema.used)
    widths = (count, len(schema.used) if len(schema.fields) > 1 else count)
    if is_table and isinstance(X, np.ndarray) and X.ndim == 2 and X.shape[1] not in widths:
        raise InputError(
            f"X has {X.shape[1]} features, but {name} is expecting {count} features as input."
        )
    return X


def feature_count(schema: Schema) -> int:
    """A sparse matrix is one field."""
    return schema.fields[0].width or 1 if len(schema.fields) == 1 else len(schema.fields)


def as_array(data: Any) -> Any:
    """An object that can do nothing but become an array, as one. Others are read as they are."""
    return np.asarray(data) if hasattr(data, "__array__") and not hasattr(data, "__len__") else data


def _matrix(X: Any) -> Any:
    if not isinstance(X := as_array(X), np.ndarray):
        return X
    if X.dtype.kind == "c":
        raise InputError("Complex data not supported.")
    if X.ndim == 1 and X.dtype.kind in "buif":
        raise InputError(
            "X is one row or one column of numbers, and it is not clear which. Reshape your data "
            "with X.reshape(1, -1) for one example, or X.reshape(-1, 1) for one feature."
        )
    if X.shape[1:] == (0,):
        raise InputError(f"X has 0 feature(s) (shape={X.shape}) while a minimum of 1 is required.")
    return X


def not_fitted(estimator: object) -> NoModelError:
    from upcurve.api.not_fitted import NotFittedError

    return NotFittedError(f"This {type(estimator).__name__} is not fitted yet. Call `fit` first.")


def tags(classifies: bool) -> Any:
    from sklearn.utils import ClassifierTags, InputTags, RegressorTags, Tags, TargetTags

    return Tags(
        estimator_type="classifier" if classifies else "regressor",
        target_tags=TargetTags(required=True),
        classifier_tags=ClassifierTags(multi_label=True) if classifies else None,
        regressor_tags=None if classifies else RegressorTags(),
        input_tags=InputTags(sparse=True, string=True, allow_nan=True),
        non_deterministic=True,  # What gets trained depends on the clock.
    )
