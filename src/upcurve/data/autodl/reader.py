"""Streaming the examples of one split."""

from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from upcurve.data.autodl.framing import Place, read_payloads
from upcurve.data.autodl.metadata import Metadata
from upcurve.data.autodl.records import Record
from upcurve.errors import InputError

_SHARDS_AT_ONCE = 3


class Split:
    """A `train` or `test` folder. Each iteration reads it afresh, a record at a time."""

    def __init__(self, folder: Path, metadata: Metadata | None = None) -> None:
        self.folder = folder
        self.metadata = metadata or Metadata.read(folder)
        self.files = sorted(path for path in folder.glob("sample*") if path.is_file())
        if not self.files:
            raise InputError(f"{str(folder)!r} has no records: no file is named sample*.")

    def __iter__(self) -> Iterator[tuple[np.ndarray, ...]]:
        """`(example, labels)` as float32 (T, H, W, C) and (K,). More bundles add tensors."""
        bundles = range(len(self.metadata.matrix_spec))
        return ((*map(record.tensor, bundles), record.labels()) for record in self.records())

    def records(self) -> Iterator[Record]:
        metadata, count = self.metadata, 0
        shapes = [metadata.shape(bundle) for bundle in range(len(metadata.matrix_spec))]
        files = self.files
        for payload, place in read_payloads(files[0]) if len(files) == 1 else _interleaved(files):
            count += 1
            yield Record(payload, place, metadata, shapes)
        if metadata.sample_count not in (count, 0):
            raise InputError(
                f"{str(self.folder)!r} has {count:,} records, and its metadata says "
                f"{metadata.sample_count:,}."
            )


def _interleaved(files: Sequence[Path]) -> Iterator[tuple[bytes, Place]]:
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
