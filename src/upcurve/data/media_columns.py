"""Columns of images, audio, video and series: describing them, and reading them by that."""

import os

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upcurve.data import images, media
from upcurve.data.raw import Raw, is_tensor, is_text, to_tensor
from upcurve.data.schema import MEDIA, Field, Kind
from upcurve.errors import InputError

_SAMPLE = 500
#: How many axes one example may have.
_AXES = {"image": (2, 3), "audio": (1, 2), "video": (3, 4), "series": (1, 2)}


def holds_media(column: pa.Array) -> bool:
    """Whether it holds arrays or the bytes of files. Paths are text until their kind is known."""
    return is_tensor(column) or column.type in (pa.binary(), pa.large_binary())


def describe(name: str, column: pa.Array, kind: Kind | None) -> Field:
    given = column.drop_null()
    sample = media.references(
        given.take(np.unique(np.linspace(0, len(given) - 1, _SAMPLE, dtype=int)))
    )
    arrays = [example for example in sample if isinstance(example, np.ndarray)]
    kind = kind or (media.kind_of_arrays(arrays) if arrays else "image")
    if kind not in MEDIA:
        raise InputError(f"Column {name!r} holds arrays or files, so it is one of {MEDIA}.")
    if kind == "image" and is_tensor(column) and arrays[0].dtype != np.uint8:
        return Field(name, kind, pixel_range=images.pixel_range(column.to_numpy_ndarray()))
    if kind != "series" or not arrays:
        return Field(name, kind)
    width = arrays[0][:1].size
    steps = np.ma.masked_invalid(np.vstack([_steps(array, name, width) for array in arrays]))
    centres, scales = steps.mean(axis=0).filled(0), steps.std(axis=0).filled(0)
    return Field(
        name,
        kind,
        units=tuple(zip(centres.tolist(), (scales + (scales == 0)).tolist(), strict=True)),
    )


def typed(raw: Raw, column: pa.Array, field: Field) -> pa.Array:
    """Absolute paths, the bytes of files, or arrays in standard units."""
    if is_text(column) and field.kind != "series":
        return _paths(raw, column, field)
    if not holds_media(column) and column.null_count < len(column):
        raise InputError(f"Column {field.name!r} should hold {field.kind} data, not {column.type}.")
    if not holds_media(column):
        return pa.nulls(len(column), pa.large_binary())
    for example in media.references(column[:1]):
        if isinstance(example, np.ndarray) and not _may_be(field.kind, example):
            raise InputError(
                f"An array of {example.dtype}, shaped {example.shape}, is no {field.kind}."
            )
    if field.kind == "series":
        return _series(column, field)
    if field.kind == "image" and is_tensor(column):
        pixels = column.to_numpy_ndarray()
        return to_tensor(images.to_bytes(pixels, *images.pixel_range(pixels, field.pixel_range)))
    return column if is_tensor(column) else column.cast(pa.large_binary())


def _may_be(kind: Kind, example: np.ndarray) -> bool:
    if media.is_encoded(example):
        return kind == "video"
    return example.ndim in _AXES[kind] and example.dtype.kind in "buif"


def _paths(raw: Raw, column: pa.Array, field: Field) -> pa.Array:
    if raw.files is None:
        column = pc.replace_substring(pc.utf8_trim_whitespace(column), "\\", "/")
    column = pc.if_else(pc.equal(column, ""), None, column)
    found = media.kind_of_file(pc.first(column).as_py() or "")
    # A video has a sound track, so it may stand for audio.
    if found not in (None, field.kind) and (found, field.kind) != ("video", "audio"):
        raise InputError(f"The data holds {found} files, where {field.kind} files are expected.")
    base = os.path.join(os.path.abspath(raw.base), "")
    return pc.if_else(
        pc.starts_with(column, "/"), column, pc.utf8_replace_slice(column, 0, 0, base)
    )


def _series(column: pa.Array, field: Field) -> pa.Array:
    examples = media.references(column)
    if isinstance(examples, np.ndarray) and examples.size:  # All are of one length.
        _check_series(examples[0], field.name, len(field.units))
        steps = _standardised(examples.reshape(-1, *examples.shape[2:]), field)
        return to_tensor(steps.reshape(*examples.shape[:2], -1))
    return media.packed(
        _standardised(e, field) if isinstance(e, np.ndarray) else e for e in examples
    )


def _standardised(series: np.ndarray, field: Field) -> np.ndarray:
    centres, scales = np.array(field.units).T
    values = _steps(series, field.name, len(centres))
    values -= centres
    values /= scales
    values[np.isinf(values)] = np.nan
    return values.clip(-100, 100, out=values).astype(np.float32)


def _steps(series: np.ndarray, name: str, channels: int) -> np.ndarray:
    _check_series(series, name, channels)
    return series.reshape(len(series), channels).astype(np.float64)


def _check_series(series: np.ndarray, name: str, channels: int) -> None:
    if (series.shape[1:] or (1,)) != (channels,) or series.dtype.kind not in "buif":
        raise InputError(
            f"Each series in {name!r} must be numbers shaped (steps, {channels}), "
            f"not {series.dtype} shaped {series.shape}."
        )
