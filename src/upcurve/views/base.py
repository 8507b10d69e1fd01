"""The contract of a view: a stateless step that can be cached, then a fitted one that cannot."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import pyarrow as pa

from upcurve.allowance import Cores
from upcurve.context import Context, Rows, State
from upcurve.data.media import Reference, references
from upcurve.threads import in_threads
from upcurve.views.specs import Grid


class Extracted(NamedTuple):
    values: Rows
    #: False where a file could not be decoded. Those rows of `values` mean nothing.
    readable: np.ndarray


class View(ABC):
    @abstractmethod
    def extract(self, table: pa.Table) -> Extracted:
        """Compute each row from that row alone."""

    def fit(self, values: Rows) -> tuple[State, Rows]:
        """Learn a transform from training rows, and return it with their features."""
        return {}, values

    def transform(self, state: State, values: Rows) -> Rows:
        return values

    def categorical(self, state: State) -> list[int]:
        """The features that are category codes."""
        return []


class ExampleView(View):
    """Makes an array of one shape from each example, at a cost that is worth caching on disk."""

    shape: tuple[int, ...]
    dtype: type[np.generic]

    @property
    def values_at_once(self) -> int:
        """The most values that one example takes while it is being extracted."""
        return math.prod(self.shape)

    def gather(
        self, make: Callable[[Any], Any], examples: Sequence[Any], threads: int
    ) -> Extracted:
        """Apply `make`, which gives None for an unreadable example."""
        values = np.zeros((len(examples), *self.shape), self.dtype)
        readable = np.zeros(len(examples), bool)

        def fill(row: int) -> None:
            if (value := make(examples[row])) is not None:
                values[row], readable[row] = value, True

        in_threads(fill, range(len(examples)), threads)
        return Extracted(values, readable)


class MediaView(ExampleView):
    """Decodes each example of one column."""

    def __init__(self, column: str, context: Context, uses_threads: bool = True) -> None:
        self._column, self._cores = column, context.cores if uses_threads else Cores(1)

    @abstractmethod
    def see(self, reference: Reference) -> np.ndarray | None:
        """None if it cannot be read."""

    def extract(self, table: pa.Table) -> Extracted:
        def see(reference: Reference | None) -> np.ndarray | None:
            return None if reference is None else self.see(reference)

        values, readable = self.gather(see, references(table[self._column]), self._cores.count)
        if table.num_columns > 1:  # Beside other columns, a blank cell is only a missing value.
            readable |= table[self._column].is_null().to_numpy()
        return Extracted(values, readable)


class DerivedView(ExampleView):
    """Computes a matrix from another view's grids."""

    def __init__(self, grid: Grid, context: Context) -> None:
        self.grid = cast(ExampleView, grid.open(context))

    @property
    def values_at_once(self) -> int:
        return max(super().values_at_once, self.grid.values_at_once)

    @abstractmethod
    def derive(self, grids: np.ndarray) -> np.ndarray: ...

    def extract(self, table: pa.Table) -> Extracted:
        return self.of_grids(self.grid.extract(table))

    def of_grids(self, grids: Extracted) -> Extracted:
        return Extracted(self.derive(grids.values).astype(self.dtype), grids.readable)


class Centred(View):
    """Centres the features and gives a typical row length 1, so that joined views weigh alike."""

    def fit(self, values: Rows) -> tuple[State, Rows]:
        sample = values[:4096].astype(np.float32)
        length = np.sqrt(sample.var(axis=0).sum()) or 1
        state = {"mean": sample.mean(axis=0), "factor": np.array([1 / length], np.float32)}
        return state, self.transform(state, values)

    def transform(self, state: State, values: Rows) -> Rows:
        features = values - state["mean"]
        features *= state["factor"]
        return features


class Standardised(Centred):
    """As `Centred`, for features in unlike units: each gets the same spread."""

    def fit(self, values: Rows) -> tuple[State, Rows]:
        sample = values[:4096].astype(np.float32)
        spreads = sample.std(axis=0)
        spreads += 0.05 * np.median(spreads) + 1e-4  # A near-constant feature is mostly noise.
        state = {"mean": sample.mean(axis=0), "factor": 1 / spreads / math.sqrt(len(spreads))}
        return state, self.transform(state, values)


def join(blocks: Sequence[Rows]) -> Rows:
    """Matrices side by side: sparse if any is."""
    if len(blocks) == 1:
        return blocks[0]
    if all(isinstance(block, np.ndarray) for block in blocks):
        return np.hstack(blocks)
    from scipy import sparse

    return sparse.hstack([sparse.csr_matrix(block) for block in blocks], format="csr")
