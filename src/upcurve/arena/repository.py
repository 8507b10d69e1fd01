"""A folder of public datasets. Each is one zip, with a card that gives its licence and credit."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import msgspec
from msgspec import Struct, structs
from platformdirs import user_data_path

from upcurve.arena.archives import read_from_zip, unpack_zip, write_zip
from upcurve.arena.task import Task, Traits
from upcurve.data.autodl.layout import METADATA
from upcurve.errors import InputError, some
from upcurve.files import atomically, check_is_new
from upcurve.versions import decode_versioned

FORMAT = 1
CARD = "dataset.json"
_NAME = re.compile(r"\w[\w-]{0,59}")


class Terms(Struct, frozen=True):
    """What is said of a dataset. Where a field is blank, the dataset's own card fills it."""

    name: str = ""
    licence: str = ""
    credit: str = ""
    description: str = ""


class Card(Terms, frozen=True, kw_only=True):
    format: int
    traits: Traits
    fingerprint: str


class Repository:
    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or user_data_path("upcurve") / "datasets"

    def names(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob("[!.]*.zip"))

    def cards(self) -> list[Card]:
        return [card for name in self.names() if (card := read_card(self.archive(name)))]

    def archive(self, name: str) -> Path:
        if name not in (names := self.names()):
            raise InputError(f"There is no dataset {name!r}. There are: {some(names) or 'none'}.")
        return self.folder / f"{name}.zip"

    def add(self, source: Path, terms: Terms) -> Card:
        """From a folder or a zip, all of which is read first."""
        with opened_dataset(source) as task:
            card = _card_for(task, terms, read_card(source))
            if card.name.casefold() in map(str.casefold, self.names()):
                raise InputError(f"There is a dataset {card.name!r} already. Give another name.")
            task.validate()
            with atomically(self.folder / f"{card.name}.zip") as draft, TemporaryDirectory() as own:
                Path(own, CARD).write_bytes(msgspec.json.format(msgspec.json.encode(card)))
                write_zip(draft, {PurePosixPath(CARD): Path(own, CARD), **_files(task, card.name)})
        return card


@contextmanager
def opened_dataset(source: Path) -> Iterator[Task]:
    if not source.is_file():
        yield Task(source)
        return
    with TemporaryDirectory() as scratch:
        unpack_dataset(source, Path(scratch, source.stem))
        yield Task(Path(scratch, source.stem))


def unpack_dataset(archive: Path, out: Path) -> None:
    check_is_new(out)
    with atomically(out.resolve()) as draft:
        unpack_zip(archive, draft, shutil.disk_usage(draft.parent).free // 2)


def read_card(source: Path) -> Card | None:
    """That of a dataset's zip or folder, if it has one."""
    if source.is_file():
        content = read_from_zip(source, CARD, 1 << 20)
    else:
        content = (source / CARD).read_bytes() if (source / CARD).is_file() else None
    return None if content is None else decode_versioned(content, Card, FORMAT, source)


def _card_for(task: Task, terms: Terms, own: Terms | None) -> Card:
    name, licence, credit, description = (
        getattr(terms, field).strip() or getattr(own, field, "")
        for field in Terms.__struct_fields__
    )
    name = name or task.name
    if not _NAME.fullmatch(name):
        raise InputError(f"{name!r} cannot name a dataset: use up to 60 letters, digits, - and _.")
    if not (licence and credit):
        raise InputError(
            f"A public dataset needs its licence and its credit, and {name!r} lacks one."
        )
    if task.solution is None:
        raise InputError(f"A public dataset is fully labelled, and {name!r} has no solution file.")
    traits, fingerprint = structs.replace(task.traits, name=name), task.fingerprint()
    return Card(
        name, licence, credit, description, format=FORMAT, traits=traits, fingerprint=fingerprint
    )


def _files(task: Task, name: str) -> dict[PurePosixPath, Path]:
    """The dataset's own files, and nothing else that lies in its folder."""
    assert task.layout.solution
    files = {PurePosixPath(f"{name}.solution"): task.layout.solution}
    for split in (task.train, task.test):
        for path in (split.folder / METADATA, *split.files):
            files[PurePosixPath(f"{name}.data", split.folder.name, path.name)] = path
    return files
