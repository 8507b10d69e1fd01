"""A blend's members, opened and ready to score rows."""

import os
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from upcurve.allowance import Cores
from upcurve.context import Context, State
from upcurve.data.objectives import objective_of
from upcurve.hardware import available_cores
from upcurve.model.combining import combine, sure_rows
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
    extracted: dict[ViewSpec, Extracted] = field(default_factory=dict)
    #: Each member's calibrated scores, by trial. NaN where a row is unreadable.
    scores: dict[int, np.ndarray] = field(default_factory=dict)
    #: Whether later blends will score it too, so that every member should see every row.
    is_kept: bool = False

    def part(self, rows: np.ndarray) -> "Batch":
        extracted = {s: Extracted(*(a[rows] for a in both)) for s, both in self.extracted.items()}
        scores = {trial: own[rows] for trial, own in self.scores.items()}
        return Batch(self.table.take(rows), extracted, scores)


class OpenBlend:
    def __init__(self, parts: Parts, earlier: "OpenBlend | None" = None) -> None:
        """What an `earlier` blend of the same run has opened is not opened again."""
        self._blend, self._members = parts.manifest.blend, parts.members
        self._objective = objective_of(parts.manifest.schema.target)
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
        shortcut = self._blend.shortcut
        if shortcut is None or batch.is_kept:
            return self._blended(batch)
        self._score(batch, [shortcut.trial])
        scores = batch.scores[shortcut.trial].astype(float)
        is_sure = sure_rows(shortcut, self._objective, batch.scores[shortcut.trial])
        if not is_sure.all():
            scores[~is_sure] = self._blended(batch.part(np.flatnonzero(~is_sure)))
        return scores

    def _blended(self, batch: Batch) -> np.ndarray:
        self._score(batch, self._members)
        return combine(self._blend, self._objective, batch.scores)

    def _score(self, batch: Batch, trials: Iterable[int]) -> None:
        unscored = [trial for trial in trials if trial not in batch.scores]
        for spec in {spec for trial in unscored for spec in self._members[trial].candidate.views}:
            _extract(batch, spec, self._views[spec])
        shared: Transformed | None = {} if len(batch.table) <= _FEW_ROWS else None
        for trial in unscored:
            batch.scores[trial] = self._member_scores(trial, batch, shared)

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


def _extract(batch: Batch, spec: ViewSpec, view: View) -> Extracted:
    if spec not in batch.extracted:
        if isinstance(spec, Derived) and isinstance(view, DerivedView) and spec.shares_grid:
            batch.extracted[spec] = view.of_grids(_extract(batch, spec.grid, view.grid))
        else:
            batch.extracted[spec] = view.extract(batch.table)
    return batch.extracted[spec]
