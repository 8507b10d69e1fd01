"""A folder of class folders, or a plain folder of media files to predict."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from upcurve.data.media import kind_of_file
from upcurve.data.raw import Raw
from upcurve.errors import InputError

_SPLITS = {
    "train": ("train", "training"),
    "test": ("test", "testing", "val", "valid", "validation"),
}


def read_folder(root: Path, split: str) -> Raw:
    top = _split_folder(root, split)
    prefix = "" if top == root else f"{top.name}/"
    kinds = {file: kind for file in _files_under(top, "") if (kind := kind_of_file(file))}
    if not kinds:
        raise InputError(f"There are no image, audio or video files in {str(top)!r}.")
    # Beside the commonest kind, the others are clutter, such as an album's cover.
    [(kind, _)] = Counter(kinds.values()).most_common(1)
    files = sorted(file for file in kinds if kinds[file] == kind)
    classes = [file.partition("/")[0] if "/" in file else None for file in files]
    files = [prefix + file for file in files]
    table = pa.table({kind: files, "label": pa.array(classes, pa.string())})
    return Raw(table, named=False, labels=("label",), base=root, files=files)


def _split_folder(root: Path, split: str) -> Path:
    folders = {p.name.lower(): p for p in root.iterdir() if p.is_dir() and not _is_clutter(p.name)}
    train, test = ([folders[n] for n in names if n in folders] for names in _SPLITS.values())
    # Beside `bus` and `car`, and with no `test`, a folder called `train` is a class.
    if not (train and test) and len(folders) > len(train + test):
        return root
    return next(iter(train if split == "train" else test + train), root)


def _files_under(folder: Path, prefix: str) -> Iterator[str]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if _is_clutter(entry.name):
                continue
            if entry.is_dir():
                yield from _files_under(Path(entry.path), f"{prefix}{entry.name}/")
            else:
                yield prefix + entry.name


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")
