"""A folder of class folders, or a plain folder of media files to predict."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from upcurve.data.media import kind_of_file
from upcurve.data.raw import Raw
from upcurve.errors import InputError, some

_TRAIN, _TEST = re.compile("(?i)train(ing)?"), re.compile(r"(?i)(test|val)(ing|id|idation)?\d*")
_DOCUMENTS = (".txt", ".md", ".csv", ".json", ".xml", ".db", ".ini", "license", "readme")


def read_folder(root: Path, split: str) -> Raw:
    top = _split_folder(root, split)
    prefix = "" if top == root else f"{top.name}/"
    kinds = {file: kind_of_file(file) for file in _files_under(top, "")}
    if not (counts := Counter(filter(None, kinds.values()))):
        raise InputError(f"There are no image, audio or video files in {str(top)!r}.")
    # Beside the commonest kind, the others are clutter, such as an album's cover.
    [(kind, _)] = counts.most_common(1)
    files = sorted(file for file in kinds if kinds[file] == kind)
    others = [f for f in kinds if kinds[f] != kind and not f.lower().endswith(_DOCUMENTS)]
    notes = (f"Ignored {len(others):,} files that are not {kind} files: {some(others)}.",)
    classes = [file.partition("/")[0] if "/" in file else None for file in files]
    files = [prefix + file for file in files]
    table = pa.table({kind: files, "label": pa.array(classes, pa.string())})
    return Raw(table, False, ("label",), base=root, files=files, notes=notes if others else ())


def _split_folder(root: Path, split: str) -> Path:
    folders = _folders_in(root)
    train, test = ([p for p in folders if name.fullmatch(p.name)] for name in (_TRAIN, _TEST))
    # Beside `bus` and `car`, a `train` that holds files and has no `test` is a class.
    has_classes = any(map(_folders_in, train))
    if not (train and test) and not has_classes and len(folders) > len(train + test):
        return root
    return next(iter(train if split == "train" else test + train), root)


def _folders_in(root: Path) -> list[Path]:
    with os.scandir(root) as entries:
        return sorted(Path(e) for e in entries if e.is_dir() and not _is_clutter(e.name))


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
