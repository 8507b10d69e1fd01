"""One example as a `tensorflow.SequenceExample`."""

import io
import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from upcurve.data.autodl import features
from upcurve.data.autodl.framing import Found, Place
from upcurve.data.autodl.messages import Feature, SequenceExample
from upcurve.data.autodl.metadata import VARIES, Metadata, TensorShape

DAMAGE = (DecodeError, ValueError)
_AXES = ("row", "col", "channel")
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
_IMAGE_FORMATS = ("JPEG", "PNG", "GIF", "BMP")
#: A few bytes of sparse data may stand for a tensor of any size.
MOST_VALUES = 1 << 28


class Entries(NamedTuple):
    """The non-zero values of a tensor, and their places in it when it is flattened."""

    steps: int
    places: np.ndarray
    values: np.ndarray


#: A (T, H, W, C) array; or an image file for each step, if COMPRESSED; or entries, if SPARSE.
Bundle = np.ndarray | Sequence[bytes] | Entries


class Record:
    """Decodes only what is asked for. Whatever is wrong with it is an `InputError`."""

    __slots__ = ("_context", "_lists", "_metadata", "_shapes", "place")

    def __init__(self, found: Found, metadata: Metadata) -> None:
        payload, place = found
        self.place, self._metadata, self._shapes = Place(*place), metadata, metadata.shapes
        try:
            message = SequenceExample.FromString(payload)
        except DecodeError as error:
            raise self.place.damaged("it is no SequenceExample") from error
        self._context, self._lists = message.context.entries, message.feature_lists.entries

    def labels(self) -> np.ndarray:
        indices, scores = self._context["label_index"], self._context["label_score"]
        try:
            return label_vector(indices, scores, self._metadata.output_dim).copy()
        except DAMAGE as error:
            raise self.place.damaged(error) from error

    def tensor(self, bundle: int = 0) -> np.ndarray:
        """(T, H, W, C) float32, however it is stored."""
        format, shape = self._metadata.matrix_spec[bundle].format, self._shapes[bundle]
        if format == "COMPRESSED":
            return self.pixels(bundle) / np.float32(255)
        _, rows, columns, channels = shape
        width = rows * columns * channels
        if format == "SPARSE":
            steps, places, values = self.entries(bundle)
            if steps * width > MOST_VALUES:
                raise self.place.damaged(f"as a dense tensor it has over {MOST_VALUES:,} values")
            tensor = np.zeros(steps * width, np.float32)
            tensor[places] = values
            return tensor.reshape(steps, *shape[1:])
        serialised = self._list(f"{bundle}_dense_input")
        try:
            tensor = features.decode_floats(serialised, width)
            _check_steps(len(tensor), shape)
        except DAMAGE as error:
            raise self.place.damaged(error) from error
        return tensor.reshape(-1, rows, columns, channels)

    def frames(self, bundle: int = 0) -> list[bytes]:
        """The image files of a COMPRESSED bundle. Their number may differ from the declared one."""
        serialised = self._list(f"{bundle}_compressed")
        try:
            steps = features.decode_steps(serialised, "bytes_list")
        except DecodeError as error:
            raise self.place.damaged(error) from error
        if not steps or any(len(step) != 1 for step in steps):
            raise self.place.damaged("it needs one image for each step")
        return [step[0] for step in steps]

    def pixels(self, bundle: int = 0, every: int = 1) -> np.ndarray:
        """A COMPRESSED bundle as (T, H, W, C) uint8. Only one frame in `every` is decoded."""
        from PIL import Image

        mode, frames, pixels = _MODES[self._shapes[bundle][3]], self.frames(bundle), []
        try:
            for file in frames[::every]:
                image: Image.Image = Image.open(io.BytesIO(file), "r", _IMAGE_FORMATS)
                if image.mode.startswith("I"):  # Pillow would clip 16 bits to 8, not scale them.
                    image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
                pixels.append(np.asarray(image if image.mode == mode else image.convert(mode)))
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            raise self.place.damaged(f"image {len(pixels) * every + 1:,} is unreadable") from error
        if any(frame.shape != pixels[0].shape for frame in pixels):
            raise self.place.damaged("its frames differ in size")
        return np.array(pixels).reshape(len(pixels), *pixels[0].shape[:2], -1)

    def entries(self, bundle: int = 0) -> Entries:
        """A SPARSE bundle, without making it dense."""
        shape, prefix = self._shapes[bundle], f"{bundle}_sparse"
        keys = [f"{prefix}_{axis}_index" for axis in _AXES]
        serialised = [self._list(key) for key in (f"{prefix}_value", *keys[:2])]
        if keys[2] in self._lists:
            serialised.append(self._lists[keys[2]])
        try:
            return _entries(serialised, shape)
        except DAMAGE as error:
            raise self.place.damaged(error) from error

    def content(self) -> bytes:
        """Equal for records that store the same tensors."""
        return b"".join(self._lists[key] for key in sorted(self._lists))

    def without_context(self) -> bytes:
        """A payload that holds the tensors and nothing else."""
        return SequenceExample(feature_lists={"entries": dict(self._lists)}).SerializeToString()

    def _list(self, key: str) -> bytes:
        if key not in self._lists:
            raise self.place.damaged(f"it has no {key!r}")
        return self._lists[key]


def encode(bundles: Sequence[Bundle], labels: np.ndarray, number: int, metadata: Metadata) -> bytes:
    """A record's payload. Raises `ValueError` for what does not fit the metadata."""
    if len(bundles) != len(metadata.matrix_spec):
        raise ValueError(f"it has {len(bundles)} tensors, not {len(metadata.matrix_spec)}")
    # Filled in place: to build a message from a dictionary is slow.
    example, identity = SequenceExample(), Feature()
    context, lists = example.context.entries, example.feature_lists.entries
    identity.int64_list.value.append(number)
    context["id"] = identity.SerializeToString()
    scores = np.asarray(labels, np.float32).tobytes()
    context["label_index"], context["label_score"] = _label_features(scores)
    for index, (bundle, spec) in enumerate(zip(bundles, metadata.matrix_spec, strict=True)):
        for key, serialised in _ENCODERS[spec.format](bundle, metadata.shapes[index]).items():
            lists[f"{index}_{key}"] = serialised
    return example.SerializeToString(deterministic=True)


@lru_cache(maxsize=1024)
def _label_features(float32s: bytes) -> tuple[bytes, bytes]:
    labels = np.frombuffer(float32s, np.float32)
    [indices] = np.nonzero(labels)
    return (
        Feature(int64_list={"value": indices.tolist()}).SerializeToString(),
        Feature(float_list={"value": labels[indices].tolist()}).SerializeToString(),
    )


def png(pixels: np.ndarray) -> bytes:
    """An image file of (H, W, C) bytes."""
    from PIL import Image

    file = io.BytesIO()
    Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).save(file, "PNG")
    return file.getvalue()


@lru_cache(maxsize=1024)
def label_vector(serialised_indices: bytes, serialised_scores: bytes, count: int) -> np.ndarray:
    indices = Feature.FromString(serialised_indices).int64_list.value
    scores = Feature.FromString(serialised_scores).float_list.value
    if len(indices) != len(scores):
        raise ValueError(f"it has {len(indices)} labels and {len(scores)} scores")
    labels = np.zeros(count, np.float32)
    for index, score in zip(indices, scores, strict=True):
        if not 0 <= index < count or not math.isfinite(score):
            raise ValueError(f"it gives {score} to label {index}, of 0 to {count - 1}")
        labels[index] = score
    return labels


def _entries(serialised: Sequence[bytes], shape: TensorShape) -> Entries:
    values = features.decode_steps(serialised[0], "float_list")
    axes = [features.decode_steps(axis, "int64_list") for axis in serialised[1:]]
    lengths = [len(step) for step in values]
    if any([len(step) for step in axis] != lengths for axis in axes):
        raise ValueError("its sparse indices and values differ in number")
    _check_steps(len(lengths), shape)
    indices = [np.arange(len(lengths)).repeat(lengths), *(_joined(a, np.int64) for a in axes)]
    indices.append(np.zeros_like(indices[0]))  # The channel, if the record gives none.
    try:
        places = np.ravel_multi_index(indices[:4], (len(lengths) or 1, *shape[1:]))
    except ValueError:
        raise ValueError(f"a sparse index lies outside the shape {shape}") from None
    return Entries(len(lengths), np.asarray(places), _joined(values, np.float32))


def _joined(steps: list[Sequence], dtype: type) -> np.ndarray:
    arrays: list[np.ndarray] = [np.array(step, dtype) for step in steps or [[]]]
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _check_steps(steps: int, shape: TensorShape) -> None:
    if shape[0] not in (steps, VARIES):
        raise ValueError(f"it has {steps:,} steps, not {shape[0]:,}")


def _fitting(bundle: Bundle, shape: TensorShape) -> np.ndarray:
    tensor = np.asarray(bundle)
    if tensor.ndim != 4 or any(
        n not in (m, VARIES) for m, n in zip(tensor.shape, shape, strict=True)
    ):
        raise ValueError(f"its shape is {tensor.shape}, not {shape}")
    return tensor


def _encode_dense(bundle: Bundle, shape: TensorShape) -> dict[str, bytes]:
    steps = _fitting(bundle, shape).reshape(-1, math.prod(shape[1:]))
    return {"dense_input": features.encode_floats(steps)}


def _encode_compressed(bundle: Bundle, shape: TensorShape) -> dict[str, bytes]:
    if isinstance(bundle, np.ndarray):
        pixels = _fitting(bundle, shape)
        if pixels.dtype != np.uint8:
            if not ((pixels >= 0) & (pixels <= 1)).all():
                raise ValueError("its pixels must be uint8, or lie between 0 and 1")
            pixels = np.rint(pixels * 255).astype(np.uint8)
        bundle = [png(frame) for frame in pixels]
    if len(bundle) == 0:
        raise ValueError("it has no image")
    return {"compressed": features.encode_steps(([file] for file in bundle), "bytes_list")}


def _encode_sparse(bundle: Bundle, shape: TensorShape) -> dict[str, bytes]:
    if not isinstance(bundle, Entries):
        tensor = _fitting(bundle, shape)
        bundle = Entries(len(tensor), np.flatnonzero(tensor), tensor[tensor != 0])
    _check_steps(bundle.steps, shape)
    order = np.argsort(bundle.places)
    steps, *axes = np.unravel_index(bundle.places[order], (bundle.steps or 1, *shape[1:]))
    bounds = np.searchsorted(steps, np.arange(bundle.steps + 1))

    def by_step(values: np.ndarray, kind: features.ListType) -> bytes:
        return features.encode_steps((values[a:b].tolist() for a, b in pairwise(bounds)), kind)

    lists = {
        f"sparse_{name}_index": by_step(axis, "int64_list")
        for name, axis in zip(_AXES, axes, strict=True)
    }
    return lists | {"sparse_value": by_step(bundle.values[order], "float_list")}


_ENCODERS = {"DENSE": _encode_dense, "SPARSE": _encode_sparse, "COMPRESSED": _encode_compressed}
