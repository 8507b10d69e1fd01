"""Decoding sound of any rate and channel count to mono at one rate."""

from collections.abc import Iterator

import av
import numpy as np

from upcurve.data.containers import DAMAGE, declared_seconds, first_stream, open_container
from upcurve.data.media import Reference

#: Samples a second. Sound that is given as an array is taken to have this rate.
RATE = 16_000
#: Only this much of a recording is heard, which bounds the memory that one can take.
_MOST_SAMPLES = 1200 * RATE


def decode(reference: Reference) -> np.ndarray | None:
    """Float32 samples from -1 to 1; None if unreadable."""
    try:
        channels = _from_array(reference) if isinstance(reference, np.ndarray) else _read(reference)
    except DAMAGE:
        return None
    if channels.size == 0:
        return None
    channels = np.nan_to_num(channels, posinf=0, neginf=0)
    if len(channels) == 1:
        return channels[0]
    # As loud as the loudest channel, so that sound on one side is like its mono copy.
    mono, loudest = channels.mean(axis=0), max(channels, key=np.linalg.norm)
    gain = np.linalg.norm(loudest) / (np.linalg.norm(mono) + 1e-12)
    return mono * gain if gain <= 2 * len(channels) else loudest  # The channels cancel out.


def _from_array(array: np.ndarray) -> np.ndarray:
    samples = np.atleast_2d(array.T if len(array) > array.shape[-1] else array).astype(np.float32)
    if array.dtype.kind != "f" or np.abs(samples).max(initial=0) > 8:  # Whole-number samples.
        samples /= 2**31 if np.abs(samples).max(initial=0) > 2**15 else 2**15
    return samples


def _read(reference: str | bytes) -> np.ndarray:
    # Unchecked, FFmpeg searches a 16-bit WAV for a hidden codec, at many times the cost of reading.
    with open_container(reference, max_probe_packets="1") as container:
        stream = first_stream(container.streams.audio)
        resampler, parts, length = av.AudioResampler("fltp", rate=RATE), [], 0
        for frame in _gathered(container.decode(stream)):
            for part in resampler.resample(frame):
                parts.append(part.to_ndarray())
                length += part.samples
            if length >= _MOST_SAMPLES:
                return np.hstack(parts)[:, :_MOST_SAMPLES]
        channels = np.hstack(parts + [part.to_ndarray() for part in resampler.resample(None)])
        # An MP3's or AAC's declared length may be a guess from its first frame.
        is_exact = container.format.name not in ("mp3", "aac")
        if (
            is_exact
            and channels.shape[1] / RATE < 0.9 * (declared_seconds(container, stream) or 0) - 0.1
        ):
            raise ValueError("the file is cut short")
        return channels


def _gathered(frames: Iterator[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    """In seconds: to convert each of a codec's small frames costs as much as to decode it."""
    queue = av.AudioFifo()
    for frame in frames:
        frame.pts = None
        queue.write(frame)
        if queue.samples >= frame.sample_rate and (gathered := queue.read()):
            yield gathered
    if rest := queue.read():
        yield rest
