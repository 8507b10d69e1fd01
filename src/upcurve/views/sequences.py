"""Series as a (steps, channels) grid, and matrices made from any such grid."""

import numpy as np

from upcurve.context import Context
from upcurve.data.media import Reference
from upcurve.views.base import DerivedView, MediaView, Standardised
from upcurve.views.specs import Convolutions, Intervals, Series

_TAPS, _DILATIONS = 9, 8
_CHUNK_VALUES = 1 << 19


class SeriesView(MediaView):
    """Stretches every series to one length, and bridges its missing values."""

    dtype = np.float32

    def __init__(self, spec: Series, context: Context) -> None:
        super().__init__(spec.column, context, uses_threads=False)
        self.shape, self._is_timed = (spec.steps, spec.channels), spec.is_timed

    def see(self, reference: Reference) -> np.ndarray | None:
        series, steps = np.asarray(reference), self.shape[0]
        if len(series) == 0:
            return None
        times = np.arange(len(series))
        if len(series) != steps or np.isnan(series).any():
            # When shrinking, average several points for each step, or fast changes would alias.
            detail = max(1, len(series) // steps)
            wanted = np.linspace(0, times[-1], steps * detail)
            known = ~np.isnan(series) | np.isnan(series).all(axis=0)
            channels = [
                np.interp(wanted, times[k], c[k]) for c, k in zip(series.T, known.T, strict=True)
            ]
            series = np.nan_to_num(channels).T.reshape(steps, detail, -1).mean(axis=1)
        length = np.full((steps, int(self._is_timed)), np.log(len(times) / steps))
        return np.hstack([series, length])


class IntervalView(Standardised, DerivedView):
    """Statistics of each channel over the whole, its halves, their halves and so on."""

    dtype = np.float32

    def __init__(self, spec: Intervals, context: Context) -> None:
        super().__init__(spec.grid, context)
        steps = self.grid.shape[0]
        self._parts = [2**level for level in range(spec.levels) if 2**level <= max(1, steps // 2)]
        self.shape = self.derive(np.zeros((1, *self.grid.shape))).shape[1:]

    def derive(self, grids: np.ndarray) -> np.ndarray:
        grids = grids.astype(np.float32)
        changes = np.diff(grids, axis=1, prepend=grids[:, :1])
        features = [changes.std(axis=1), np.abs(changes).mean(axis=1)]
        for parts in self._parts:
            for part in np.array_split(grids, parts, axis=1):
                features += [
                    part.mean(axis=1),
                    part.std(axis=1),
                    part.min(axis=1),
                    part.max(axis=1),
                ]
        return np.hstack(features)


class ConvolutionView(Standardised, DerivedView):
    """Random dilated kernels: how often, how strongly and how late each one responds.

    After ROCKET (Dempster, Petitjean and Webb, 2020), with kernels that mix a few channels.
    """

    dtype = np.float16

    def __init__(self, spec: Convolutions, context: Context) -> None:
        super().__init__(spec.grid, context)
        steps, channels = self.grid.shape
        # The legacy generator's stream is frozen, so a saved model finds the same kernels again.
        random = np.random.RandomState(spec.seed)
        self._dilations = np.geomspace(1, max(1, (steps - 1) / (_TAPS - 1)), _DILATIONS).astype(int)
        count = spec.kernels // _DILATIONS
        weights = random.normal(size=(_DILATIONS, _TAPS, channels, count))
        # Most kernels see shape alone. The rest also see level.
        weights -= weights.mean(axis=1, keepdims=True) * (random.rand(count) < 0.7)
        mixed = np.minimum(channels, 2 ** random.uniform(0, np.log2(channels + 1), count)).astype(
            int
        )
        ranks = random.rand(_DILATIONS, 1, channels, count).argsort(axis=2)
        weights = (weights * (ranks < mixed)).reshape(_DILATIONS, -1, count)
        self._weights = (weights / np.linalg.norm(weights, axis=1, keepdims=True)).astype(
            np.float32
        )
        self._biases = random.normal(0, 0.4, (_DILATIONS, count)).astype(np.float32)
        self.shape = (3 * _DILATIONS * count,)

    def derive(self, grids: np.ndarray) -> np.ndarray:
        rows = max(1, _CHUNK_VALUES // (grids.shape[1] * self._weights.shape[2]))
        chunks = (grids[i : i + rows].astype(np.float32) for i in range(0, len(grids), rows))
        return np.vstack([self._respond(chunk) for chunk in chunks])

    def _respond(self, grids: np.ndarray) -> np.ndarray:
        steps, features = grids.shape[1], []
        pooling = np.array([np.ones(steps), np.linspace(-1, 1, steps)], np.float32) / steps
        for dilation, weights, bias in zip(
            self._dilations, self._weights, self._biases, strict=True
        ):
            taps = np.arange(steps)[:, None] + dilation * (np.arange(_TAPS) - _TAPS // 2)
            windows = grids[:, np.clip(taps, 0, steps - 1)].reshape(len(grids), steps, -1)
            responses = windows @ weights
            # A steep ramp and not a step, so that rounding cannot flip a count.
            active = pooling @ np.clip(8 * (responses - bias), 0, 1)
            features += [active[:, 0], active[:, 1], np.minimum(responses.max(axis=1), 1e4)]
        return np.hstack(features)
