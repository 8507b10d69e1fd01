"""A blend's members, opened and ready to score rows."""

import os
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from upcurve.allowance import Cores
from upcurve.context import Context, State
from upcurve.hardware import available_cores
from upcurve.model.member import Fit, Scorer, Transformed
from upcurve.model.parts import Parts
from upcurve.views.base import DerivedView, Extracted, View
from upcurve.views.specs import AnyView, Derived, ViewSpec

#: Rows are scored in batches of about this many values.
_BATCH_VALUES = 1 << 25
#: Up to this many rows, members share their features. With more, the memory would matter.
_FEW_ROWS = 256


@dataclass
class Batch:
    """Typed rows, and what is known of them so far. A later blend of the run can reuse that."""

    table: pa.Table
    extracted: dict[AnyView, Extracted] = field(default_factory=dict)
    #: Each member's calibrated scores, by trial. NaN where a row is unreadable.
    scores: dict[int, np.ndarray] = field(default_factory=dict)


class OpenBlend:
    def __init__(self, parts: Parts, earlier: "OpenBlend | None" = None) -> None:
        """What an `earlier` blend of the same run has opened is not opened again."""
        self._blend, self._members = parts.manifest.blend, parts.members
        self._views: dict[AnyView, View] = {}
        self._scorers: dict[int, list[Scorer]] = {}
        if not parts.encoder_files:
            self._open(parts, Path(os.devnull), earlier)
            return
        # In a folder of their own, so that a library finds no file that was not vetted.
        with tempfile.TemporaryDirectory(prefix="upcurve-") as folder:
            for name, content in parts.encoder_files.items():
                Path(folder, name).parent.mkdir(exist_ok=True)
                Path(folder, name).write_bytes(content)
            self._open(parts, Path(folder), earlier)

    @property
    def batch_rows(self) -> int:
        widest = max(getattr(view, "values_at_once", 1) for view in self._views.values())
        return min(8192, 1 + _BATCH_VALUES // widest)

    def scores(self, batch: Batch) -> np.ndarray:
        shared: Transformed | None = {} if len(batch.table) <= _FEW_ROWS else None
        self._extract(batch)
        total = np.tile(self._blend.bias, (len(batch.table), 1))
        for trial, weight in self._blend.weights.items():
            if trial not in batch.scores:
                batch.scores[trial] = self._member_scores(trial, batch, shared)
            total += weight * batch.scores[trial]
        return total

    def _extract(self, batch: Batch) -> None:
        known: dict[ViewSpec, Extracted] = {}

        def extracted(spec: ViewSpec, view: View) -> Extracted:
            if spec in known:
                return known[spec]
            if isinstance(spec, Derived) and isinstance(view, DerivedView) and spec.shares_grid:
                return view.of_grids(extracted(spec.grid, view.grid))
            return known.setdefault(spec, view.extract(batch.table))

        unscored = (m for trial, m in self._members.items() if trial not in batch.scores)
        for spec in {spec for m in unscored for spec in m.candidate.views} - batch.extracted.keys():
            batch.extracted[spec] = extracted(spec, self._views[spec])

    def _member_scores(self, trial: int, batch: Batch, shared: Transformed | None) -> np.ndarray:
        member = self._members[trial]
        values, readable = zip(*(batch.extracted[s] for s in member.candidate.views), strict=True)
        mean = np.mean([scorer(values, shared) for scorer in self._scorers[trial]], axis=0)
        scores = member.scale * mean + member.bias
        scores[~np.all(readable, axis=0)] = np.nan
        return scores

    def _open(self, parts: Parts, encoders: Path, earlier: "OpenBlend | None") -> None:
        context = Context(encoders, Cores(available_cores()), gpu=0)
        views, scorers = (earlier._views, earlier._scorers) if earlier else ({}, {})
        states: dict[object, State] = {}

        def interned(state: State) -> State:
            """Members that held out the same fold have equal states, and so equal features."""
            key = frozenset((name, a.shape, a.tobytes()) for name, a in state.items())
            return states.setdefault(key, state)

        for trial, member in self._members.items():
            for spec in set(member.candidate.views) - self._views.keys():
                self._views[spec] = views.get(spec) or spec.open(context)
            own_views = [self._views[spec] for spec in member.candidate.views]
            learner = member.candidate.learner.open(parts.manifest.schema.target, context)
            self._scorers[trial] = scorers.get(trial) or [
                Scorer(Fit(list(map(interned, fit.views)), fit.learner), own_views, learner)
                for fit in member.fits
            ]
