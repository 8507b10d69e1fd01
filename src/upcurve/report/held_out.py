"""The blend's predictions for the rows that chose it, beside those rows' labels."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from safetensors.numpy import load

from upcurve.data.dataset import Dataset
from upcurve.data.objectives import objective_of
from upcurve.data.prepare import prepare
from upcurve.data.schema import Target
from upcurve.data.sources import open_data
from upcurve.engine.history import History
from upcurve.errors import InputError
from upcurve.hardware import available_cores
from upcurve.model import decision
from upcurve.model.combining import combine
from upcurve.model.manifest import Blend
from upcurve.report.record import Record


@dataclass(frozen=True)
class HeldOut:
    """Each row was predicted by fits that had not trained on it. Unreadable rows are left out."""

    dataset: Dataset
    #: The folder that the data's media paths were relative to.
    base: Path
    cutoffs: tuple[float, ...]
    #: Places in the dataset.
    rows: np.ndarray
    expected: np.ndarray

    @property
    def target(self) -> Target:
        return self.dataset.schema.target

    @cached_property
    def truth(self) -> np.ndarray:
        return decision.in_units(self.target, self.dataset.y[self.rows])

    @cached_property
    def chosen(self) -> np.ndarray:
        return decision.decide(self.target, self.expected, self.cutoffs)


def held_out(record: Record, history: History, blend: Blend) -> HeldOut:
    """Reads the training data again, for its labels and examples."""
    raw = record.data or open_data(record.folder / history.settings.data, "train")
    prepared = prepare(raw, history.settings.reading, available_cores())
    if prepared.fingerprint != history.data.fingerprint:
        raise InputError("The data is not the same as the run was trained on.")
    members = {trial: load(content)["calibrated"] for trial, content in record.held_out.items()}
    count = min(map(len, members.values()))
    target = prepared.dataset.schema.target
    scores = combine(blend, objective_of(target), {t: own[:count] for t, own in members.items()})
    rows = np.flatnonzero(~np.isnan(scores[:, 0]))
    expected = decision.expected_of(target, scores[rows])
    return HeldOut(prepared.dataset, raw.base, blend.cutoffs, rows, expected)
