"""Opening whatever the user names as DATA."""

import os
import zipfile
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from upcurve.data.arrays import from_memory
from upcurve.data.autodl.layout import is_autodl
from upcurve.data.delimited import read_delimited
from upcurve.data.folders import read_folder
from upcurve.data.media import kind_of_file
from upcurve.data.raw import Raw
from upcurve.errors import InputError, some

Split = Literal["train", "test"]

#: A `Raw` that `Raw.save` wrote: how data in memory reaches the workers.
SAVED_SUFFIX = ".upcurve-input"
_UNSUPPORTED = (".xlsx", ".xls", ".ods", ".json", ".zip", ".tar", ".tgz", ".tar.gz", ".pkl", ".npy")


def open_data(data: Any, split: Split, labels: Any = None) -> Raw:
    """Read a path, or wrap arrays, frames or lists. Of data with two splits, only `split`."""
    if not is_path(data, labels):
        return from_memory(data, labels)
    path = Path(data).expanduser()
    if not path.exists():
        raise InputError(f"There is no file or folder {str(path)!r}.")
    try:
        raw = _read(path, split)
    except (OSError, EOFError, pa.ArrowException, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot read {str(path)!r}: {error}") from error
    if raw.table.num_rows == 0:
        raise InputError(f"{str(path)!r} has no rows.")
    return raw


def is_path(data: Any, labels: Any) -> bool:
    if isinstance(data, str | os.PathLike) and labels is not None:
        raise InputError("With a path, name the target's column with `label=` and leave out `y`.")
    return isinstance(data, str | os.PathLike)


def _read(path: Path, split: Split) -> Raw:
    name = path.name.lower()
    if path.is_dir() and is_autodl(path):
        from upcurve.data.autodl.source import read_autodl

        return read_autodl(path, split)
    if path.is_dir():
        return read_folder(path, split)
    if kind := kind_of_file(name):
        return Raw(pa.table({kind: [path.name]}), False, base=path.parent, files=[path.name])
    if name.endswith(SAVED_SUFFIX):
        return Raw.load(path)
    if name.endswith(".npz"):
        return _read_npz(path, split)
    if name.endswith(".parquet"):
        from pyarrow import parquet

        return Raw(parquet.ParquetFile(path).read(), base=path.parent)
    if name.endswith(_UNSUPPORTED):
        raise InputError(
            f"Cannot read {path.name!r}: give a CSV, Parquet or .npz file, or a folder of media. "
            "Unpack an archive first."
        )
    return read_delimited(path)


def _read_npz(path: Path, split: Split) -> Raw:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        keys = {key.lower(): key for key in archive.files}
        suffix = f"_{split}" if f"x_{split}" in keys else ""
        if f"x{suffix}" not in keys:
            raise InputError(
                f"{path.name!r} needs an array `x_{split}` or `x`. It has: {some(archive.files)}."
            )
        try:
            x, y = (archive[keys[n + suffix]] if n + suffix in keys else None for n in "xy")
        except ValueError as error:
            raise InputError(f"Cannot read {path.name!r}: {error}") from error
    return from_memory(x, y)
