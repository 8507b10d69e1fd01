"""A quick share of what benchmarks/sklearn_checks.py runs in full."""

import io
import subprocess
import sys

import joblib
import numpy as np
import pytest
from first_fit import Classifier, Regressor
from helpers import people
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks, estimator_html_repr


@pytest.mark.parametrize("kind", [Classifier, Regressor])
@pytest.mark.parametrize(
    "check",
    [
        "check_complex_data",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_estimators_empty_data_messages",
        "check_estimators_unfitted",
        "check_fit1d",
        "check_fit2d_1sample",
        "check_get_params_invariance",
        "check_no_attributes_set_in_init",
        "check_requires_y_none",
        "check_valid_tag_types",
    ],
)
def test_checks_that_train_nothing(kind, check):
    getattr(estimator_checks, check)(kind.__name__, kind())


@pytest.mark.parametrize(
    "check", ["check_classifiers_regression_target", "check_n_features_in_after_fitting"]
)
def test_checks_of_a_classifier(check):
    getattr(estimator_checks, check)("Classifier", Classifier(cpus=1))


def test_cross_validating_a_pipeline():
    x = np.random.default_rng(0).normal(size=(200, 3))
    pipeline = make_pipeline(StandardScaler(), Regressor(cpus=1))
    assert is_regressor(pipeline) and "Regressor(cpus=1)" in estimator_html_repr(pipeline)
    assert cross_val_score(pipeline, x, x @ [1, 2, 3], cv=2, error_score="raise").min() > 0.9


def test_a_fitted_estimator_survives_joblib_and_its_clone_is_unfitted():
    frame = people(300)
    x, y = frame.drop(columns="label"), frame.label
    classifier = Classifier(cpus=1, predict_time="5ms").fit(x, y)
    assert is_classifier(classifier) and classifier.feature_names_in_.tolist() == list(x)
    joblib.dump(classifier, file := io.BytesIO())
    loaded = joblib.load(io.BytesIO(file.getvalue()))
    np.testing.assert_array_equal(loaded.predict_proba(x), classifier.predict_proba(x))
    assert repr(clone(loaded)) == "Classifier(cpus=1, predict_time='5ms')"
    assert not hasattr(clone(loaded), "classes_")


def test_making_an_estimator_does_not_import_scikit_learn():
    script = "import sys, upcurve; repr(upcurve.Classifier()); print('sklearn' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
