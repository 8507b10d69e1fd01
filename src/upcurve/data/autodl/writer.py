"""Writing a dataset, an example at a time."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from google.protobuf.message import EncodeError
from msgspec.structs import replace

from upcurve.data.autodl import records
from upcurve.data.autodl.framing import frame
from upcurve.data.autodl.layout import METADATA, Layout
from upcurve.data.autodl.metadata import Metadata
from upcurve.data.autodl.reader import Split
from upcurve.errors import InputError
from upcurve.files import atomically, check_is_new

#: A `records.Bundle` for each `matrix_spec`, then the K labels.
Example = Sequence[Any]


def write_dataset(
    folder: Path, metadata: Metadata, train: Iterable[Example], test: Iterable[Example]
) -> Layout:
    """Make a new dataset, named after its folder. The test labels go only into the solution.

    `sample_count` is filled in. If anything fails, no folder is left.
    """
    check_is_new(folder)
    folder = folder.resolve()
    name = folder.name.replace(".", "_")
    with atomically(folder) as draft:
        data = draft / f"{name}.data"
        data.mkdir(parents=True)
        with (draft / f"{name}.solution").open("w") as solution:
            first = _write_split(data / "test", name, metadata, test, 0, solution)
        _write_split(data / "train", name, metadata, train, first, None)
    return Layout.find(folder)


def copy_without_labels(split: Split, file: Path) -> None:
    """Put a split's records in one file, in order. Old test records give their labels away."""
    with file.open("wb") as copy:
        copy.writelines(frame(record.without_context()) for record in split.records())


def _write_split(
    folder: Path,
    name: str,
    metadata: Metadata,
    examples: Iterable[Example],
    first_id: int,
    solution: TextIO | None,
) -> int:
    folder.mkdir()
    count = 0
    with (folder / f"sample-{name}-{folder.name}.tfrecord").open("wb") as file:
        for *bundles, given in examples:
            try:
                labels = np.asarray(given, np.float32)
                if labels.shape != (metadata.output_dim,) or not np.isfinite(labels).all():
                    raise ValueError(f"its labels are not {metadata.output_dim} finite numbers")
                shown = labels[:0] if solution else labels
                file.write(frame(records.encode(bundles, shown, first_id + count, metadata)))
            except (ValueError, TypeError, EncodeError) as error:
                raise InputError(
                    f"Cannot write {folder.name} example {count + 1:,}: {error}."
                ) from error
            if solution:
                print(*(f"{label:g}" for label in labels.tolist()), file=solution)
            count += 1
    if count == 0:
        raise InputError(f"There is no {folder.name} example to write.")
    (folder / METADATA).write_text(replace(metadata, sample_count=count).text(), "utf-8")
    return count
