"""A submission's dataset as PyTorch takes it."""

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

import torch
from torch.utils.data import IterableDataset, get_worker_info

if TYPE_CHECKING:
    from upcurve.arena.kit.dataset import AutoDLDataset


class TorchDataset(IterableDataset):
    def __init__(self, dataset: "AutoDLDataset") -> None:
        self._dataset = dataset

    def __len__(self) -> int:
        return len(self._dataset)

    def __iter__(self) -> Iterator[tuple[torch.Tensor, ...]]:
        records = self._dataset.records()
        if worker := get_worker_info():
            records = islice(records, worker.id, None, worker.num_workers)
        bundles = range(self._dataset.metadata.get_bundle_size())
        for record in records:
            yield tuple(map(torch.tensor, (*map(record.tensor, bundles), record.labels())))
