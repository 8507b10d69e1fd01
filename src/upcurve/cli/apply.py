"""The commands `predict` and `evaluate`."""

import json
import os
from argparse import Namespace

from upcurve import startup
from upcurve.cli.terminal import say
from upcurve.errors import InputError, some

startup.import_arrow()

from upcurve.cli.output import prediction_table, write_table  # noqa: E402
from upcurve.data.sources import open_data  # noqa: E402
from upcurve.model.model import load  # noqa: E402


def predict(arguments: Namespace) -> None:
    out = arguments.out
    model, raw = load(arguments.run), open_data(arguments.data, "test")
    if out and out.exists() and (out.is_dir() or os.path.samefile(out, arguments.data)):
        raise InputError(f"--out {str(out)!r} is the data or a folder. Name a new file.")
    run = arguments.run.resolve()
    if (
        out
        and out.exists()
        and out.suffix not in (".csv", ".parquet")
        and run in out.resolve().parents
    ):
        raise InputError(f"--out {str(out)!r} is part of the run. Name a new file.")
    predictions = model.apply(raw, "skip")
    if damaged := predictions.unreadable:
        say(f"Left {len(damaged):,} predictions blank. Cannot read {some(damaged.values(), 20)}.")
    write_table(prediction_table(model.schema.target, predictions, raw.files), out)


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
