"""Streaming the examples of one split."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np

from upcurve.data.autodl.batches import Batch
from upcurve.data.autodl.framing import Found, read_payloads
from upcurve.data.autodl.metadata import Metadata
from upcurve.data.autodl.records import Record
from upcurve.errors import InputError

_SHARDS_AT_ONCE = 3
_BATCH_RECORDS, _BATCH_BYTES = 512, 1 << 18


class Split:
    """A `train` or `test` folder. Each iteration reads it afresh, a few records at a time."""

    def __init__(self, folder: Path, metadata: Metadata | None = None) -> None:
        self.folder = folder
        self.metadata = metadata or Metadata.read(folder)
        self.files = sorted(path for path in folder.glob("sample*") if path.is_file())
        if not self.files:
            raise InputError(f"{str(folder)!r} has no records: no file is named sample*.")

    def __iter__(self) -> Iterator[tuple[np.ndarray, ...]]:
        """`(example, labels)` as float32 (T, H, W, C) and (K,). More bundles add tensors."""
        bundles = range(len(self.metadata.matrix_spec))
        for batch in self.batches():
            yield from zip(*map(batch.tensors, bundles), batch.labels(), strict=True)

    def records(self) -> Iterator[Record]:
        return chain.from_iterable(batch.records for batch in self.batches())

    def batches(self) -> Iterator[Batch]:
        files, metadata, count = self.files, self.metadata, 0
        found = read_payloads(files[0]) if len(files) == 1 else _interleaved(files)
        for first in found:
            more = min(_BATCH_RECORDS, _BATCH_BYTES // (len(first[0]) + 1))
            batch = [first, *islice(found, more)]
            count += len(batch)
            yield Batch(batch, metadata)
        if metadata.sample_count not in (count, 0):
            raise InputError(
                f"{str(self.folder)!r} has {count:,} records, and its metadata says "
                f"{metadata.sample_count:,}."
            )


def _interleaved(files: Sequence[Path]) -> Iterator[Found]:
    """In the challenge's order, which is that of the solution's lines."""
    waiting = deque(map(read_payloads, files))
    turns = deque(waiting.popleft() for _ in files[:_SHARDS_AT_ONCE])
    while turns:
        shard = turns.popleft()
        if found := next(shard, None):
            yield found
            turns.append(shard)
        elif waiting:
            turns.append(waiting.popleft())
