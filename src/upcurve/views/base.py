"""The contract of a view: a stateless step that can be cached, then a fitted one that cannot."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from upcurve.context import Rows, State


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

    def gather(
        self, make: Callable[[Any], Any], examples: Sequence[Any], threads: int
    ) -> Extracted:
        """Apply `make`, which gives None for an unreadable example."""
        values = np.zeros((len(examples), *self.shape), self.dtype)
        readable = np.zeros(len(examples), bool)

        def fill(row: int) -> None:
            if (value := make(examples[row])) is not None:
                values[row], readable[row] = value, True

        with ThreadPoolExecutor(threads) as pool:
            list((pool.map if threads > 1 else map)(fill, range(len(examples))))
        return Extracted(values, readable)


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


def join(blocks: Sequence[Rows]) -> Rows:
    """Matrices side by side: sparse if any is."""
    if len(blocks) == 1:
        return blocks[0]
    if all(isinstance(block, np.ndarray) for block in blocks):
        return np.hstack(blocks)
    from scipy import sparse

    return sparse.hstack([sparse.csr_matrix(block) for block in blocks], format="csr")
