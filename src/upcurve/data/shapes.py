"""Measuring a column's typical size on its first rows."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upcurve.data import images, media, vectors
from upcurve.data.media import Reference
from upcurve.data.schema import MEDIA, Field, Shape
from upcurve.errors import InputError, some

_PROBED_FILES, _PROBED_ROWS = 24, 2000


def measure(column: pa.Array, field: Field) -> Shape:
    name, kind = field.name, field.kind
    if kind == "category":
        return Shape(name, kind, pc.count_distinct(column).as_py())
    if kind == "text":
        return _text_shape(column[:_PROBED_ROWS], field)
    if kind == "vector":
        return Shape(name, kind, max(1, vectors.to_matrix(column).nnz / len(column)))
    if kind not in MEDIA:
        return Shape(name, kind)
    sample = media.references(
        column.drop_null()[: _PROBED_ROWS if kind == "series" else _PROBED_FILES]
    )
    probes = [None if reference is None else _PROBES[kind](reference) for reference in sample]
    readable = [probe for probe in probes if probe]
    if len(readable) <= len(sample) / 2:
        names = (r for r, p in zip(sample, probes, strict=True) if not p and isinstance(r, str))
        shown = some(map(images.with_excess, names))
        raise InputError(f"Most examples in {name!r} cannot be read as {kind}. {shown}")
    sizes, channels = np.array(readable).T
    # A window that holds most sounds or series whole is better than one that cuts half of them.
    size = np.quantile(sizes, 0.9 if kind in ("audio", "series") else 0.5)
    return Shape(
        name, kind, float(size), channels=int(channels.max()), is_uneven=bool(np.ptp(sizes))
    )


def _text_shape(sample: pa.Array, field: Field) -> Shape:
    start = pc.utf8_slice_codeunits(sample[:200], 0, 200).to_pylist()
    letters = [letter for letter in "".join(start) if letter.isalpha()]
    non_ascii = sum(not letter.isascii() for letter in letters) / max(1, len(letters))
    size = np.minimum(pc.utf8_length(sample).to_numpy(), 10_000).mean()
    return Shape(field.name, field.kind, float(size), non_ascii)


def _probe_image(reference: Reference) -> tuple[float, int] | None:
    if (pixels := images.decode(reference, 16)) is None:
        return None
    return images.side_of(reference), 3 if np.ptp(pixels, axis=2).any() else 1


def _probe_audio(reference: Reference) -> tuple[float, int] | None:
    from upcurve.data import audio

    samples = audio.decode(reference)
    return None if samples is None else (len(samples) / audio.RATE, 1)


def _probe_video(reference: Reference) -> tuple[float, int] | None:
    from upcurve.data import video

    return None if video.decode(reference, 1, 16) is None else (video.size_of(reference), 3)


def _probe_series(reference: Reference) -> tuple[float, int] | None:
    return (len(reference), np.shape(reference)[1]) if len(reference) else None


#: Each gives an example's size and channels, or None if it is unreadable.
_PROBES = {
    "image": _probe_image,
    "audio": _probe_audio,
    "video": _probe_video,
    "series": _probe_series,
}
