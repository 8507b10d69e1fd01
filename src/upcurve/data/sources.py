"""Opening whatever the user names as DATA: whole, or a part at a time."""

import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from upcurve.data import limits
from upcurve.data.arrays import from_memory
from upcurve.data.autodl.layout import is_autodl
from upcurve.data.blocks import BLOCK_BYTES, as_utf8, unpacked
from upcurve.data.delimited import read_delimited
from upcurve.data.folders import is_clutter, read_folder
from upcurve.data.json_files import read_json
from upcurve.data.media import kind_of_file
from upcurve.data.raw import OPENING_ROWS, Raw, joined
from upcurve.data.sheets import without_margins
from upcurve.errors import InputError, some

Split = Literal["train", "test"]

#: A `Raw` that `Raw.save` wrote: how data in memory reaches the workers.
SAVED_SUFFIX = ".upcurve-input"
_UNSUPPORTED = re.compile(r"\.(tar(\.\w+)?|tgz|7z|rar|pkl|pickle|h5|hdf5|pdf|sqlite|db|mat|rds)$")
_TEXT_TABLE = re.compile(r"(?i)\.(csv|tsv|json|jsonl|ndjson)$")
_DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    pa.ArrowException,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    NotImplementedError,
)
_PART_BYTES = 1 << 24


def open_data(data: Any, split: Split, labels: Any = None) -> Raw:
    """Read a path, or wrap arrays, frames or lists. Of data with two splits, only `split`."""
    if not is_path(data, labels):
        return from_memory(data, labels)
    return _whole(_parts(data, split))


def open_text(content: bytes, name: str) -> Raw:
    """A CSV or JSON file's content. Nothing is unpacked, and no file is opened."""
    return _whole(_checked(_read_text([content], name), name))


def stream_data(data: str | os.PathLike[str], columns: Collection[str]) -> Iterator[Raw]:
    """The test split in parts, each of which is read as it would be within the whole."""
    parts, first = _parts(data, "test"), []
    for part in parts:
        first.append(part)
        if sum(part.table.num_rows for part in first) >= OPENING_ROWS:
            break
    head = joined(first)
    # A JSON record may leave a key out, so a column may begin in any part.
    if head.omits_blanks:
        head = head.with_blanks(_later_columns(data, head.lacking(columns)))
    yield head
    opening, rows = head.table[:OPENING_ROWS], head.table.num_rows
    for part in parts:
        part = part.with_blanks(part.lacking(opening.column_names))
        yield replace(part, opening=opening, rows_before=rows)
        rows += part.table.num_rows


def is_path(data: Any, labels: Any) -> bool:
    if isinstance(data, str | os.PathLike) and labels is not None:
        raise InputError("With a path, name the target's column with `label=` and leave out `y`.")
    return isinstance(data, str | os.PathLike)


def _later_columns(data: str | os.PathLike[str], wanted: list[str]) -> list[str]:
    lacking, parts = wanted, _parts(data, "test")
    while lacking and Path(data).expanduser().is_file() and (part := next(parts, None)):
        lacking = part.lacking(lacking)
    return [name for name in wanted if name not in lacking]


def _whole(parts: Iterable[Raw]) -> Raw:
    kept, rows, size = [], 0, 0
    for part in parts:
        kept.append(part)
        rows += part.table.num_rows
        size += part.table.get_total_buffer_size()
        limits.check_table(rows, part.table.num_columns)
        limits.check_memory(size)
    raw = joined(kept)
    return replace(raw, table=without_margins(raw.table)) if raw.is_sheet else raw


def _parts(data: str | os.PathLike[str], split: Split) -> Iterator[Raw]:
    if not (path := Path(data).expanduser()).exists():
        raise InputError(f"There is no file or folder {str(path)!r}.")
    return _checked(_read(path, split), str(path))


def _checked(parts: Iterable[Raw], name: str) -> Iterator[Raw]:
    has_rows = False
    try:
        for part in parts:
            if part.table.num_rows:
                has_rows = True
                yield part
    except _DAMAGE as error:
        raise InputError(f"Cannot read {name!r}: {error}") from error
    if not has_rows:
        raise InputError(f"{name!r} has no rows.")


def _read(path: Path, split: Split) -> Iterator[Raw]:
    name = path.name.lower()
    if path.is_dir() and is_autodl(path):
        from upcurve.data.autodl.source import read_autodl

        yield read_autodl(path, split)
    elif path.is_dir():
        yield from read_folder(path, split)
    elif kind := kind_of_file(name):
        yield Raw(
            pa.table({kind: [path.name]}),
            False,
            kinds={kind: kind},
            base=path.parent,
            files=[path.name],
        )
    elif name.endswith(SAVED_SUFFIX):
        yield Raw.load(path)
    elif _UNSUPPORTED.search(name):
        raise InputError(
            "Give a CSV, Parquet, JSON Lines, Excel or .npz file, or a folder. "
            "Unpack an archive first."
        )
    else:
        with path.open("rb") as file:
            yield from (replace(part, base=path.parent) for part in _read_file(path, file, split))


def _read_file(path: Path, file: io.BufferedReader, split: Split) -> Iterator[Raw]:
    """The first bytes show the format, since a suffix often does not."""
    start = file.peek(8)
    if start.startswith(b"PAR1\x15"):
        yield from _read_parquet(path)
    elif start.startswith(b"ARROW1"):
        yield from_memory(pa.ipc.open_file(file).read_all())
    elif start.startswith(b"\x93NUMPY"):
        yield from_memory(np.load(path, mmap_mode="r"))
    elif start.startswith(b"\xd0\xcf\x11\xe0"):
        yield _read_workbook(path, split)
    elif start.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(file) as archive:
            yield from _read_zip(path, archive, split)
    else:
        yield from _read_text(unpacked(file), path.name)


def _read_text(content: Iterable[bytes], name: str) -> Iterator[Raw]:
    blocks = as_utf8(content)
    if suffix := re.search(r"(?i)\.(json|jsonl|ndjson)(\.(gz|bz2|xz|zst|lz4))?$", name):
        return read_json(blocks, is_lines=suffix[1].lower() != "json")
    return read_delimited(blocks)


def _read_parquet(path: Path) -> Iterator[Raw]:
    from pyarrow import parquet

    with parquet.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
        about = file.metadata
        limits.check_table(about.num_rows, about.num_columns)
        size = sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups))
        row_bytes = max(size // max(1, about.num_rows), 8 * about.num_columns)
        for batch in file.iter_batches(max(256, _PART_BYTES // row_bytes), use_threads=False):
            yield from_memory(batch)


def _read_workbook(path: Path, split: Split) -> Raw:
    from upcurve.data.workbooks import read_workbook

    return read_workbook(path, split)


def _read_zip(path: Path, archive: zipfile.ZipFile, split: Split) -> Iterator[Raw]:
    """A workbook, an `.npz` file or a packed table. Nothing is unpacked to the disk."""
    limits.check_unpacked(sum(m.file_size for m in archive.infolist()), path.stat().st_size)
    names = [name for name in archive.namelist() if not any(map(is_clutter, Path(name).parts))]
    if any(name.startswith("xl/") or name == "content.xml" for name in names):
        yield _read_workbook(path, split)
        return
    if names and all(name.endswith(".npy") for name in names):
        yield _read_npz(path, split)
        return
    tables = list(filter(_TEXT_TABLE.search, names))
    if len(tables) > 1:
        tables = [name for name in tables if split in Path(name).name.lower()]
    if len(tables) != 1 or any(map(kind_of_file, names)):
        raise InputError(f"It does not hold just one table, so unpack it first: {some(names)}.")
    if archive.getinfo(tables[0]).flag_bits & 1:
        raise InputError("It needs a password, so unpack it first.")
    with archive.open(tables[0]) as member:
        yield from _read_text(iter(lambda: member.read(BLOCK_BYTES), b""), tables[0])


def _read_npz(path: Path, split: Split) -> Raw:
    with np.load(path) as archive:
        keys = {key.lower(): key for key in archive.files}
        if {"format", "shape", "data"} <= keys.keys():
            from scipy import sparse

            return from_memory(sparse.load_npz(path))
        suffix = f"_{split}" if f"x_{split}" in keys else ""
        if f"x{suffix}" not in keys:
            raise InputError(
                f"It needs an array `x_{split}` or `x`, and has {some(archive.files)}."
            )
        x, y = (archive[keys[n + suffix]] if n + suffix in keys else None for n in "xy")
    return from_memory(x, y)
