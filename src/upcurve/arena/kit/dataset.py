"""The metadata and the datasets that a submission is handed, with the challenge's names."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from upcurve.data.autodl.metadata import VARIES, Metadata, TensorShape
from upcurve.data.autodl.reader import Split
from upcurve.data.autodl.records import Record


class AutoDLMetadata:
    def __init__(self, dataset_name: str) -> None:
        self._name = dataset_name
        self.fields = Metadata.read(Path(dataset_name))

    @cached_property
    def metadata_(self) -> Any:
        """The protobuf message."""
        return self.fields.message()

    def get_dataset_name(self) -> str:
        return self._name

    def size(self) -> int:
        return self.fields.sample_count

    def get_output_size(self) -> int:
        return self.fields.output_dim

    def get_sequence_size(self) -> int:
        return self.fields.shape()[0]

    def get_bundle_size(self) -> int:
        return len(self.fields.matrix_spec)

    def get_tensor_shape(self, bundle_index: int = 0) -> TensorShape:
        return self.fields.shape(bundle_index)

    def get_tensor_size(self, bundle_index: int = 0) -> tuple[int, int, int]:
        return self.fields.shape(bundle_index)[1:]

    def get_matrix_size(self, bundle_index: int = 0) -> tuple[int, int]:
        return self.fields.shape(bundle_index)[1:3]

    def get_num_channels(self, bundle_index: int = 0) -> int:
        return self.fields.shape(bundle_index)[3]

    def is_compressed(self, bundle_index: int = 0) -> bool:
        return self.fields.matrix_spec[bundle_index].format == "COMPRESSED"

    def is_sparse(self, bundle_index: int = 0) -> bool:
        return self.fields.matrix_spec[bundle_index].format == "SPARSE"

    def get_label_to_index_map(self) -> dict[str, int]:
        return self.fields.label_to_index_map

    def get_channel_to_index_map(self) -> dict[str, int]:
        return self.fields.channel_to_index_map

    def get_feature_to_index_map(self) -> dict[str, int]:
        return self.fields.feature_to_index_map


class AutoDLDataset:
    """`(example, labels)` pairs in record order, read and decoded afresh by each iteration."""

    def __init__(self, dataset_name: str) -> None:
        self.folder = Path(dataset_name)
        self.metadata = AutoDLMetadata(dataset_name)

    def __len__(self) -> int:
        return self.metadata.size()

    def __iter__(self) -> Iterator[tuple[np.ndarray, ...]]:
        return iter(self._split)

    def records(self) -> Iterator[Record]:
        """For reading only part of each example, or sparse entries as they are stored."""
        return self._split.records()

    def torch(self) -> Any:
        """An `IterableDataset` of tensors. A `DataLoader`'s workers each take their own share."""
        from upcurve.arena.kit.torch_adapter import TorchDataset

        return TorchDataset(self)

    def tensorflow(self) -> Any:
        """A `tf.data.Dataset`, with `None` for the sizes that vary."""
        import tensorflow as tf

        fields = self.metadata.fields
        shapes = []
        for bundle, spec in enumerate(fields.matrix_spec):
            steps, rows, columns, channels = fields.shape(bundle)
            if spec.format == "COMPRESSED":  # The converters miscount frames, and swap the sides.
                steps = steps if steps == 1 else VARIES
                rows = columns = rows if rows == columns else VARIES
            shapes.append([None if n == VARIES else n for n in (steps, rows, columns, channels)])
        signature = tuple(tf.TensorSpec(s, tf.float32) for s in [*shapes, [fields.output_dim]])
        return tf.data.Dataset.from_generator(self.__iter__, output_signature=signature)

    def get_metadata(self) -> AutoDLMetadata:
        return self.metadata

    def get_dataset(self) -> "AutoDLDataset":
        return self

    @cached_property
    def _split(self) -> Split:
        """Opened on first use: there are no records until the clock starts."""
        return Split(self.folder, self.metadata.fields)
