"""Decoding small records together, since a Python call for each costs more than its parsing."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import compress, pairwise, repeat

import numpy as np

from upcurve.data.autodl import features
from upcurve.data.autodl.framing import Found
from upcurve.data.autodl.messages import MergedExamples
from upcurve.data.autodl.metadata import VARIES, Metadata
from upcurve.data.autodl.records import DAMAGE, Record, label_vector

#: Fewer records than this are large ones, which are best not copied again.
_LEAST_RECORDS = 8


class Batch:
    """Consecutive records. Where any is unusual, each is decoded alone, which also names damage."""

    def __init__(self, found: Sequence[Found], metadata: Metadata) -> None:
        self._found, self._metadata = found, metadata
        self.payloads = [payload for payload, _ in found]

    @cached_property
    def records(self) -> list[Record]:
        return [Record(found, self._metadata) for found in self._found]

    def labels(self) -> np.ndarray:
        indices, scores = (self._column("context", key) for key in (b"label_index", b"label_score"))
        if indices and scores:
            with suppress(*DAMAGE):
                count = repeat(self._metadata.output_dim)
                return np.array(list(map(label_vector, indices, scores, count)))
        return np.array([record.labels() for record in self.records])

    def tensors(self, bundle: int) -> Iterable[np.ndarray]:
        is_dense = self._metadata.matrix_spec[bundle].format == "DENSE"
        if is_dense and (tensors := self._regular_tensors(bundle)) is not None:
            return tensors
        return (record.tensor(bundle) for record in self.records)

    def _regular_tensors(self, bundle: int) -> Iterable[np.ndarray] | None:
        lists = self._column("feature_lists", b"%d_dense_input" % bundle)
        if not lists or not all(lists):
            return None
        shape = self._metadata.shapes[bundle]
        width = math.prod(shape[1:])
        if (matrix := features.regular_floats(b"".join(lists), width)) is None:
            return None
        steps, rests = np.divmod(list(map(len, lists)), features.step_bytes(width))
        if rests.any() or (shape[0] != VARIES and (steps != shape[0]).any()):
            return None
        if shape[0] != VARIES:
            return matrix.reshape(-1, *shape)
        joined = matrix.reshape(-1, *shape[1:])
        return [joined[start:end] for start, end in pairwise([0, *steps.cumsum().tolist()])]

    def _column(self, part: str, key: bytes) -> list[bytes] | None:
        """Every record's value under a key. None if only some have one."""
        if not self._maps:
            return None
        keys, values = self._maps[part]
        column = list(compress(values, map(key.__eq__, keys))) or [b""] * len(self.payloads)
        return column if len(column) == len(self.payloads) and len(keys) == len(values) else None

    @cached_property
    def _maps(self) -> dict[str, tuple[list[bytes], list[bytes]]]:
        """The keys and values of all the records' contexts, and those of their feature lists."""
        if len(self.payloads) >= _LEAST_RECORDS:
            with suppress(*DAMAGE):
                merged = MergedExamples.FromString(b"".join(self.payloads))
                parts = {name: getattr(merged, name).pairs for name in ("context", "feature_lists")}
                return {name: (pairs.keys[:], pairs.values[:]) for name, pairs in parts.items()}
        return {}
