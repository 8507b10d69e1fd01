"""A submission: a folder or a zip with `model.py` at its top."""

import os
import shutil
from collections.abc import Collection
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from upcurve.arena.archives import MOST_FILES, check_zip, unpack_zip, write_zip
from upcurve.arena.limits import size_text
from upcurve.arena.submissions import READY
from upcurve.errors import InputError

MOST_BYTES = 300 << 20
_MOST_UNPACKED = 2 << 30
_MODEL = PurePosixPath("model.py")


class Submission(NamedTuple):
    name: str
    path: Path

    @classmethod
    def find(cls, given: str | Path) -> "Submission":
        """From a path, or from the name of a ready submission where no submission has that path."""
        path = Path(given)
        if str(given) in READY and not (path / _MODEL).exists():
            return cls(str(given), READY[str(given)])
        if not path.exists():
            raise InputError(
                f"There is no submission {str(given)!r}. Name a folder or a zip with model.py, "
                f"or one of {', '.join(READY)}."
            )
        if path.name == str(_MODEL):
            path = path.parent
        return cls(Path(os.path.abspath(path)).name.removesuffix(".zip"), path.resolve())

    def check(self) -> None:
        if self.path.is_dir():
            self._files()
        else:
            self._check_size(self.path.stat().st_size)
            self._check_model(check_zip(self.path, _MOST_UNPACKED))

    def copy_to(self, folder: Path, leaving_out: Collection[Path] = ()) -> None:
        if not self.path.is_dir():
            self.check()
            unpack_zip(self.path, folder, _MOST_UNPACKED)
            return
        for name, source in self._files(leaving_out).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, folder / name)

    def as_zip(self, scratch: Path) -> Path:
        if not self.path.is_dir():
            self.check()
            return self.path
        write_zip(scratch / "submission.zip", self._files())
        return scratch / "submission.zip"

    def _files(self, leaving_out: Collection[Path] = ()) -> dict[PurePosixPath, Path]:
        """Without hidden files, and without any dataset that is kept beside the code."""
        self._check_model([_MODEL] if (self.path / _MODEL).is_file() else [])

        def belongs(path: Path) -> bool:
            is_dataset = path.suffix == ".solution" or (path.suffix == ".data" and path.is_dir())
            is_clutter = path.name.startswith(".") or path.name == "__pycache__"
            return not (is_dataset or is_clutter or path in leaving_out)

        files, size = {}, 0
        for parent, folders, names in os.walk(self.path):
            paths = list(filter(belongs, (Path(parent, name) for name in folders + names)))
            folders[:] = [path.name for path in paths if path.is_dir()]
            for path in paths:
                name = PurePosixPath(path.relative_to(self.path))
                if path.is_symlink():
                    raise InputError(
                        f"The submission's {str(name)!r} is a link. Put a copy in its place."
                    )
                if path.is_file():
                    files[name] = path
                    size += path.stat().st_size
            self._check_size(size)
            if len(files) > MOST_FILES:
                raise InputError(f"The submission has more than {MOST_FILES:,} files.")
        return files

    def _check_size(self, size: int) -> None:
        if size > MOST_BYTES:
            raise InputError(f"The submission is larger than {size_text(MOST_BYTES)}.")

    def _check_model(self, names: Collection[PurePosixPath]) -> None:
        if _MODEL not in names:
            raise InputError(f"The submission {self.name!r} has no model.py at its top.")
