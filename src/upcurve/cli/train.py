"""The commands `fit` and `resume`."""

import os
import signal
import sys
from argparse import Namespace
from collections.abc import Callable
from typing import cast

from upcurve.cli.terminal import printable, say
from upcurve.data.schema import KINDS, Kind, Reading
from upcurve.engine.events import Event, Settings
from upcurve.engine.folder import unused_name
from upcurve.engine.messages import describe_score, lines_of
from upcurve.engine.sitting import Listener, new_run, resumed_run
from upcurve.engine.supervisor import Supervisor
from upcurve.errors import InputError
from upcurve.units import parse_duration, parse_size


def reading_of(arguments: Namespace) -> Reading:
    return Reading(
        tuple(dict.fromkeys(arguments.label)),
        arguments.task,
        metric=arguments.metric,
        kinds=dict(map(_parse_kind, arguments.kind)),
        group=arguments.group,
        series=arguments.series,
        order=arguments.order,
        seed=arguments.seed,
    )


def fit(arguments: Namespace) -> None:
    settings = Settings(
        os.path.abspath(arguments.data),
        parse_duration(arguments.time),
        reading_of(arguments),
        arguments.cpus,
        arguments.gpus,
        None if arguments.memory is None else parse_size(arguments.memory),
        arguments.pretrained,
        arguments.searcher,
        arguments.ray,
        None if arguments.predict_time is None else parse_duration(arguments.predict_time),
    )
    out = arguments.out or unused_name()
    train(lambda listener: new_run(out, settings, arguments.began, listener))
    print(printable(f"The model is in {out}"))


def resume(arguments: Namespace) -> None:
    seconds = None if arguments.time is None else parse_duration(arguments.time)
    run, data, began = arguments.run, arguments.data, arguments.began
    train(lambda listener: resumed_run(run, seconds, data, began, listener, arguments.ray))


def train(set_up: Callable[[Listener], Supervisor]) -> None:
    """Supervise a sitting in the foreground, and print its result."""

    def report(event: Event) -> None:
        for line in lines_of(event, supervisor.history):
            say(line.text)

    supervisor = set_up(report)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: supervisor.stop())
    if sys.stderr.isatty():
        from upcurve.cli.display import live_display

        with live_display(supervisor):
            supervisor.run()
    else:
        supervisor.run()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    assert supervisor.history.blend
    score = supervisor.history.blend.score
    print(f"Validation {describe_score(score)}, on the {score.rows:,} rows that chose the model.")


def _parse_kind(text: str) -> tuple[str, Kind]:
    column, separator, kind = text.rpartition("=")
    if not separator or kind not in KINDS:
        raise InputError(f"--kind takes COLUMN=KIND, with one of {', '.join(KINDS)}; not {text!r}.")
    return column, cast(Kind, kind)
