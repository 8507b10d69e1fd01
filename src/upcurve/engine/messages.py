"""Events in words, for the terminal and the log."""

from collections.abc import Iterator
from typing import NamedTuple

from upcurve.data.schema import KINDS
from upcurve.engine.events import Blended, Ended, Event, Failed, Joined, Noted, Read
from upcurve.engine.history import History
from upcurve.errors import some
from upcurve.model.manifest import Score


class Line(NamedTuple):
    text: str
    is_warning: bool = False


def lines_of(event: Event, history: History) -> Iterator[Line]:
    """`history` already includes the event."""
    match event:
        case Read():
            yield from map(Line, _describe_data(event))
            yield from (Line(note, is_warning=True) for note in event.notes)
        case Blended(blend=blend) if blend:
            leader, *others = history.members()
            more = f", and {len(others)} more" if others else ""
            what = leader.candidate.describe() + more
            yield Line(f"{event.at:6.1f} s  {describe_score(blend.score)}  {what}")
        case Failed():
            yield Line(f"Gave up on {event.candidate.describe()}: {event.cause}.", is_warning=True)
        case Joined():
            yield Line(f"Training on {event.machine} too. CPUs: {event.cores}, GPUs: {event.gpus}.")
        case Noted():
            yield Line(event.text, is_warning=True)
        case Ended():
            if event.reason:
                yield Line(f"Stopped after {event.at:.1f} s: {event.reason}.")
            if history.blend and not history.blend.score.beats_guessing:
                yield Line("Nothing beat guessing by more than noise.", is_warning=True)


def describe_score(score: Score) -> str:
    value, guessing = (
        "undefined" if v is None else f"{v:#.4g}" for v in (score.value, score.guessing)
    )
    return f"{score.metric} {value} (guessing {guessing})"


def _describe_data(data: Read) -> Iterator[str]:
    target = data.schema.target
    task = {
        "class": f"one of {target.outputs:,} classes",
        "multilabel": f"any of {target.outputs:,} labels",
        "regression": "a number",
    }[target.task]
    labels = some(target.columns, 3)
    yield f"{data.profile.rows:,} examples. Task: {target.task}, to predict {labels} as {task}."
    for kind in KINDS:
        if names := [field.name for field in data.schema.fields if field.kind == kind]:
            yield f"  {kind} ({len(names):,}): {some(names, 12)}"
