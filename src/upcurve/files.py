"""Writing files so that a reader, or a crash, sees all of one or none of it."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from upcurve.errors import InputError


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yield a name for a draft file or folder, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{uuid.uuid4().hex}")
    try:
        yield draft
        os.replace(draft, path)
    finally:
        remove(draft)


def check_is_new(folder: Path, advice: str = "Name a new folder.") -> None:
    """An empty folder counts as new."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{str(folder)!r} already exists, and Upcurve never overwrites. {advice}")


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def link_or_copy(source: str, destination: str) -> None:
    """Give an immutable file a second name; a copy where the file system has no such link."""
    try:
        os.link(source, destination)
    except OSError:
        shutil.copyfile(source, destination)
