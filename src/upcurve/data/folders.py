"""A folder of class folders, or a plain folder of files to predict."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from upcurve.data import limits
from upcurve.data.blocks import as_utf8
from upcurve.data.media import kind_of_file
from upcurve.data.raw import Raw
from upcurve.data.schema import Kind
from upcurve.errors import InputError, some

_TRAIN, _TEST = re.compile("(?i)train(ing)?"), re.compile(r"(?i)(test|val)(ing|id|idation)?\d*")
_DOCUMENTS = (".txt", ".md", ".csv", ".json", ".xml", ".db", ".ini", "license", "readme")
_TEXT = re.compile(r"(?i)(.*/)?(?!(readme|licen[cs]e)[^/]*$)[^/]*\.txt")
_TEXTS_A_PART = 1000


def read_folder(root: Path, split: str) -> Iterator[Raw]:
    top = _split_folder(root, split)
    kind, files, others = _examples(list(_files_under(top, "")))
    notes = (f"Ignored {len(others):,} files that are not {kind} files: {some(others)}.",)
    prefix = "" if top == root else f"{top.name}/"
    step = _TEXTS_A_PART if kind == "text" else len(files)
    for start in range(0, len(files), step):
        part = files[start : start + step]
        classes = [file.partition("/")[0] if "/" in file else None for file in part]
        part = [prefix + file for file in part] if prefix else part
        try:
            cells = [_text_of(root / file) for file in part] if kind == "text" else part
            table = pa.table({kind: cells, "label": pa.array(classes, pa.string())})
        except UnicodeEncodeError as error:
            raise InputError(f"The name {error.object!a} is not UTF-8. Rename it.") from error
        yield Raw(
            table,
            named=False,
            labels=("label",),
            kinds={kind: kind},
            base=root,
            files=part,
            notes=notes if others else (),
            is_untyped=True,
        )


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def _examples(files: list[str]) -> tuple[Kind, list[str], list[str]]:
    """The commonest kind, and its files. The others are clutter, such as an album's cover."""
    kinds = [kind_of_file(file) or ("text" if _TEXT.fullmatch(file) else None) for file in files]
    if not (counts := Counter(filter(None, kinds))):
        raise InputError("It has no image, audio, video or .txt files. For a table, name its file.")
    # Media often come with a text file or two for each.
    kind = max(counts, key=lambda kind: counts[kind] / (10 if kind == "text" else 1))
    chosen, others = [], []
    for file, its_kind in zip(files, kinds, strict=True):
        if its_kind == kind:
            chosen.append(file)
        elif not file.lower().endswith(_DOCUMENTS):
            others.append(file)
    return kind, sorted(chosen), others


def _text_of(path: Path) -> str:
    limits.check_row(path.stat().st_size)
    try:
        return b"".join(as_utf8([path.read_bytes()])).decode()
    except InputError as error:
        raise InputError(f"{path.name!r}: {error}") from error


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
        return sorted(Path(e) for e in entries if e.is_dir() and not is_clutter(e.name))


def _files_under(folder: str | Path, prefix: str) -> Iterator[str]:
    if prefix.count("/") > limits.MOST_NESTING:  # As when a link leads back to its own folder.
        raise limits.too_deep("Folders")
    with os.scandir(folder) as entries:
        for entry in entries:
            if is_clutter(entry.name):
                continue
            if entry.is_dir():
                yield from _files_under(entry.path, f"{prefix}{entry.name}/")
            else:
                yield prefix + entry.name
