"""The paper's speech baseline: a power spectrogram, a self-scaling CNN and two dense layers."""

import numpy as np
from scipy import fft
from torch import nn

from upcurve.arena.submissions.layers import self_scaling_cnn
from upcurve.arena.submissions.network import NetworkBaseline
from upcurve.data.autodl.records import Record

_WINDOW, _STEPS, _BANDS = 512, 32, 32
_TAPER = np.hanning(_WINDOW).astype(np.float32)
#: The first FFT bin of each band. Higher bands are wider, as in hearing.
_EDGES = np.rint(np.geomspace(16, 16 + _WINDOW // 2, _BANDS + 1)[:-1] - 15).astype(int)


class Model(NetworkBaseline):
    takes = ("speech",)

    def build(self) -> nn.Module:
        return self_scaling_cnn(1, _STEPS, _BANDS, self.metadata.output_dim)

    def features(self, record: Record) -> np.ndarray:
        """Log power, relative to the loudest. The steps spread over the clip, however long."""
        samples = record.tensor()[:, 0, 0, 0]
        samples = np.pad(samples, (0, max(0, _WINDOW - len(samples))))
        starts = np.linspace(0, len(samples) - _WINDOW, 2 * _STEPS, dtype=int)
        windows = np.lib.stride_tricks.sliding_window_view(samples, _WINDOW)[starts]
        power = np.add.reduceat(np.abs(fft.rfft(windows * _TAPER)) ** 2, _EDGES, axis=1)
        power = power.reshape(1, _STEPS, 2, _BANDS).sum(axis=2)
        return np.log(power / (power.max() + 1e-20) + 1e-5)
