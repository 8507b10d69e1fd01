"""Opening audio and video files with PyAV."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import av
from av.container import InputContainer

Stream = TypeVar("Stream", bound=av.stream.Stream)
#: What PyAV raises on a damaged file, or on one that lacks the stream asked for.
DAMAGE = (av.FFmpegError, OSError, IndexError, ValueError)
# No playlists: one that is named like a clip could have FFmpeg read other files, or the network.
_OPTIONS = {
    "format_whitelist": "wav,w64,flac,ogg,mp3,aac,aiff,asf,mov,avi,matroska,mpeg,mpegts,gif",
    "protocol_whitelist": "file",
}


def open_container(reference: str | bytes, **options: str) -> InputContainer:
    # FFmpeg takes a string for a URL, so "10:30.wav" would name a protocol.
    file = Path(reference) if isinstance(reference, str) else io.BytesIO(reference)
    return av.open(file, "r", container_options=_OPTIONS | options)


def first_stream(streams: Sequence[Stream]) -> Stream:
    """Set to decode on one thread, since files are decoded side by side."""
    if (codec := streams[0].codec_context) is None:
        raise ValueError("FFmpeg has no decoder for it")
    codec.thread_count = 1
    return streams[0]


def declared_seconds(container: InputContainer, stream: av.stream.Stream) -> float | None:
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return container.duration / av.time_base if container.duration else None
