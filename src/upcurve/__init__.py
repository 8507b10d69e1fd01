"""Any-time AutoML: a usable model in seconds, and a better one for as long as you let it run."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from upcurve.errors import InputError, NoModelError, UpcurveError

if TYPE_CHECKING:
    from upcurve.api.estimators import Classifier, Regressor
    from upcurve.api.model import Model, load
    from upcurve.api.run import Run, resume
    from upcurve.engine.executor import warm_up

__version__ = "0.1.0"
__all__ = [
    "Classifier", "InputError", "Model", "NoModelError", "Regressor", "Run", "UpcurveError", "load",
    "resume", "warm_up",
]  # fmt: skip

# Imported on first use, so that the command line and the workers start quickly.
_HOMES = {
    "Classifier": "api.estimators",
    "Regressor": "api.estimators",
    "Run": "api.run",
    "resume": "api.run",
    "Model": "api.model",
    "load": "api.model",
    "warm_up": "engine.executor",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'upcurve' has no attribute {name!r}")
    return getattr(import_module(f"upcurve.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
