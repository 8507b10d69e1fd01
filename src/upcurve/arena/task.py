"""A dataset as the arena holds it: with its answers, and with what meta-learning wants to know."""

import hashlib
from itertools import repeat
from pathlib import Path

import numpy as np
from msgspec import Struct

from upcurve.arena.scoring import is_scorable
from upcurve.data.autodl.layout import Layout, read_solution
from upcurve.data.autodl.reader import Split
from upcurve.errors import InputError


class Traits(Struct, frozen=True):
    name: str
    modality: str
    train_examples: int
    test_examples: int
    labels: int
    #: An example's shape, with -1 for a size that varies.
    steps: int
    rows: int
    columns: int
    channels: int
    storage: str
    vocabulary: int
    bytes: int
    #: These two are of the test labels, if there are any.
    labels_per_example: float | None
    rarest_label_share: float | None


class Task:
    def __init__(self, folder: str | Path) -> None:
        if not Path(folder).is_dir():
            raise InputError(f"There is no dataset folder {str(folder)!r}.")
        self.layout = layout = Layout.find(Path(folder).absolute())
        self.name = layout.name
        self.train, self.test = Split(layout.train), Split(layout.test)
        train, test = self.train.metadata, self.test.metadata
        if (train.output_dim, len(train.matrix_spec)) != (test.output_dim, len(test.matrix_spec)):
            raise InputError(f"The two splits of {self.name!r} differ in their labels or tensors.")
        self.shape = (_count(self.test), test.output_dim)
        self.solution = self._read_solution(layout.solution) if layout.solution else None
        shares = None if self.solution is None else self.solution.mean(axis=0)
        self.traits = Traits(
            self.name,
            train.modality(),
            _count(self.train),
            *self.shape,
            *train.shape(),
            train.matrix_spec[0].format.lower(),
            len(train.channel_to_index_map),
            sum(file.stat().st_size for file in self.train.files + self.test.files),
            None if shares is None else float(shares.sum()),
            None if shares is None else float(shares.min()),
        )

    def why_unscorable(self) -> str | None:
        if self.solution is None:
            return f"The dataset {self.name!r} cannot be scored: it has no solution file."
        if not is_scorable(self.solution):
            return (
                f"The dataset {self.name!r} cannot be scored: no label has both a positive and a "
                "negative test example."
            )
        return None

    def answers(self) -> np.ndarray:
        if reason := self.why_unscorable():
            raise InputError(reason)
        assert self.solution is not None
        return self.solution

    def secrets(self) -> list[Path]:
        """The files that hold test labels, or may."""
        return self.test.files + ([self.layout.solution] if self.layout.solution else [])

    def fingerprint(self) -> str:
        """Of the test examples and their answers, under any name and in any order."""
        if self.traits.modality == "text":
            words = {at: word for word, at in self.test.metadata.channel_to_index_map.items()}
            # Words are numbered as they first appear, so their numbers depend on the order.
            examples = (example for example, *_ in self.test)
            contents = (
                repr([*map(words.get, each.ravel().tolist())]).encode() for each in examples
            )
        else:
            contents = (record.content() for record in self.test.records())
        rows = repeat(b"") if self.solution is None else map(np.ndarray.tobytes, self.solution)
        digests = sorted(
            hashlib.sha256(a + b).digest() for a, b in zip(contents, rows, strict=False)
        )
        return hashlib.sha256(b"".join(digests)).hexdigest()

    def validate(self, decoding: bool = True) -> None:
        """Read every record, and raise what is wrong with the first that is damaged."""
        for split in (self.train, self.test):
            for _ in split if decoding else split.records():
                pass

    def _read_solution(self, path: Path) -> np.ndarray:
        values = read_solution(path)
        if values.shape != self.shape:
            raise InputError(f"{str(path)!r} has the shape {values.shape}, and not {self.shape}.")
        if not np.isin(values, (0, 1)).all():
            raise InputError(f"{str(path)!r} holds values other than 0 and 1.")
        return values > 0


def _count(split: Split) -> int:
    if count := split.metadata.sample_count or sum(1 for _ in split.records()):
        return count
    raise InputError(f"{str(split.folder)!r} has no examples.")
