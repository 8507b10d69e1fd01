"""Sound as a sequence, with one step for every 10 ms or more."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from upcurve.context import Context
from upcurve.data import audio
from upcurve.data.media import Reference
from upcurve.views.base import MediaView
from upcurve.views.specs import Prosody, Spectrogram

_HOP = audio.RATE // 100
_EXCERPT_SECONDS = 2
#: Lags of a voice's period, from 400 Hz down to 60 Hz.
_PERIODS = slice(audio.RATE // 400, audio.RATE // 60)


class SpectrogramView(MediaView):
    """Log mel power, computed and scaled as Whisper expects it."""

    dtype = np.float16

    def __init__(self, spec: Spectrogram, context: Context) -> None:
        super().__init__(spec.column, context)
        self.shape = (spec.steps, spec.channels)
        self._stride, self._filters = spec.stride, _mel_filters(spec.channels, 400)

    def see(self, reference: Reference) -> np.ndarray | None:
        if (samples := audio.decode(reference)) is None:
            return None
        frames = _frames(excerpt(samples, self.shape[0] * self._stride * _HOP), 400, _HOP)
        mels = _power(frames).reshape(self.shape[0], self._stride, -1).mean(axis=1) @ self._filters
        levels = np.log10(np.maximum(mels, 1e-10))
        return (np.maximum(levels, levels.max() - 8) + 4) / 4


class ProsodyView(MediaView):
    """How a voice sounds rather than what it says: loudness, pitch, voicing and brightness."""

    dtype = np.float16

    def __init__(self, spec: Prosody, context: Context) -> None:
        super().__init__(spec.column, context)
        self.shape = (spec.steps, spec.channels)

    def see(self, reference: Reference) -> np.ndarray | None:
        if (samples := audio.decode(reference)) is None:
            return None
        frames = _frames(excerpt(samples, self.shape[0] * 2 * _HOP), 800, 2 * _HOP)
        power = _power(frames, 1280) + 1e-10
        lagged = np.fft.irfft(power)
        periodic = lagged[:, _PERIODS] / lagged[:, :1]
        loudness, voicing = np.log10(lagged[:, 0]), periodic.max(axis=1)
        octaves = np.log2(audio.RATE / (periodic.argmax(axis=1) + _PERIODS.start) / 150)
        is_voiced = (voicing > 0.45) & (loudness > loudness.max() - 3)
        steps = np.arange(len(frames))
        pitch = (
            np.interp(steps, steps[is_voiced], octaves[is_voiced]) if is_voiced.any() else 0 * steps
        )
        brightness = power @ np.linspace(0, 4, power.shape[1]) / power.sum(axis=1)
        flatness = np.log10(power).mean(axis=1) - np.log10(power.mean(axis=1))
        return np.column_stack(
            [loudness / 2 + 1, 2 * pitch, voicing, is_voiced, brightness, flatness]
        )


def excerpt(samples: np.ndarray, length: int) -> np.ndarray:
    """Exactly `length` samples. Of a longer clip, the loudest stretch of each of its parts."""
    if len(samples) <= length:
        return np.pad(samples, (0, length - len(samples)))
    parts = max(1, round(length / audio.RATE / _EXCERPT_SECONDS))
    stretches = []
    for part, places in zip(
        np.array_split(samples, parts), np.array_split(np.arange(length), parts), strict=True
    ):
        energy = np.r_[0, np.cumsum(np.square(part), dtype=np.float64)]
        windows = energy[len(places) :] - energy[: len(energy) - len(places)]
        # A short event fits whole in a run of windows. The middle one has it in the middle.
        best = np.flatnonzero(windows >= 0.98 * windows.max())
        start = best[len(best) // 2]
        stretches.append(part[start : start + len(places)])
    return np.concatenate(stretches)


def _frames(samples: np.ndarray, size: int, hop: int) -> np.ndarray:
    return sliding_window_view(np.pad(samples, size // 2, "reflect"), size)[:-1:hop]


def _power(frames: np.ndarray, size: int | None = None) -> np.ndarray:
    # In float64, which NumPy transforms six times faster than float32.
    spectrum = np.fft.rfft(frames * np.hanning(frames.shape[1] + 1)[:-1], size)
    return spectrum.real**2 + spectrum.imag**2


def _mel_filters(bands: int, size: int) -> np.ndarray:
    """Triangles of equal area on Slaney's scale, which is linear to 1 kHz and logarithmic above."""
    growth = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(audio.RATE / 2000) / growth, bands + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(growth * (mels - 15)))
    hertz = np.fft.rfftfreq(size, 1 / audio.RATE)
    triangles = [
        np.interp(hertz, edges[b : b + 3], [0, 2 / (edges[b + 2] - edges[b]), 0])
        for b in range(bands)
    ]
    return np.array(triangles, np.float32).T
