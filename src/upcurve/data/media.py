"""How a column refers to its examples of media: by path, as the bytes of a file, or as arrays."""

import io
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

from upcurve.data.raw import is_tensor
from upcurve.data.schema import Kind

Reference = str | bytes | np.ndarray

_SUFFIXES: dict[Kind, str] = {
    "image": "jpg jpeg jfif png bmp gif tif tiff webp avif heic heif ppm pgm",
    "audio": "wav flac ogg oga opus mp3 m4a aac aif aiff wma",
    "video": "mp4 m4v avi mov webm mkv mpg mpeg wmv",
}
_KINDS = {suffix: kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
#: A series of one or two channels and this many steps is taken for sound.
LEAST_AUDIO_SAMPLES = 4000


def kind_of_file(name: str) -> Kind | None:
    stem, _, suffix = name.rpartition(".")
    return _KINDS.get(suffix.lower()) if stem else None


def kind_of_arrays(examples: Sequence[np.ndarray]) -> Kind:
    first = examples[0]
    if (
        is_encoded(first)
        or first.ndim == 4
        or (first.ndim == 3 and min(first.shape[0], first.shape[2]) > 4)
    ):
        return "video"
    is_square = all(example.shape == (len(first),) * 2 for example in examples)
    if first.ndim == 3 or (first.ndim == 2 and (first.dtype == np.uint8 or is_square)):
        return "image"
    is_long = np.median([len(example) for example in examples]) >= LEAST_AUDIO_SAMPLES
    return "audio" if is_long and first[0].size <= 2 else "series"


def references(column: pa.Array | pa.ChunkedArray) -> Sequence[Reference | None]:
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if is_tensor(column):
        return column.to_numpy_ndarray()
    return [_unpack(value) for value in column.to_pylist()]


def pack(array: np.ndarray) -> bytes:
    """Arrays of different shapes share a column as `.npy` files."""
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return file.getvalue()


def packed(examples: Iterable[Reference | None]) -> pa.Array:
    """A column of the arrays among them. Anything else is blank."""
    files = [pack(example) if isinstance(example, np.ndarray) else None for example in examples]
    return pa.array(files, pa.large_binary())


def pack_frames(frames: Sequence[bytes]) -> bytes:
    """A video that is given as one image file for each frame."""
    return pack(np.array(frames, bytes))


def is_encoded(video: np.ndarray) -> bool:
    return video.dtype.kind == "S"


def encoded_frame(video: np.ndarray, index: int) -> bytes:
    return video[index : index + 1].tobytes()  # Indexing would drop the zeros that end a file.


def as_file(reference: str | bytes) -> str | io.BytesIO:
    return io.BytesIO(reference) if isinstance(reference, bytes) else reference


def _unpack(value: str | bytes | None) -> Reference | None:
    is_array = isinstance(value, bytes) and value.startswith(np.lib.format.MAGIC_PREFIX)
    return np.load(as_file(value), allow_pickle=False) if value and is_array else value
