"""Numbers, categories and dates as a matrix."""

import re
import zlib

import numpy as np
import pyarrow as pa

from upcurve.context import Context, Rows, State
from upcurve.views.base import Extracted, View
from upcurve.views.specs import Table

_DAY = 86_400
#: The cycles in `_date_parts`, after the moment itself.
_PERIODS = (7, 365.25, 31, _DAY, 3600)
_MOST_CODES = 1000
#: With more values than this, how common a value is becomes a feature too.
_MANY_LEVELS = 40
_NUMBER = re.compile(r"\d{1,9}(\.\d+)?")
_WORD = re.compile(r"[^\W_]+")


class TableView(View):
    """Extracts float64 columns: first the numbers, then the keys, which are hashes of values.

    A category gives three keys (itself, its first word and its last) and the first number in it,
    which is how "3 weeks" and "Spayed Female" come apart. A date is also a key, so that the count
    of rows sharing a moment is a feature.
    """

    def __init__(self, spec: Table, context: Context) -> None:
        self._spec = spec
        self._keys = 3 * len(spec.categories) + len(spec.dates)

    def extract(self, table: pa.Table) -> Extracted:
        numbers = [table[name].to_numpy() for name in self._spec.numbers]
        keys, moments = [], [table[name].to_numpy() for name in self._spec.dates]
        for name in self._spec.categories:
            encoded = table[name].combine_chunks().dictionary_encode()
            parts = np.array([_category_parts(text) for text in encoded.dictionary.to_pylist()])
            number, *category_keys = parts.T[:, encoded.indices.to_numpy()]
            numbers.append(number)
            keys += category_keys
        for seconds in moments:
            numbers += _date_parts(seconds)
            keys.append(np.nan_to_num(seconds))
        return Extracted(np.array(numbers + keys).T, np.ones(table.num_rows, bool))

    def fit(self, values: Rows) -> tuple[State, Rows]:
        numbers, keys = self._split(values)
        low, high = np.fmin.reduce(numbers, axis=1), np.fmax.reduce(numbers, axis=1)
        has_gaps = np.isnan(numbers).any(axis=1)
        state = {"numbers": np.flatnonzero((low < high) | (has_gaps & ~np.isnan(low)))}
        numbers = numbers[state["numbers"]]
        sample = np.sort(numbers[:, :8192], axis=1)  # Missing values sort last.
        present = np.maximum((~np.isnan(sample)).sum(axis=1, keepdims=True), 1)
        places = (np.linspace(0, 1, 33) * (present - 1)).astype(int)
        state["quantiles"] = np.nan_to_num(np.take_along_axis(sample, places, axis=1))
        state["gaps"] = np.flatnonzero(has_gaps[state["numbers"]])
        kept, whole = [], 0
        for index, column in enumerate(keys):
            levels, counts = np.unique(column, return_counts=True)
            is_word = index < 3 * len(self._spec.categories) and index % 3 > 0
            whole = whole if is_word else len(levels)
            # A word that merges no categories repeats the category's own feature.
            if len(levels) > 1 and not (is_word and len(levels) == whole):
                kept.append(index)
                ranks = np.argsort(np.argsort(-counts, kind="stable"))
                common = min(_MOST_CODES, int((counts >= min(8, 1 + len(column) // 1000)).sum()))
                codes = np.minimum(ranks, common)
                state[f"levels{index}"] = np.array([levels, counts, codes])
        state["keys"] = np.array(kept, int)
        return state, self._features(state, values, own_count=1)

    def transform(self, state: State, values: Rows) -> Rows:
        return self._features(state, values, own_count=0)

    def categorical(self, state: State) -> list[int]:
        if self._spec.encoding != "codes":
            return []
        return list(range(int((state["keys"] < 3 * len(self._spec.categories)).sum())))

    def _split(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        columns = np.ascontiguousarray(values.T)
        return columns[: len(columns) - self._keys], columns[len(columns) - self._keys :]

    def _features(self, state: State, values: np.ndarray, own_count: int) -> np.ndarray:
        """`own_count` keeps a training row from counting itself, as a new row cannot."""
        numbers, keys = self._split(values)
        codes, counts = [], []
        for index in state["keys"]:
            levels, level_counts, level_codes = state[f"levels{index}"]
            places = np.minimum(np.searchsorted(levels, keys[index]), len(levels) - 1)
            known = levels[places] == keys[index]
            is_category = index < 3 * len(self._spec.categories)
            if is_category:
                other = level_codes.max() + (level_codes.max() == len(levels) - 1)
                codes.append((np.where(known, level_codes[places], other), int(other) + 1))
            if len(levels) > _MANY_LEVELS or not is_category:
                counts.append(np.where(known, level_counts[places] - own_count, 0))
        if self._spec.encoding == "codes":
            # Centred first: float32 cannot tell two nearby moments or large IDs apart.
            centred = numbers[state["numbers"]] - state["quantiles"][:, 16:17]
            columns = [*(code for code, _ in codes), *counts, *np.clip(centred, -1e37, 1e37)]
            return np.array(columns or [np.zeros(len(values))], np.float32).T
        columns = [np.log1p(count) / 3 for count in counts] + self._scaled(state, numbers)
        factor = 1 / np.sqrt(max(1, len(codes) + len(state["numbers"])))
        for code, levels_count in codes:
            columns += list(code == np.arange(min(levels_count, self._spec.most_one_hot))[:, None])
        return np.array(columns or [np.zeros(len(values))], np.float32).T * np.float32(factor)

    def _scaled(self, state: State, numbers: np.ndarray) -> list[np.ndarray]:
        """Each number as a rank and as a softly clipped z-score, and each cycle as a circle."""
        columns = list(np.isnan(numbers[state["numbers"][state["gaps"]]]))
        for column, quantiles in zip(numbers[state["numbers"]], state["quantiles"], strict=True):
            spread = np.std(quantiles[1:-1]) or np.std(quantiles) or 1
            z = np.clip(np.nan_to_num((column - quantiles[16]) / spread), -1e6, 1e6)
            columns.append(z / np.sqrt(1 + (z / 8) ** 2))
            if len(knots := np.unique(quantiles)) > 2:
                columns.append(
                    np.nan_to_num(np.interp(column, knots, np.linspace(-1, 1, len(knots))))
                )
        dates = numbers[len(self._spec.numbers) + len(self._spec.categories) :]
        for parts in dates.reshape(len(self._spec.dates), 1 + len(_PERIODS), numbers.shape[1]):
            angles = 2 * np.pi * parts[1:] / np.array(_PERIODS)[:, None]
            columns += [*np.nan_to_num(np.sin(angles)), *np.nan_to_num(np.cos(angles))]
        return columns


def _category_parts(text: str) -> tuple[float, int, int, int]:
    number, words = _NUMBER.search(text), _WORD.findall(text.lower()) or [""]
    whole, first, last = (zlib.crc32(part.encode()) for part in (text, words[0], words[-1]))
    return float(number[0]) if number else np.nan, whole, first, last


def _date_parts(seconds: np.ndarray) -> list[np.ndarray]:
    days = (np.nan_to_num(seconds) // _DAY).astype("datetime64[D]")
    of_year, of_month = ((days - days.astype(f"datetime64[{unit}]")).astype(float) for unit in "YM")
    weekday = (days.astype(float) + 3) % 7
    cycles = (weekday, of_year, of_month, seconds % _DAY, seconds % 3600)
    return [seconds, *(np.where(np.isnan(seconds), np.nan, cycle) for cycle in cycles)]
