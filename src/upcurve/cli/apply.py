"""The commands `predict` and `evaluate`."""

import json
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from upcurve import startup
from upcurve.cli.terminal import say
from upcurve.data.schema import TABULAR
from upcurve.errors import InputError, some

startup.import_arrow()

import pyarrow as pa  # noqa: E402

from upcurve.cli.output import prediction_table, write_tables  # noqa: E402
from upcurve.data.columns import Strays  # noqa: E402
from upcurve.data.raw import Raw  # noqa: E402
from upcurve.data.sheets import count_blank_rows  # noqa: E402
from upcurve.data.sources import open_data, stream_data  # noqa: E402
from upcurve.model.model import Model, load  # noqa: E402

#: Batches double from the first size, so that output begins at once, up to a bounded memory.
_FIRST_ROWS, _MOST_ROWS, _MOST_FILES, _MOST_OUTPUTS = 16, 1 << 15, 1 << 10, 1 << 21
_NAMED_FILES = 20


def predict(arguments: Namespace) -> None:
    model = load(arguments.run)
    if arguments.out and arguments.out.exists():
        _check_replaceable(arguments.out, arguments.run, Path(arguments.data).expanduser())
    write_tables(_predictions(model, arguments.data), arguments.out)


def _check_replaceable(out: Path, run: Path, data: Path) -> None:
    if out.is_dir() or (data.exists() and out.samefile(data)):
        raise InputError(f"--out {str(out)!r} is the data or a folder. Name a new file.")
    is_inside = run.resolve() in out.resolve().parents and out.suffix not in (".csv", ".parquet")
    if is_inside or out.samefile(run.expanduser()):
        raise InputError(f"--out {str(out)!r} is part of the run. Name a new file.")


def _predictions(model: Model, data: str) -> Iterator[pa.Table]:
    """A table for each batch. What went wrong is added up, and said at the end."""
    notes: dict[object, Any] = {}
    blank, damaged, names = 0, 0, list[str]()
    for raw in _batches(model, data):
        predictions = model.apply(raw, "skip")
        for note in predictions.notes:
            key = note.field.name if isinstance(note, Strays) else note
            notes[key] = notes[key] + note if isinstance(notes.get(key), Strays) else note
        blank += count_blank_rows(raw.table) if raw.is_sheet else 0
        damaged += len(predictions.unreadable)
        names = [*names, *predictions.unreadable.values()][: _NAMED_FILES + 1]
        yield prediction_table(model.schema.target, predictions, raw.files)
    for note in notes.values():
        say(str(note))
    if blank:
        say(f"{blank:,} rows have no values. They keep their places, and have predictions too.")
    if damaged:
        say(f"Left {damaged:,} predictions blank. Cannot read {some(names, _NAMED_FILES)}.")


def _batches(model: Model, data: str) -> Iterator[Raw]:
    schema = model.schema
    if schema.long_form:  # A series' rows may be anywhere in the file.
        yield open_data(data, "test")
        return
    is_tabular = all(field.kind in TABULAR for field in schema.used)
    most = min(_MOST_ROWS if is_tabular else _MOST_FILES, _MOST_OUTPUTS // schema.target.outputs)
    size = most if is_tabular else _FIRST_ROWS
    for part in stream_data(data, [field.name for field in schema.used]):
        start = 0
        while start < part.table.num_rows:
            yield part.part(start, start + size)
            start, size = start + size, min(2 * size, most)


def evaluate(arguments: Namespace) -> None:
    scores = load(arguments.run).evaluate(arguments.data)
    if arguments.json:
        print(json.dumps(scores))
        return
    for name, value in scores.items():
        text = (
            f"{value:#.4g}" if isinstance(value, float) else "undefined" if value is None else value
        )
        print(f"{name:<18} {text}")
