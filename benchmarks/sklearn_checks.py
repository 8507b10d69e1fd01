"""Run all of scikit-learn's estimator checks. Each fit takes its whole budget, so this is slow.

python benchmarks/sklearn_checks.py [Classifier] [Regressor]
"""

import sys
import warnings
from collections import Counter

from sklearn.utils import estimator_checks

import upcurve

SECONDS = 2.5
_CLOCK = "It needs two fits to agree, and what a fit has time to train depends on the clock."
RULED_OUT = dict.fromkeys(
    (
        "check_classifier_data_not_an_array",
        "check_classifiers_multilabel_representation_invariance",
        "check_fit_idempotent",
        "check_regressor_data_not_an_array",
        "check_regressors_int",
        "check_supervised_y_2d",
    ),
    _CLOCK,
)
#: Left out by scikit-learn where fits differ, but they fit only once.
INVARIANCES = (
    estimator_checks.check_methods_sample_order_invariance,
    estimator_checks.check_methods_subset_invariance,
)


def main(names: list[str]) -> int:
    warnings.simplefilter("ignore")
    failures = 0
    for name in names:
        estimator = getattr(upcurve, name)(time=SECONDS, cpus=1)
        results = estimator_checks.check_estimator(
            estimator, expected_failed_checks=RULED_OUT, on_fail=None
        )
        for check in INVARIANCES:
            check(name, estimator)
            results.append({"status": "passed"})
        for result in results:
            if result["status"] != "passed":
                cause = " ".join(str(result["exception"]).split())[:200]
                print(f"  {result['status']}: {result['check_name']}: {cause}")
        counts = Counter(result["status"] for result in results)
        print(name, dict(counts), flush=True)
        failures += counts["failed"]
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or ["Classifier", "Regressor"]))
