"""Numbers, categories and dates as a matrix."""

import re
import zlib
from collections.abc import Iterator
from itertools import starmap

import numpy as np
import pyarrow as pa

from upcurve.context import Context, Rows, State
from upcurve.data.raw import plain
from upcurve.views.base import Extracted, View
from upcurve.views.specs import Table

_DAY = 86_400
#: The cycles in `_date_parts`, after the moment itself.
_PERIODS = (7, 365.25, 31, _DAY, 3600)
_MOST_CODES = 1000
_CACHED_VALUES = 1 << 16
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
            number, *category_keys = _categories(plain(table[name]))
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
        sample = np.sort(
            _chosen(numbers[:, :8192], state["numbers"]), axis=1
        )  # Missing values sort last.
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
        return state, self._features(state, numbers, keys, own_count=1)

    def transform(self, state: State, values: Rows) -> Rows:
        return self._features(state, *self._split(values), own_count=0)

    def categorical(self, state: State) -> list[int]:
        if self._spec.encoding != "codes":
            return []
        return list(range(int((state["keys"] < 3 * len(self._spec.categories)).sum())))

    def _split(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        columns = np.ascontiguousarray(values.T)
        return columns[: len(columns) - self._keys], columns[len(columns) - self._keys :]

    def _features(
        self, state: State, numbers: np.ndarray, keys: np.ndarray, own_count: int
    ) -> np.ndarray:
        """`own_count` keeps a training row from counting itself, as a new row cannot."""
        rows, codes, counts = numbers.shape[1], [], []
        for index in state["keys"].tolist():
            levels, level_counts, level_codes = state[f"levels{index}"]
            places = levels[:-1].searchsorted(keys[index])
            known = levels[places] == keys[index]
            is_category = index < 3 * len(self._spec.categories)
            if is_category:
                last = int(level_codes.max())
                other = last + (last == len(levels) - 1)
                codes.append((np.where(known, level_codes[places], other), other + 1))
            if len(levels) > _MANY_LEVELS or not is_category:
                counts.append(np.where(known, level_counts[places] - own_count, 0))
        # A few columns at a time stay in the processor's cache.
        step = max(1, _CACHED_VALUES // max(1, rows))
        kept = _chosen(numbers, state["numbers"])
        parts = [
            (kept[i : i + step], state["quantiles"][i : i + step])
            for i in range(0, len(state["numbers"]), step)
        ]
        if self._spec.encoding == "codes":
            blocks = [*(code for code, _ in codes), *counts, *starmap(_centred, parts)]
            return _side_by_side(blocks, rows)
        blocks = [np.log1p(count) / 3 for count in counts]
        blocks.append(np.isnan(numbers[state["numbers"][state["gaps"]]]))
        blocks += [*starmap(_z_scores, parts), *starmap(_ranks, parts), *self._circles(numbers)]
        for code, levels_count in codes:
            blocks.append(code == np.arange(min(levels_count, self._spec.most_one_hot))[:, None])
        features = _side_by_side(blocks, rows)
        features /= np.float32(np.sqrt(max(1, len(codes) + len(state["numbers"]))))
        return features

    def _circles(self, numbers: np.ndarray) -> Iterator[np.ndarray]:
        """Each cycle of each date, as a point on a circle."""
        dates = numbers[len(self._spec.numbers) + len(self._spec.categories) :]
        for parts in dates.reshape(len(self._spec.dates), 1 + len(_PERIODS), numbers.shape[1]):
            angles = 2 * np.pi * parts[1:] / np.array(_PERIODS)[:, None]
            yield np.nan_to_num(np.vstack([np.sin(angles), np.cos(angles)]))


def _chosen(numbers: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return numbers if len(columns) == len(numbers) else numbers[columns]


def _centred(numbers: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """Float32 cannot tell two nearby moments or large IDs apart until they are centred."""
    return (numbers - quantiles[:, 16:17]).clip(-1e37, 1e37).astype(np.float32)


def _z_scores(numbers: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """Softly clipped, and 0 where missing."""
    spreads = quantiles[:, 1:-1].std(axis=1, keepdims=True)
    if not spreads.all():
        spreads = np.where(spreads > 0, spreads, quantiles.std(axis=1, keepdims=True))
    z = ((numbers - quantiles[:, 16:17]) / (spreads + (spreads == 0))).clip(-1e6, 1e6)
    z = z.astype(np.float32)
    z[np.isnan(z)] = 0
    return z / np.sqrt(1 + np.square(z / 8))


def _ranks(numbers: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """From -1 to 1, and 0 where missing, for the columns that have more than two values."""
    places = (np.diff(quantiles, prepend=quantiles[:, :1]) > 0).cumsum(axis=1)
    ranked = np.flatnonzero(places[:, -1] > 1)
    heights = 2 * places[ranked] / places[ranked, -1:] - 1
    ranks = np.empty((len(ranked), numbers.shape[1]), np.float32)
    for rank, column, height in zip(ranks, ranked, heights, strict=True):
        rank[:] = np.interp(numbers[column], quantiles[column], height)
    ranks[np.isnan(ranks)] = 0
    return ranks


def _side_by_side(blocks: list[np.ndarray], rows: int) -> np.ndarray:
    """Each block is one feature's values, or several features'. There is at least one feature."""
    features = np.vstack([np.empty((0, rows)), *blocks], dtype=np.float32, casting="unsafe")
    return (features if len(features) else np.zeros((1, rows), np.float32)).T


def _categories(column: pa.Array) -> np.ndarray:
    if len(column) == 1:
        return np.array([_category_parts(column[0].as_py())]).T
    encoded = column.dictionary_encode()
    parts = np.array([_category_parts(text) for text in encoded.dictionary.to_pylist()])
    return parts.T[:, encoded.indices.to_numpy()]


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
