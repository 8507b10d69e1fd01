"""The datasets of the race, each laid out as two plain tables that every tool can read."""

import csv
import gzip
import random
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from run import locate

#: Some rivals predict ten texts or images a second, so they all get a sample of the test split.
MOST_TESTED = 2000
Row = dict[str, str]


@dataclass(frozen=True)
class Course:
    name: str
    kind: Literal["table", "text", "image", "audio", "video"]
    #: Identifiers that tell when a row was recorded. Nobody gets to learn from them.
    withheld: tuple[str, ...] = ()

    @property
    def measure(self) -> Literal["nauc", "accuracy"]:
        return "nauc" if self.kind == "table" else "accuracy"

    def lay_out(self, data: Path, folder: Path) -> None:
        """Write train.csv, test.csv, and the test labels apart from it."""
        folder.mkdir(parents=True, exist_ok=True)
        sources = zip(locate(data, self.name, folder), ("train", "test"), strict=True)
        train, test = (_shuffled_rows(source, split) for source, split in sources)
        test = test if self.kind == "table" else test[:MOST_TESTED]
        features = [name for name in train[0] if name not in ("label", *self.withheld)]
        _write(folder / "train.csv", train, [*features, "label"])
        _write(folder / "test.csv", test, features)
        _write(folder / "labels.csv", test, ["label"])


COURSES = {
    course.name: course
    for course in (
        Course("adult", "table"),
        Course("shelter", "table"),
        Course("diabetes130", "table", ("encounter_id", "patient_nbr")),
        Course("sonar", "table"),
        Course("newsgroups", "text"),
        Course("banking77", "text"),
        Course("thucnews", "text"),
        Course("flowers", "image"),
        Course("cifar10", "image"),
        Course("speech_commands", "audio"),
        Course("ucf9", "video"),
    )
}


def _shuffled_rows(source: Path, split: str) -> list[Row]:
    if source.is_dir():
        files = sorted((source / split).resolve().glob("*/*"))
        for file in files:  # So that the first tool to run does not pay for the disk.
            file.read_bytes()
        rows = [{"file": str(file), "label": file.parent.name} for file in files]
    else:
        csv.field_size_limit(1 << 30)
        with gzip.open(source, "rt", encoding="utf-8", newline="") as text:
            rows = list(csv.DictReader(text))
    random.Random(0).shuffle(rows)
    return rows


def _write(path: Path, rows: list[Row], columns: list[str]) -> None:
    with path.open("w", encoding="utf-8", newline="") as text:
        writer = csv.DictWriter(text, columns, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
