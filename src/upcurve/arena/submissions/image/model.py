"""The paper's image baseline: a self-scaling CNN. Of a video it sees the mean frame."""

import numpy as np
from torch import nn

from upcurve.arena.submissions.layers import mean_frame, picture_shape, self_scaling_cnn
from upcurve.arena.submissions.network import NetworkBaseline
from upcurve.data.autodl.records import Record


class Model(NetworkBaseline):
    takes = ("image", "video")

    def build(self) -> nn.Module:
        self._shape = picture_shape(self.metadata)
        return self_scaling_cnn(*self._shape, self.metadata.output_dim)

    def features(self, record: Record) -> np.ndarray:
        return mean_frame(record, self.metadata, self._shape)
