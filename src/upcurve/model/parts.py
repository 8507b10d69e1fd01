"""All that a model consists of, read from a run folder or an exported file, and written as one.

An exported file is a ZIP archive, without compression, of the same files as in a run folder.
"""

import os
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

import msgspec
from safetensors import SafetensorError

from upcurve.errors import InputError, NoModelError
from upcurve.files import atomically
from upcurve.model.manifest import ENCODERS, JOURNAL, MANIFEST, Manifest, member_path
from upcurve.model.member import Member
from upcurve.model.vetting import check_name, vetted

_SIGNATURE = b"Upcurve model"
_DAMAGE = (OSError, EOFError, KeyError, msgspec.DecodeError, SafetensorError, zipfile.BadZipFile)


@dataclass(frozen=True)
class Parts:
    manifest: Manifest
    members: Mapping[int, Member]
    #: By names such as `minilm/model.onnx`.
    encoder_files: Mapping[str, bytes]

    def export(self, path: Path) -> None:
        if path.exists() and not _is_archive(path):
            raise InputError(f"{str(path)!r} exists, and is no exported model. Name a new file.")
        with atomically(path.resolve()) as draft, draft.open("wb") as file:
            self.write(file)

    def write(self, file: BinaryIO) -> None:
        with zipfile.ZipFile(file, "w") as archive:
            archive.comment = _SIGNATURE

            def add(name: str, content: bytes) -> None:
                archive.writestr(zipfile.ZipInfo(name), content)  # Undated, so that it repeats.

            add(MANIFEST, self.manifest.encode())
            for trial, member in self.members.items():
                add(_member_name(trial), member.encode())
            for name, content in self.encoder_files.items():
                add(f"{ENCODERS}/{name}", content)


def read_parts(path: Path) -> Parts:
    if path.is_file():
        with path.open("rb") as file:
            return read_archive(file, path)
    if not (path / MANIFEST).is_file():
        if (path / JOURNAL).is_file():
            raise NoModelError(f"The run in {str(path)!r} has not published a model yet.")
        cause = f"it has no {MANIFEST}" if path.exists() else "it does not exist"
        raise InputError(f"{str(path)!r} is not a run folder or an exported model: {cause}.")
    read = partial(read_within, path)
    while True:
        content = read(MANIFEST)
        try:
            return _assemble(Manifest.decode(content, path), read)
        except _DAMAGE as error:
            # The trainer deletes a file only after publishing a manifest that does without it.
            if read(MANIFEST) == content:
                raise InputError(f"The run in {str(path)!r} is damaged: {error}") from error


def read_archive(file: BinaryIO, path: Path) -> Parts:
    try:
        with zipfile.ZipFile(file) as archive:
            # Compressed, a small file could fill the memory. The first flag is for encryption.
            if any(entry.compress_type or entry.flag_bits & 1 for entry in archive.infolist()):
                raise zipfile.BadZipFile("it is compressed or encrypted")
            return _assemble(Manifest.decode(archive.read(MANIFEST), path), archive.read)
    except (*_DAMAGE, NotImplementedError) as error:
        raise InputError(
            f"{str(path)!r} is damaged, or was not written by `upcurve export`: {error}"
        ) from error


def _is_archive(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - len(_SIGNATURE)))
        return file.read() in (_SIGNATURE, b"")  # An empty file has nothing to lose.


def read_within(folder: Path, name: str) -> bytes:
    """A file of a run folder, which may be a stranger's, and so hold a link or a device."""
    path = Path(os.path.realpath(folder / name))
    if not path.is_relative_to(os.path.realpath(folder)) or (path.exists() and not path.is_file()):
        raise InputError(f"{name!r} is not a plain file within {str(folder)!r}.")
    return path.read_bytes()


def _assemble(manifest: Manifest, read: Callable[[str], bytes]) -> Parts:
    members = {trial: Member.decode(read(_member_name(trial))) for trial in manifest.blend.weights}
    files = {}
    for name in sorted({name for m in members.values() for name in m.candidate.files()}):
        check_name(name)
        files[name] = vetted(name, read(f"{ENCODERS}/{name}"))
    return Parts(manifest, members, files)


def _member_name(trial: int) -> str:
    return member_path(Path(), trial).as_posix()
