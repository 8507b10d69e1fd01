"""Which columns matter: how far predictions move when a column's values are shuffled.

The model has trained on every row, so a change of score on them would reward memorising. A change
of prediction needs no label.
"""

import time
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from upcurve.data.dataset import Dataset
from upcurve.model.model import Model

_SECONDS, _LEAST_ROWS, _MOST_ROWS = 2.0, 32, 1000


class Reliance(NamedTuple):
    #: The mean shift for each column that there was time for, the greatest first.
    shifts: dict[str, float]
    rows: int


def reliance(model: Model, dataset: Dataset) -> Reliance:
    def predict(table: pa.Table) -> np.ndarray:
        return model.apply_batches(model.batches(table), "skip").expected

    names, start = _likeliest_first(dataset), time.monotonic()
    table = dataset.table[:_LEAST_ROWS]
    expected = predict(table)
    while len(table) < min(_MOST_ROWS, len(dataset.y)):
        if 2 * (time.monotonic() - start) * len(names) > _SECONDS:
            break
        table, start = dataset.table[: min(_MOST_ROWS, 2 * len(table))], time.monotonic()
        expected = predict(table)
    order, shifts, start = np.random.default_rng(0).permutation(len(table)), {}, time.monotonic()
    for name in names:
        place = table.schema.get_field_index(name)
        moved = np.abs(predict(table.set_column(place, name, table[name].take(order))) - expected)
        # Of classes, one's gain is another's loss.
        total = np.nan_to_num(moved).sum() / (2 if model.schema.target.task == "class" else 1)
        shifts[name] = float(total) / len(table)
        if time.monotonic() - start > 2 * _SECONDS:
            break
    return Reliance(dict(sorted(shifts.items(), key=lambda item: -item[1])), len(table))


def _likeliest_first(dataset: Dataset) -> list[str]:
    """There may be no time for all. Numbers come last, by their correlation with the labels."""
    table, y = dataset.table[:2000], dataset.y[:2000] - dataset.y[:2000].mean(axis=0)

    def strength(name: str) -> float:
        if not pa.types.is_floating(table[name].type):
            return np.inf
        values = table[name].to_numpy()
        known = ~np.isnan(values)
        centred = np.where(known, values - values[known].sum() / max(1, known.sum()), 0)
        return float(np.linalg.norm(centred @ y) / (np.linalg.norm(centred) or 1))

    return sorted(table.column_names, key=strength, reverse=True)
