"""The parts of the baselines' networks. The paper gives their order, but few sizes."""

import math

import numpy as np
import torch
from torch import nn

from upcurve.data.autodl.metadata import VARIES, Metadata
from upcurve.data.autodl.records import Record

HIDDEN = 256
#: Pictures shrink to this side, and a video to about this many frames, to suit a CPU.
_SIDE, _FRAMES = 32, 4


def self_scaling_cnn(channels: int, rows: int, columns: int, outputs: int) -> nn.Sequential:
    """Convolve and pool until one row or column is left, with 32 filters and then twice as many."""
    layers: list[nn.Module] = [nn.BatchNorm2d(channels, momentum=0.3)]
    filters = 32
    while min(rows, columns) > 1:
        layers += [
            nn.Conv2d(channels, filters, 3, padding=1, bias=False),
            nn.MaxPool2d(2),
            nn.BatchNorm2d(filters, momentum=0.3),
            nn.ReLU(),
        ]
        channels, filters, rows, columns = filters, 2 * filters, rows // 2, columns // 2
    head = dense_layers(channels * rows * columns, outputs)
    network = nn.Sequential(*layers, nn.Flatten(), *head)
    return network.to(memory_format=torch.channels_last)


def dense_layers(width: int, outputs: int) -> list[nn.Module]:
    """A hidden layer, dropout, and a logit for each label. All labels start equally likely."""
    last = nn.Linear(HIDDEN, outputs)
    nn.init.constant_(last.bias, -math.log(max(1, outputs - 1)))
    return [nn.Linear(width, HIDDEN), nn.ReLU(), nn.Dropout(0.5), last]


def picture_shape(metadata: Metadata) -> tuple[int, int, int]:
    """The channels, rows and columns of what `mean_frame` gives."""
    _, rows, columns, channels = metadata.shape()
    if metadata.modality() != "tabular":
        rows, columns = (_SIDE if size == VARIES else min(size, _SIDE) for size in (rows, columns))
    return channels, rows, columns


def mean_frame(record: Record, metadata: Metadata, shape: tuple[int, int, int]) -> np.ndarray:
    """The average over time, in that shape."""
    if metadata.matrix_spec[0].format == "COMPRESSED":
        frames = record.pixels(every=math.ceil(len(record.frames()) / _FRAMES))
    else:
        frames = record.tensor()
    mean = frames[0].astype(np.float32) if len(frames) == 1 else frames.mean(0, np.float32)
    picture = mean.transpose(2, 0, 1)
    if picture.shape != shape:
        picture = nn.functional.adaptive_avg_pool2d(torch.from_numpy(picture), shape[1:]).numpy()
    return picture
