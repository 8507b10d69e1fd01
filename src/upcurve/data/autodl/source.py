"""An AutoDL dataset as columns to learn from. Each tensor's shape says what kind of data it is."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upcurve.data import media, vectors
from upcurve.data.autodl.batches import Batch
from upcurve.data.autodl.layout import METADATA, Layout, read_solution
from upcurve.data.autodl.metadata import Metadata
from upcurve.data.autodl.reader import Split
from upcurve.data.autodl.records import Entries
from upcurve.data.raw import Raw, distinct_names, to_tensor
from upcurve.data.schema import Kind, Task
from upcurve.errors import InputError

#: No view looks at more of a video's frames than this, evenly spaced.
_MOST_FRAMES = 24


class _Column(NamedTuple):
    name: str
    values: pa.Array
    kind: Kind | None = None


def read_autodl(path: Path, split: str) -> Raw:
    """One split of a dataset; or, if `path` names a split, that one."""
    if (path / METADATA).exists():
        folder = path.resolve()
        is_test = folder.name == "test" and folder.parent.suffix == ".data"
        solution = Layout.find(folder.parent).solution if is_test else None
    else:
        layout, is_test = Layout.find(path), split == "test"
        folder, solution = layout.data / split, layout.solution if is_test else None
    source = Split(folder)
    return to_raw(source.batches(), source.metadata, solution)


def to_raw(batches: Iterable[Batch], metadata: Metadata, solution: Path | None = None) -> Raw:
    """The labels are the solution's, if there is one, and otherwise the records' own."""
    scores: list[np.ndarray] = []
    bundles: list[list[Any]] = [[] for _ in metadata.matrix_spec]
    for batch in batches:
        scores.append(batch.labels())
        for bundle, values in enumerate(bundles):
            values.extend(_values(batch, metadata, bundle))
    if not (rows := len(bundles[0])):
        raise InputError("The split has no records.")
    columns = [
        c for bundle, values in enumerate(bundles) for c in _columns(values, metadata, bundle)
    ]
    *names, label = distinct_names([*(column.name for column in columns), "label"])
    table = pa.table([column.values for column in columns], names=names)
    kinds = {name: c.kind for name, c in zip(names, columns, strict=True) if c.kind}
    y = read_solution(solution) if solution else np.concatenate(scores)
    if y.shape != (rows, metadata.output_dim):
        raise InputError(
            f"{str(solution)!r} has {len(y):,} rows of {y.shape[1]:,} labels, where the test split "
            f"has {rows:,} of {metadata.output_dim:,}."
        )
    if not y.any():  # The labels are withheld.
        return Raw(table, named=False, kinds=kinds)
    task, labels = _labels(y, _classes(metadata))
    return Raw(table.append_column(label, labels), False, (label,), kinds, task)


def _classes(metadata: Metadata) -> list[str] | list[int]:
    """The class that stands for each of the K labels: its name, or else its number."""
    names = _names(metadata.label_to_index_map, metadata.output_dim)
    if names and all(name.isdecimal() and str(int(name[:18])) == name for name in names):
        return [int(name) for name in names]
    return names or list(range(metadata.output_dim))


def _names(indices: Mapping[str, int], count: int) -> list[str]:
    """A name for each place, or nothing if any lacks one."""
    is_whole = sorted(indices.values()) == list(range(count)) and all(map(str.strip, indices))
    return sorted(indices, key=indices.__getitem__) if is_whole else []


def _labels(scores: np.ndarray, classes: Sequence[str | int]) -> tuple[Task, pa.Array]:
    """A score may be a confidence. A row has its likeliest label, and any that is likely."""
    has = (scores >= 0.5) | ((scores == scores.max(axis=1, keepdims=True)) & (scores > 0))
    labels, counts = pa.array(classes).take(np.nonzero(has)[1]), has.sum(axis=1)
    if len(classes) > 1 and (counts == 1).all():
        return "class", labels
    return "multilabel", pa.LargeListArray.from_arrays(np.r_[0, counts.cumsum()], labels)


def _is_table(metadata: Metadata, bundle: int) -> bool:
    spec = metadata.matrix_spec[bundle]
    # Bundles share one `sequence_size`, so beside a text a table is declared to have many steps.
    is_among_others = len(metadata.matrix_spec) > 1 and spec.row_count == 1
    return metadata.modality(bundle) == "tabular" or (is_among_others and not spec.has_locality_col)


def _values(batch: Batch, metadata: Metadata, bundle: int) -> Iterable[Any]:
    """Each example's bundle, in the form that takes least memory."""
    format, is_table = metadata.matrix_spec[bundle].format, _is_table(metadata, bundle)
    if format == "COMPRESSED":
        clips = (record.frames(bundle) for record in batch.records)
        return (frames if len(frames) == 1 else media.pack_frames(_few(frames)) for frames in clips)
    if format == "SPARSE" and is_table:
        return (record.entries(bundle) for record in batch.records)
    tensors = batch.tensors(bundle)
    if is_table or metadata.modality(bundle) == "text":
        return tensors
    if metadata.modality(bundle) == "image":
        return _narrowed(np.array(list(tensors)), np.uint8)
    whole = np.int16 if 1 in metadata.shape(bundle)[1:3] else np.uint8
    return (_narrowed(tensor, whole) for tensor in tensors)


def _few(frames: list[bytes]) -> list[bytes]:
    count = min(len(frames), _MOST_FRAMES)
    return [frames[int((place + 0.5) / count * len(frames))] for place in range(count)]


def _columns(values: Sequence[Any], metadata: Metadata, bundle: int) -> list[_Column]:
    steps, rows, columns, channels = metadata.shape(bundle)
    width = rows * columns * channels
    if isinstance(values[0], Entries):
        return [_Column("features", _vectors(values, width))]
    is_declared = steps != 1 and len(metadata.matrix_spec) == 1
    has_steps = is_declared or any(len(value) != 1 for value in values)
    if metadata.matrix_spec[bundle].format == "COMPRESSED":
        if has_steps:
            return [_packed("video", [media.pack_frames(v) if len(v) == 1 else v for v in values])]
        return [_packed("image", [frames[0] for frames in values])]
    if _is_table(metadata, bundle) and not has_steps:
        names = _names(metadata.feature_to_index_map, width) or map(str, range(width))
        features = np.concatenate(values).reshape(-1, width).T
        return [_Column(n, pa.array(f)) for n, f in zip(names, features, strict=True)]
    if width == 1 and metadata.channel_to_index_map:
        if text := _texts(values, metadata):
            return [_Column("text", text, "text")]
        if len(metadata.matrix_spec) == 1:  # Otherwise the vocabulary is another bundle's.
            raise InputError("The records hold tokens that their metadata's vocabulary lacks.")
    if 1 in (rows, columns):
        is_long = np.median([len(value) for value in values]) >= media.LEAST_AUDIO_SAMPLES
        kind: Kind = "audio" if is_long and width <= 2 else "series"
        return [_packed(kind, [media.pack(value.reshape(-1, width)) for value in values])]
    if channels not in (1, 3):  # They are not colours, so each counts as a grey frame.
        clips = (value.transpose(0, 3, 1, 2).reshape(-1, rows, columns, 1) for value in values)
        return [_packed("video", [media.pack(clip) for clip in clips])]
    if has_steps:
        return [_packed("video", [media.pack(value) for value in values])]
    return [_Column("image", to_tensor(np.concatenate(values)), "image")]


def _packed(kind: Kind, files: list[bytes]) -> _Column:
    return _Column(kind, pa.array(files, pa.large_binary()), kind)


def _narrowed(values: np.ndarray, whole: type) -> np.ndarray:
    """In less memory, if no value changes. Zeros and ones stay floats: 1 may be full scale."""
    with np.errstate(invalid="ignore"):
        narrow: np.ndarray = values.astype(whole)
    return narrow if narrow.max(initial=0) > 1 and (narrow == values).all() else values


def _offsets(parts: Sequence[np.ndarray]) -> np.ndarray:
    return np.r_[0, np.cumsum([len(part) for part in parts])]


def _vectors(rows: Sequence[Entries], width: int) -> pa.Array:
    from scipy import sparse

    if any(row.steps != 1 for row in rows):
        raise InputError("Beside other tensors, a sparse one must have a single step.")
    _, places, values = zip(*rows, strict=True)
    parts = np.concatenate(values), np.concatenate(places), _offsets(places)
    return vectors.from_matrix(sparse.csr_array(parts, (len(rows), width)))


def _texts(documents: Sequence[np.ndarray], metadata: Metadata) -> pa.Array | None:
    """None unless every value is the index of a word."""
    vocabulary = metadata.channel_to_index_map
    tokens = pa.array(np.concatenate(documents).ravel(), pa.float32())
    places = pc.index_in(tokens, pa.array(np.fromiter(vocabulary.values(), np.float32)))
    if places.null_count:
        return None
    words = pa.array(list(vocabulary), pa.large_string()).take(places)
    separator = pa.scalar(metadata.separator(), pa.large_string())
    return pc.binary_join(pa.LargeListArray.from_arrays(_offsets(documents), words), separator)
