"""`Classifier` and `Regressor`, in the style of scikit-learn."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any, ClassVar, Self

import msgspec
import numpy as np

from upcurve.api import conventions
from upcurve.api.model import Model
from upcurve.api.run import Run
from upcurve.data.arrays import from_memory
from upcurve.data.schema import Kind, Reading
from upcurve.data.sources import SAVED_SUFFIX, is_path, open_data
from upcurve.engine.events import Settings
from upcurve.engine.folder import cache_folder
from upcurve.engine.sitting import Listener, new_run
from upcurve.engine.supervisor import Supervisor
from upcurve.errors import InputError, some
from upcurve.model.model import Unreadable
from upcurve.search.searcher import Searcher
from upcurve.units import parse_duration, parse_size

if TYPE_CHECKING:
    from upcurve.report.page import Report

#: Within the run folder: a copy of data that was given in memory, for the workers and `resume`.
_INPUT = cache_folder(Path()) / f"data{SAVED_SUFFIX}"


@dataclass(eq=False, repr=False)
class _Estimator:
    time: float | str = "60s"
    #: The run folder. Without one, the run is temporary and the model lives in memory.
    out: str | os.PathLike[str] | None = None
    metric: str | None = None
    #: The target's column or columns, when `y` is not given.
    label: str | Sequence[str] | None = None
    kinds: Mapping[str, Kind] | None = None
    group: str | None = None
    #: In a long table, the columns that name each series and give the time of each row.
    series: str | None = None
    order: str | None = None
    seed: int = 0
    cpus: int | None = None
    gpus: int | None = None
    memory: int | str | None = None
    pretrained: bool = True
    searcher: str | type[Searcher] | None = None
    ray: str | None = None
    #: The most time that the model may take to predict one example.
    predict_time: float | str | None = None

    _classifies: ClassVar[bool]

    def start(self, X: Any, y: Any = None) -> Run:
        """Begin training in the background. X is a path, array, data frame or list."""
        began = monotonic()
        X, y = conventions.for_fitting(X, y, self._classifies, names_label=bool(self.label))
        settings = self._settings(
            os.path.abspath(Path(X).expanduser()) if is_path(X, y) else str(_INPUT)
        )
        raw = None if is_path(X, y) else from_memory(X, y)
        out = Path(tempfile.mkdtemp(prefix="upcurve-") if self.out is None else self.out)

        def set_up(listener: Listener) -> Supervisor:
            supervisor = new_run(out, settings, began, listener)
            if self.out is None:
                weakref.finalize(supervisor, shutil.rmtree, out, ignore_errors=True)
            if raw is not None:
                raw.save(supervisor.folder.path / _INPUT)
            return supervisor

        return Run(set_up)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train until the time is up. After Ctrl-C, the best model so far is still in place."""
        run = self.start(X, y)
        try:
            run.wait()
        except KeyboardInterrupt:
            if run.has_model:
                self._keep(run)
            raise
        self._keep(run)
        return self

    def predict(self, X: Any, unreadable: Unreadable = "raise") -> np.ndarray:
        return self._fitted().predict(self._checked(X), unreadable)

    def evaluate(self, X: Any, y: Any = None) -> dict[str, float | None]:
        return self._fitted().evaluate(self._checked(X), conventions.as_array(y))

    def score(self, X: Any, y: Any = None) -> float | None:
        """Accuracy or R², as in scikit-learn. `evaluate` gives every metric."""
        return self.evaluate(X, y)["accuracy" if self._classifies else "r2"]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **params: Any) -> Self:
        if unknown := params.keys() - self.get_params():
            raise InputError(f"There is no parameter {some(unknown)}.")
        vars(self).update(params)
        return self

    def report(self) -> "Report":
        return self._fitted().report()

    def export(self, path: str | os.PathLike[str]) -> None:
        self._fitted().export(path)

    @property
    def n_features_in_(self) -> int:
        return conventions.feature_count(self.model_.schema)

    @property
    def feature_names_in_(self) -> np.ndarray:
        names = [field.name for field in self.model_.schema.fields]
        if names == [str(place) for place in range(len(names))]:
            raise AttributeError("The training data had no column names.")
        return np.array(names, object)

    def __repr__(self) -> str:
        given = ((field, repr(getattr(self, field.name))) for field in fields(self))
        changed = (f"{field.name}={text}" for field, text in given if text != repr(field.default))
        return f"{type(self).__name__}({', '.join(changed)})"

    def _repr_html_(self) -> str | None:
        return self.model_._repr_html_() if self.__sklearn_is_fitted__() else None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        return conventions.tags(self._classifies)

    def _keep(self, run: Run) -> None:
        self.model_ = model = run.model()
        if self.out is None:
            # The report needs the data. It is mapped into memory, and so outlives its file.
            if model.record and (run.folder / _INPUT).exists():
                model.record = replace(model.record, data=open_data(run.folder / _INPUT, "train"))
            shutil.rmtree(run.folder, ignore_errors=True)

    def _fitted(self) -> Model:
        if not self.__sklearn_is_fitted__():
            raise conventions.not_fitted(self)
        return self.model_

    def _checked(self, X: Any) -> Any:
        return conventions.for_predicting(X, self.model_.schema, type(self).__name__)

    def _settings(self, data: str) -> Settings:
        labels = [self.label] if isinstance(self.label, str) else self.label or []
        given = {
            "labels": [str(label) for label in labels],
            "task": None if self._classifies else "regression",
            "classify": self._classifies,
            "metric": self.metric,
            "kinds": {str(name): kind for name, kind in (self.kinds or {}).items()},
            "group": self.group,
            "series": self.series,
            "order": self.order,
            "seed": int(self.seed),
        }
        try:
            reading = msgspec.convert(given, Reading)
        except msgspec.ValidationError as error:
            raise InputError(f"A parameter is not valid: {error}") from error
        cap, searcher = self.predict_time, self.searcher
        if isinstance(searcher, type):
            searcher = f"{searcher.__module__}:{searcher.__qualname__}"
        return Settings(
            data,
            parse_duration(self.time),
            reading,
            cores=self.cpus,
            gpus=self.gpus,
            memory=None if self.memory is None else parse_size(self.memory),
            pretrained=self.pretrained,
            searcher=searcher,
            ray=self.ray,
            prediction_seconds=None if cap is None else parse_duration(cap),
        )


class Classifier(_Estimator):
    """Learns one class, or a set of labels, for each example."""

    _classifies = True

    @property
    def classes_(self) -> np.ndarray:
        return self.model_.classes_

    def predict_proba(self, X: Any, unreadable: Unreadable = "raise") -> np.ndarray:
        return self._fitted().predict_proba(self._checked(X), unreadable)


class Regressor(_Estimator):
    """Learns a number for each example."""

    _classifies = False
