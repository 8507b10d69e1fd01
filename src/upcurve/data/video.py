"""Decoding a few evenly spaced frames of a video, and no more of it than they need."""

from collections.abc import Iterator

import av
import numpy as np
from av.container import InputContainer

from upcurve.data import images
from upcurve.data.containers import DAMAGE, declared_seconds, first_stream, open_container
from upcurve.data.media import Reference, encoded_frame, is_encoded

#: Frames further apart than this are reached by seeking.
_SEEK_SECONDS = 5


def decode(reference: Reference, count: int, side: int, channels: int = 3) -> np.ndarray | None:
    """(count, side, side, channels) uint8; None if unreadable. A single frame is the first."""
    places = (np.arange(count) + 0.5) / count if count > 1 else np.zeros(1)
    try:
        if isinstance(reference, np.ndarray):
            chosen = array_frames(reference, (places * len(reference)).astype(int))
            frames = [images.decode(frame, side, channels) for frame in chosen]
            return None if any(frame is None for frame in frames) else np.array(frames, np.uint8)
        with open_container(reference) as container:
            scaler = av.video.reformatter.VideoReformatter()
            return np.stack(
                [_pixels(f, scaler, side, channels) for f in _frames(container, places)]
            )
    except DAMAGE:
        return None


def frame_pixels(reference: Reference) -> int:
    """What it costs to get at one frame. Nothing, for an array or a damaged file."""
    if isinstance(reference, np.ndarray):
        return 0
    try:
        with open_container(reference) as container:
            return _area(first_stream(container.streams.video))
    except DAMAGE:
        return 0


def size_of(reference: Reference) -> float:
    """How many pixels a readable video has, in as much of it as is decoded without seeking."""
    if isinstance(reference, np.ndarray) and is_encoded(reference):
        return len(reference) * images.side_of(encoded_frame(reference, 0)) ** 2
    if isinstance(reference, np.ndarray):
        return float(np.prod(reference.shape[:3]))
    with open_container(reference) as container:
        stream = first_stream(container.streams.video)
        seconds = min(declared_seconds(container, stream) or 1, 4 * _SEEK_SECONDS)
        return seconds * float(stream.average_rate or 25) * _area(stream)


def array_frames(video: np.ndarray, indices: np.ndarray) -> list[Reference]:
    if is_encoded(video):
        return [encoded_frame(video, index) for index in indices]
    return list(images.to_bytes(video[indices], *images.pixel_range(video)))


def _area(stream: av.VideoStream) -> int:
    return stream.codec_context.width * stream.codec_context.height


def _frames(container: InputContainer, places: np.ndarray) -> Iterator[av.VideoFrame]:
    stream = first_stream(container.streams.video)
    time_base, interval = stream.time_base or 1, 1 / float(stream.average_rate or 25)
    start = float((stream.start_time or 0) * time_base)
    seconds = declared_seconds(container, stream)
    if seconds is None:  # A recording that was never finalised.
        seconds = interval * sum(packet.size > 0 for packet in container.demux(stream))
        container.seek(0)
    decoder, frame, reached = container.decode(stream), None, start
    for target in start + places * seconds:
        if target - reached > _SEEK_SECONDS:
            container.seek(int(target / time_base), stream=stream)
            decoder = container.decode(stream)
        while frame is None or reached <= target + 1e-6:
            if (following := next(decoder, None)) is None:
                if frame is None or reached - start < 0.7 * seconds - 0.5:
                    raise ValueError("the file is cut short")
                break
            frame = following
            reached = (reached if frame.time is None else frame.time) + interval
        yield frame


def _pixels(
    frame: av.VideoFrame, scaler: av.video.reformatter.VideoReformatter, side: int, channels: int
) -> np.ndarray:
    format = "rgb24" if channels == 3 else "gray"
    scaled = scaler.reformat(frame, side, side, format, interpolation="AREA", threads=1)
    return np.rot90(np.atleast_3d(scaled.to_ndarray()), round(frame.rotation / 90))
