"""The one folder that a submission is shown: its own code, and the dataset without answers."""

import os
import shutil
import stat
from pathlib import Path

from msgspec import structs

from upcurve.arena.submission import Submission
from upcurve.arena.task import Task
from upcurve.data.autodl.layout import METADATA
from upcurve.data.autodl.writer import copy_without_labels
from upcurve.files import link_or_copy

#: Its name in a run's folder, for as long as the run lasts.
STAGE = ".stage"
CODE, TRAIN, TEST = "submission", "data/dataset.data/train", "data/dataset.data/test"


class Stage:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.shown, self._withheld = folder / "shown", folder / "withheld"

    def prepare(self, submission: Submission, task: Task) -> None:
        self._folder.mkdir(mode=0o700)
        submission.copy_to(self.shown / CODE, leaving_out=[self._folder.parent])
        counts = task.traits.train_examples, task.traits.test_examples
        for part, split, count in zip((TRAIN, TEST), (task.train, task.test), counts, strict=True):
            for folder in (self.shown, self._withheld):
                (folder / part).mkdir(parents=True)
            metadata = structs.replace(split.metadata, sample_count=count)
            (self.shown / part / METADATA).write_text(metadata.text(), "utf-8")
        for number, file in enumerate(task.train.files):
            # A link shares the original's permissions, which are not ours to change.
            place = link_or_copy if file.stat().st_mode & stat.S_IROTH else shutil.copyfile
            place(str(file.resolve()), str(self._withheld / TRAIN / f"sample-{number:05}.tfrecord"))
        # Test records can hold their labels, as the challenge's older ones do under a score of 0.
        copy_without_labels(task.test, self._withheld / TEST / "sample-00000.tfrecord")
        for path in self._folder.rglob("*"):  # The sandbox's user may be another one.
            if path.is_dir():
                path.chmod(0o755)
            elif not (mode := path.stat().st_mode) & stat.S_IROTH:
                path.chmod(mode | 0o444)

    def reveal_records(self) -> None:
        """Only when the clock starts, or a model could train for free while it is built."""
        for part in (TRAIN, TEST):
            for file in (self._withheld / part).iterdir():
                os.replace(file, self.shown / part / file.name)

    def make_scratch(self) -> Path:
        """For a run without a sandbox."""
        (self._folder / "scratch").mkdir()
        return self._folder / "scratch"
