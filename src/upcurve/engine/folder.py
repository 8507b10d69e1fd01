"""The run folder, as its one writer sees it."""

import fcntl
import os
import shutil
from itertools import count
from pathlib import Path

import msgspec

from upcurve.engine.events import Event
from upcurve.errors import InputError
from upcurve.files import atomically, check_is_new, link_or_copy, remove
from upcurve.model.manifest import ENCODERS, FORMAT, JOURNAL, member_path
from upcurve.versions import check_format


def held_out_path(folder: Path, trial: int) -> Path:
    return folder / "held-out" / f"{trial}.safetensors"


def trial_paths(folder: Path, trial: int) -> tuple[Path, Path]:
    return member_path(folder, trial), held_out_path(folder, trial)


def cache_folder(folder: Path) -> Path:
    """Nothing in it is needed to predict."""
    return folder / "cache"


def scratch_folder(folder: Path) -> Path:
    """Deleted at the end of each sitting."""
    return cache_folder(folder) / "scratch"


def dataset_folder(folder: Path, fingerprint: str) -> Path:
    return scratch_folder(folder) / f"data-{fingerprint}"


def log_path(folder: Path) -> Path:
    return cache_folder(folder) / "workers.log"


def decode_journal(content: bytes, folder: Path) -> list[Event]:
    """Its whole lines."""
    whole = content[: content.rfind(b"\n") + 1]
    try:
        check_format(whole.partition(b"\n")[0], FORMAT, folder)
        return msgspec.json.Decoder(Event).decode_lines(whole)
    except msgspec.DecodeError as error:
        raise InputError(f"The journal in {str(folder)!r} is damaged: {error}") from error


def unused_name() -> Path:
    names = (Path("upcurve-run" if n == 1 else f"upcurve-run-{n}") for n in count(1))
    return next(name for name in names if not name.exists())


class RunFolder:
    """Locks the journal until `close`, or until this process dies."""

    def __init__(self, path: Path, is_new: bool) -> None:
        self.path = path.expanduser().absolute()
        self._existed = self.path.exists()
        if is_new:
            check_is_new(self.path, "Name a new folder, or go on with `upcurve resume`.")
        if not is_new and not (self.path / JOURNAL).is_file():
            raise InputError(f"{str(path)!r} is not a run folder: it has no {JOURNAL}.")
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._journal = (self.path / JOURNAL).open("xb" if is_new else "r+b", buffering=0)
        except OSError as error:
            raise InputError(f"Cannot write to {str(path)!r}: {error.strerror}.") from error
        try:
            fcntl.flock(self._journal, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._journal.close()
            raise InputError(f"Another process is training the run in {str(path)!r}.") from None
        remove(scratch_folder(self.path))

    def replay(self) -> list[Event]:
        """Every whole event so far. A last line that a kill cut short is dropped."""
        content = self._journal.readall()
        events = decode_journal(content, self.path)
        self._journal.seek(self._journal.truncate(content.rfind(b"\n") + 1))
        return events

    def append(self, event: Event) -> None:
        line = msgspec.json.encode(event) + b"\n"
        while line:
            line = line[self._journal.write(line) :]

    def adopt(self, trial: int) -> None:
        """Move in the files that a worker left in the scratch folder."""
        drafts = trial_paths(scratch_folder(self.path), trial)
        for draft, path in zip(drafts, trial_paths(self.path, trial), strict=True):
            path.parent.mkdir(exist_ok=True)
            os.replace(draft, path)

    def delete(self, trial: int) -> None:
        for path in trial_paths(self.path, trial):
            remove(path)

    def hold_encoder_files(self, store: Path, files: set[str]) -> None:
        for file in files:
            if not (path := self.path / ENCODERS / file).exists():
                with atomically(path) as draft:
                    link_or_copy(str(store / file), str(draft))

    def release_encoder_files(self, needed: set[str]) -> None:
        for path in (self.path / ENCODERS).glob("*/*"):
            if f"{path.parent.name}/{path.name}" not in needed:
                remove(path)

    def close(self) -> None:
        remove(scratch_folder(self.path))
        self._journal.close()

    def discard(self) -> None:
        """Leave no trace of a new run whose data was refused."""
        self.close()
        remove(self.path / JOURNAL)
        remove(cache_folder(self.path))
        if not self._existed:
            shutil.rmtree(self.path)
