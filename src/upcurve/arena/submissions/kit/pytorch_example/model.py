"""An example with PyTorch: a small network that trains for longer between each two predictions."""

from typing import Any

import numpy as np
import torch
from torch import nn

#: Examples are averaged down to at most this many steps, rows and columns.
LARGEST = (16, 16, 64)
MOST_EPOCHS = 32


class Model:
    def __init__(self, metadata: Any) -> None:
        self.done_training = False
        *sizes, channels = metadata.get_tensor_shape()
        steps, rows, columns = (
            min(size, most) if size > 0 else most // 4
            for size, most in zip(sizes, LARGEST, strict=True)
        )
        self.size = (steps, rows, columns)
        width = channels * steps * rows * columns
        self.network = nn.Sequential(
            nn.BatchNorm1d(width),
            nn.Linear(width, 128),
            nn.ReLU(),
            nn.Linear(128, metadata.get_output_size()),
        )
        self.optimiser = torch.optim.AdamW(self.network.parameters(), 3e-3)
        self.epochs = 1
        self.training: tuple[torch.Tensor, torch.Tensor] | None = None
        self.testing: torch.Tensor | None = None

    def train(self, dataset: Any, remaining_time_budget: float) -> None:
        if self.training is None:
            self.training = self.read(dataset)
        inputs, labels = self.training
        self.network.train()
        for _ in range(self.epochs):
            for rows in torch.randperm(len(inputs)).tensor_split(1 + len(inputs) // 64):
                logits = self.network(inputs[rows])
                self.optimiser.zero_grad()
                nn.functional.binary_cross_entropy_with_logits(logits, labels[rows]).backward()
                self.optimiser.step()
        self.epochs *= 2
        self.done_training = self.epochs > MOST_EPOCHS

    def test(self, dataset: Any, remaining_time_budget: float) -> np.ndarray:
        if self.testing is None:
            self.testing, _ = self.read(dataset)
        with torch.no_grad():
            return torch.sigmoid(self.network.eval()(self.testing)).numpy()

    def read(self, dataset: Any) -> tuple[torch.Tensor, torch.Tensor]:
        rows, targets = [], []
        for example, *_, labels in dataset.torch():
            values = example.permute(3, 0, 1, 2).nan_to_num(0, 0, 0)
            if not len(example):  # An empty text.
                values = torch.zeros(len(values), 1, 1, 1)
            rows.append(nn.functional.adaptive_avg_pool3d(values, self.size).flatten())
            targets.append(labels)
        return torch.stack(rows), torch.stack(targets)
