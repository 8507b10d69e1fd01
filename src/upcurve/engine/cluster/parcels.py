"""Files cut into pieces, to be copied to a machine that shares no file system with this one."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from upcurve.data.dataset import Dataset
from upcurve.data.raw import is_text
from upcurve.engine.folder import dataset_folder
from upcurve.errors import UpcurveError

#: Within a node's folder. A media file lies below it, at its whole path on the user's machine.
MEDIA_FOLDER = "media"
_PARCEL_BYTES, _PARCEL_PIECES = 16 << 20, 2000

#: A file here, and its name within the other machine's folder.
Copy = tuple[Path, str]


class Piece(NamedTuple):
    name: str
    offset: int
    content: bytes

    def write(self, folder: Path) -> None:
        path = folder / self.name
        if not path.resolve().is_relative_to(folder.resolve()):
            raise UpcurveError(f"{self.name!r} lies outside the node's folder.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab" if self.offset else "wb") as file:
            file.write(self.content)


def pieces(copies: Iterable[Copy]) -> Iterator[Piece]:
    for path, name in copies:
        # A media file that cannot be read here is missing there, and is skipped on both.
        with suppress(OSError), path.open("rb") as file:
            while content := file.read(_PARCEL_BYTES):
                yield Piece(name, file.tell() - len(content), content)


def parcels(copies: Iterable[Copy]) -> Iterator[list[Piece]]:
    """Pieces in batches, since a call for each small file would take longer than the copying."""
    parcel: list[Piece] = []
    size = 0
    for piece in pieces(copies):
        parcel.append(piece)
        size += len(piece.content)
        if size >= _PARCEL_BYTES or len(parcel) == _PARCEL_PIECES:
            yield parcel
            parcel, size = [], 0
    yield parcel


def within(folder: Path, paths: Iterable[Path]) -> list[Copy]:
    return [(path, str(path.relative_to(folder))) for path in paths]


def dataset_files(run: Path, data: str) -> Iterator[Copy]:
    folder = dataset_folder(run, data)
    yield from within(run, folder.iterdir())
    table = Dataset.load(folder).table
    for name in path_columns(folder):
        for path in table[name].drop_null().unique().to_pylist():
            yield Path(path), MEDIA_FOLDER + path


def path_columns(folder: Path) -> list[str]:
    dataset = Dataset.load(folder)
    return [name for name in dataset.schema.media if is_text(dataset.table[name])]
