"""What the four neural baselines share: reading, training in growing slices, and predicting."""

import math
import os
import time
from collections.abc import Iterator
from copy import deepcopy
from typing import Any, ClassVar

import numpy as np
import torch
from torch import nn

from upcurve.data.autodl.metadata import Metadata, Modality
from upcurve.data.autodl.records import Record
from upcurve.metrics import auc

_BATCH, _TEST_BATCH = 64, 256
_FIRST_SECONDS, _FIRST_STEPS, _GROWTH = 0.15, 20, 1.7
#: One example in ten is held out, up to a limit.
_HELD_OUT_EVERY, _MOST_HELD_OUT = 10, 1000
#: Training ends after this many slices without a better score.
_PATIENCE = 4
_Pair = tuple[np.ndarray, np.ndarray]


class NetworkBaseline:
    """Each slice reads more examples, if any are left, and then trains with a falling rate.

    Only weights that do better on the held-out examples are tested.
    """

    takes: ClassVar[tuple[Modality, ...]]
    rate: ClassVar[float] = 3e-3

    def __init__(self, metadata: Any) -> None:
        self.metadata: Metadata = metadata.fields
        if (modality := self.metadata.modality()) not in self.takes:
            raise ValueError(f"This baseline takes {' or '.join(self.takes)} data, not {modality}.")
        torch.set_num_threads(int(os.environ["ARENA_CORES"]))
        torch.manual_seed(0)
        self.done_training = False
        self._network = self.build()
        self._best = deepcopy(self._network)
        self._optimiser = torch.optim.AdamW(self._network.parameters(), self.rate, fused=True)
        self._records: Iterator[Record] | None = None
        self._training, self._held_out, self._test = _Examples(), _Examples(), _Examples()
        self._score, self._seconds, self._test_seconds = -math.inf, _FIRST_SECONDS, 0.0

    def build(self) -> nn.Module:
        """A network from a batch of `features` to a logit for each label."""
        raise NotImplementedError

    def features(self, record: Record) -> np.ndarray:
        """What the network sees of an example. It is kept, and has the same shape for all."""
        raise NotImplementedError

    def train(self, dataset: Any, remaining_time_budget: float) -> None:
        deadline = time.monotonic() + remaining_time_budget
        self._records = self._records or dataset.records()
        for _ in range(_PATIENCE):
            left = deadline - time.monotonic() - 1.5 * self._test_seconds - 1
            if left <= 0 and self._test:
                break
            # A slice that is too short to be followed by another takes all that is left.
            wanted = max(self._seconds, 2 * self._test_seconds)
            seconds = wanted if left > 2 * wanted else max(left, 0)
            self._seconds, end = wanted * _GROWTH, time.monotonic() + seconds
            if self._read(seconds / 2) and self._score > -math.inf:
                self._score = self._validate(self._best)
            self._fit(end)
            if (score := self._validate(self._network)) > self._score or score == 0:
                self._score, self._best = score, deepcopy(self._network)
                return
        self.done_training = True

    def test(self, dataset: Any, remaining_time_budget: float) -> np.ndarray | None:
        if self.done_training:
            return None
        if not self._test:
            self._test.add([(self.features(r), r.labels()) for r in dataset.records()])
        start = time.monotonic()
        probabilities = torch.sigmoid(self._test.logits(self._best).double()).numpy()
        self._test_seconds = time.monotonic() - start
        return probabilities

    def _read(self, seconds: float) -> bool:
        """Say whether more examples were held out."""
        end = time.monotonic() + seconds
        training: list[_Pair] = []
        held_out: list[_Pair] = []
        for record in self._records or ():
            kept = len(self._held_out) + len(held_out)
            count = kept + len(self._training) + len(training) + 1
            is_held_out = count % _HELD_OUT_EVERY == 0 and kept < _MOST_HELD_OUT
            (held_out if is_held_out else training).append((self.features(record), record.labels()))
            if count > _BATCH and time.monotonic() > end:
                break
        self._training.add(training)
        self._held_out.add(held_out)
        return bool(held_out)

    def _fit(self, end: float) -> None:
        start = time.monotonic()
        self._network.train()
        for steps, (inputs, labels) in enumerate(self._training.shuffled_batches()):
            progress = min(
                (time.monotonic() - start) / max(end - start, 1e-3), steps / _FIRST_STEPS
            )
            if progress >= 1:
                return
            self._optimiser.param_groups[0]["lr"] = self.rate * (1 - progress)
            self._optimiser.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(self._network(inputs), labels).backward()
            self._optimiser.step()

    def _validate(self, network: nn.Module) -> float:
        """0 where the held-out examples cannot tell."""
        if not self._held_out:
            return 0
        logits = self._held_out.logits(network)
        return float(np.nan_to_num(auc(self._held_out.labels.numpy(), logits.numpy())))


class _Examples:
    def __init__(self) -> None:
        self.inputs = self.labels = torch.empty(0)

    def __len__(self) -> int:
        return len(self.inputs)

    def add(self, pairs: list[_Pair]) -> None:
        if pairs:
            inputs, labels = (torch.from_numpy(np.array(part)) for part in zip(*pairs, strict=True))
            self.inputs = torch.cat([self.inputs.to(inputs.dtype), inputs.nan_to_num(0, 0, 0)])
            self.labels = torch.cat([self.labels, labels])

    def shuffled_batches(self) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        while True:
            for rows in torch.randperm(len(self)).split(_BATCH)[: max(1, len(self) // _BATCH)]:
                yield self.inputs[rows], self.labels[rows]

    def logits(self, network: nn.Module) -> torch.Tensor:
        network.eval()
        with torch.no_grad():
            return torch.cat([network(batch) for batch in self.inputs.split(_TEST_BATCH)])
