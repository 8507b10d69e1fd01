"""Typed columns as the format's tensors."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from av.video.reformatter import VideoReformatter
from PIL import ExifTags, Image

from upcurve.data import audio, images, media, vectors, video
from upcurve.data.autodl.metadata import VARIES, Format, MatrixSpec
from upcurve.data.autodl.records import Bundle, Entries, png
from upcurve.data.containers import DAMAGE, open_container
from upcurve.data.media import Reference
from upcurve.data.raw import is_tensor
from upcurve.data.schema import TABULAR, Field, Shape

_JPEG_QUALITY = 90
#: Text with this share of letters outside ASCII, and words this long, is written without spaces.
_UNSPACED_SHARE, _UNSPACED_WORD = 0.5, 10


@dataclass(frozen=True)
class Source:
    """One bundle of every example."""

    spec: MatrixSpec
    has_steps: bool
    #: A row's value, or None if it is unreadable.
    value: Callable[[int], Bundle | None]


def sources_of(
    table: pa.Table, fields: Sequence[Field], shapes: Sequence[Shape], vocabulary: dict[str, int]
) -> list[Source]:
    """The plain columns together, then each of the others. Texts add to the `vocabulary`."""
    plain = [table[field.name] for field in fields if field.kind in TABULAR]
    texts = [shape for shape in shapes if shape.kind == "text"]
    by_character = bool(texts) and all(_is_unspaced(table[text.name], text) for text in texts)
    sources = [_table(plain)] if plain else []
    for field in fields:
        column = table[field.name].combine_chunks()
        if field.kind == "text":
            sources.append(_text(column, by_character, vocabulary))
        elif field.kind not in TABULAR:
            sources.append(_BY_KIND[field.kind](column))
    return sources


def _local(
    rows: int = 1, columns: int = 1, channels: int = 1, format: Format = "DENSE"
) -> MatrixSpec:
    return MatrixSpec(
        columns, rows, channels, has_locality_col=True, has_locality_row=True, format=format
    )


def _table(columns: Sequence[pa.ChunkedArray]) -> Source:
    matrix = np.column_stack([_numbers(column.combine_chunks()) for column in columns])
    rows = matrix.reshape(len(matrix), 1, 1, -1, 1)
    return Source(MatrixSpec(len(columns), 1, 1), False, rows.__getitem__)


def _numbers(column: pa.Array) -> np.ndarray:
    """The format has no categories, so each becomes its rank by frequency."""
    if pa.types.is_floating(column.type):
        return column.to_numpy(zero_copy_only=False).astype(np.float32)
    counts = pc.value_counts(column.filter(pc.not_equal(column, "")))
    order = np.argsort(-counts.field("counts").to_numpy(), kind="stable")
    ranks = pc.index_in(column, counts.field("values").take(order))
    return ranks.to_numpy(zero_copy_only=False).astype(np.float32)


def _vector(column: pa.Array) -> Source:
    matrix = vectors.to_matrix(column)

    def entries(row: int) -> Entries:
        part = slice(*matrix.indptr[row : row + 2])
        return Entries(1, matrix.indices[part], matrix.data[part])

    return Source(MatrixSpec(matrix.shape[1], 1, 1, format="SPARSE"), False, entries)


def _is_unspaced(column: pa.ChunkedArray, shape: Shape) -> bool:
    sample = column[:200].to_pylist()
    letters, words = sum(map(len, sample)), sum(len(text.split()) for text in sample)
    return shape.non_ascii > _UNSPACED_SHARE and letters > _UNSPACED_WORD * words


def _text(column: pa.Array, by_character: bool, vocabulary: dict[str, int]) -> Source:
    documents = []
    for text in column.to_pylist():
        tokens = text if by_character else text.split()
        indices = [vocabulary.setdefault(token, len(vocabulary)) for token in tokens]
        documents.append(np.array(indices, np.float32).reshape(-1, 1, 1, 1))
    return Source(_local(), True, documents.__getitem__)


def _by_reference(
    spec: MatrixSpec,
    has_steps: bool,
    references: Sequence[Reference | None],
    convert: Callable[..., Bundle | None],
) -> Source:
    return Source(
        spec, has_steps, lambda row: None if (given := references[row]) is None else convert(given)
    )


def _audio(column: pa.Array) -> Source:
    def wav_samples(reference: Reference) -> np.ndarray | None:
        if (samples := audio.decode(reference)) is None:
            return None
        return np.rint(samples * 2**15).clip(-(2**15), 2**15 - 1).reshape(-1, 1, 1, 1)

    return _by_reference(_local(), True, media.references(column), wav_samples)


def _series(column: pa.Array) -> Source:
    references = media.references(column)
    channels = next(np.shape(series)[1] for series in references if series is not None)
    return _by_reference(_local(channels=channels), True, references, lambda s: s[:, None, None])


def _image(column: pa.Array) -> Source:
    if is_tensor(column):
        pixels = np.array([_pixels(given) for given in column.to_numpy_ndarray()])
        return Source(_local(*pixels.shape[1:]), False, pixels[:, None].__getitem__)
    return _compressed(column, False, lambda given: iter([given]))


def _video(column: pa.Array) -> Source:
    return _compressed(column, True, _frames)


def _compressed(
    column: pa.Array, has_steps: bool, frames: Callable[[Reference], Iterator[Reference]]
) -> Source:
    def files(reference: Reference) -> list[bytes] | None:
        try:
            return [_file(frame) for frame in frames(reference)]
        except DAMAGE:
            return None

    references, shapes = list(media.references(column)), set()
    for row, given in enumerate(references):
        references[row] = None
        if given is not None:
            with suppress(*DAMAGE):
                shapes.add(_pixels(next(frames(given))).shape)
                references[row] = given
    heights, widths, channels = map(set, zip(*shapes, strict=True))
    rows, columns = (sizes.pop() if len(sizes) == 1 else VARIES for sizes in (heights, widths))
    return _by_reference(
        _local(rows, columns, max(channels), "COMPRESSED"), has_steps, references, files
    )


def _frames(reference: Reference) -> Iterator[Reference]:
    if isinstance(reference, np.ndarray):
        yield from video.array_frames(reference, np.arange(len(reference)))
    else:
        yield from _jpegs(reference)
    if video.decode(reference, 4, 8) is None:
        raise ValueError("the video is empty or cut short")


def _jpegs(reference: str | bytes) -> Iterator[bytes]:
    with open_container(reference) as container:
        scaler = VideoReformatter()
        for frame in container.decode(video=0):
            pixels = scaler.reformat(frame, format="rgb24", threads=1).to_ndarray()
            file, image = io.BytesIO(), Image.fromarray(pixels).rotate(frame.rotation, expand=True)
            image.save(file, "JPEG", quality=_JPEG_QUALITY)
            yield file.getvalue()


def _file(reference: Reference) -> bytes:
    """The file itself if every decoder sees it as we do, and otherwise a PNG of what we see."""
    if not isinstance(reference, np.ndarray):
        with Image.open(media.as_file(reference)) as image:
            is_plain = (
                image.format in ("JPEG", "PNG")
                and image.mode in ("RGB", "L")
                and not image.has_transparency_data
                and image.getexif().get(ExifTags.Base.Orientation, 1) == 1
            )
        if is_plain:
            return reference if isinstance(reference, bytes) else Path(reference).read_bytes()
    return png(_pixels(reference))


def _pixels(reference: Reference) -> np.ndarray:
    if (image := images.visible(reference)) is None:
        raise ValueError("an image cannot be decoded")
    return np.atleast_3d(np.asarray(image))


_BY_KIND = {"vector": _vector, "audio": _audio, "series": _series, "image": _image, "video": _video}
