"""Zip files from strangers."""

import io
import shutil
import stat
import sys
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from upcurve.arena.limits import size_text
from upcurve.errors import InputError, some

MOST_FILES = 20_000
_DEEPEST, _LONGEST_NAME = 32, 1000
_ENCRYPTED = 0x1


class _Wary(io.FileIO):
    """`ZipFile` reads the whole index at once, and millions of entries would fill the memory."""

    def read(self, size: int | None = -1, /) -> bytes:
        if (size or 0) > 16 << 20:
            raise BadZipFile("its index is too large")
        return super().read(size)


def write_zip(path: Path, files: Mapping[PurePosixPath, Path]) -> None:
    with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
        for name, source in files.items():
            archive.write(source, name)


def check_zip(path: Path, most_bytes: int) -> list[PurePosixPath]:
    """The names of the files, having read each one through."""
    with _opened(path, most_bytes) as (archive, members):
        if damaged := archive.testzip():
            raise BadZipFile(f"{some([damaged])} is damaged")
        return list(members)


def read_from_zip(path: Path, name: str, most_bytes: int) -> bytes | None:
    with _opened(path, sys.maxsize) as (archive, members):
        member = members.get(PurePosixPath(name))
        if member is None or member.file_size > most_bytes:
            return None
        with archive.open(member) as file:
            return file.read(most_bytes)


def unpack_zip(path: Path, folder: Path, most_bytes: int) -> None:
    """Only plain files and folders are made, and only inside `folder`."""
    with _opened(path, most_bytes) as (archive, members):
        folder.mkdir(parents=True)
        for name, member in members.items():
            target = folder / name
            target.parent.mkdir(parents=True, exist_ok=True)
            with archive.open(member) as source, target.open("xb") as file:
                shutil.copyfileobj(source, file, 1 << 20)
            target.chmod(0o755 if member.external_attr >> 16 & stat.S_IXUSR else 0o644)


@contextmanager
def _opened(path: Path, most_bytes: int) -> Iterator[tuple[ZipFile, dict[PurePosixPath, ZipInfo]]]:
    with _Wary(path) as file:
        try:
            with ZipFile(file) as archive:
                yield archive, _members(archive, most_bytes)
        except InputError:
            raise
        except (
            BadZipFile,
            EOFError,
            NotImplementedError,
            OverflowError,
            ValueError,
            zlib.error,
        ) as error:
            raise InputError(f"Cannot read the zip: {error}.") from error


def _members(archive: ZipFile, most_bytes: int) -> dict[PurePosixPath, ZipInfo]:
    """The files by name, less any one folder that is around them all."""
    members: dict[PurePosixPath, ZipInfo] = {}
    folders: set[PurePosixPath] = set()
    for member in archive.infolist():
        written = member.filename.replace("\\", "/")  # As Windows PowerShell writes names.
        name = PurePosixPath(written)
        if fault := _fault(archive, member, name) or (name in members and "is there twice"):
            raise InputError(f"The zip is refused: {some([member.filename])} {fault}.")
        if not written.endswith("/") and "__MACOSX" not in name.parts and name.name != ".DS_Store":
            members[name] = member
            folders.update(name.parents)
        if len(members) + len(folders) > MOST_FILES:
            raise InputError(f"The zip is refused: it has more than {MOST_FILES:,} files.")
    if both := folders.intersection(members):
        raise InputError(f"The zip is refused: {some(map(str, both))} is a file and a folder.")
    # `ZipFile` never yields more of a file than is declared here.
    if sum(member.file_size for member in archive.infolist()) > most_bytes:
        raise InputError(f"The zip is refused: it unpacks to more than {size_text(most_bytes)}.")
    tops = {PurePosixPath(*name.parts[:1]) for name in members}
    if len(tops) == 1 and (top := tops.pop()) in folders:
        return {name.relative_to(top): member for name, member in members.items()}
    return members


def _fault(archive: ZipFile, member: ZipInfo, name: PurePosixPath) -> str | None:
    if name.is_absolute() or ".." in name.parts:
        return "leads out of its folder"
    if stat.S_IFMT(member.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR):
        return "is a link or a device"
    sizes = [len(part.encode()) for part in name.parts]
    if len(sizes) > _DEEPEST or sum(sizes) > _LONGEST_NAME or max(sizes, default=0) > 255:
        return "has too long a name"
    if member.flag_bits & _ENCRYPTED:
        return "is encrypted"
    if not 0 <= member.header_offset <= archive.start_dir:
        return "lies outside the zip"
    # The other methods can expand without bound in one step.
    if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        return "is compressed by another method than Deflate"
    return None
