"""The paper's video baseline: the mean frame, through a fully connected network.

An image or a table's row is a video of one frame.
"""

import math

import numpy as np
from torch import nn

from upcurve.arena.submissions.layers import dense_layers, mean_frame, picture_shape
from upcurve.arena.submissions.network import NetworkBaseline
from upcurve.data.autodl.records import Record


class Model(NetworkBaseline):
    takes = ("video", "image", "tabular")

    def build(self) -> nn.Module:
        self._shape = picture_shape(self.metadata)
        width = math.prod(self._shape)
        # Pixels share one scale, and each of a table's columns has its own.
        if self.metadata.modality() == "tabular":
            scaling = [nn.Flatten(), nn.BatchNorm1d(width, momentum=0.3, affine=False)]
        else:
            scaling = [nn.BatchNorm2d(self._shape[0], momentum=0.3, affine=False), nn.Flatten()]
        return nn.Sequential(*scaling, *dense_layers(width, self.metadata.output_dim))

    def features(self, record: Record) -> np.ndarray:
        return mean_frame(record, self.metadata, self._shape)
