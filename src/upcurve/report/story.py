"""What the journal tells: the learning curve, what was tried or skipped, and the search tree."""

from collections.abc import Sequence
from typing import NamedTuple

from upcurve.engine.events import Blended, Ended, Event, Failed, Started, Trial
from upcurve.engine.history import History
from upcurve.model.manifest import Score


class Point(NamedTuple):
    #: Of training, over all the sittings.
    seconds: float
    score: Score
    leader: str


class Attempt(NamedTuple):
    """A candidate, by its trial in the blend or else its last."""

    trial: Trial
    work: float
    is_member: bool


class Node(NamedTuple):
    trial: Trial
    #: The trial that it was morphed from or went on from.
    parent: Trial | None
    is_morph: bool


class Story:
    def __init__(self, events: Sequence[Event]) -> None:
        self.history = history = History()
        self.curve: list[Point] = []
        self.seconds = 0.0
        self._trials = {event.number: event for event in events if isinstance(event, Trial)}
        self.failures = list(dict.fromkeys(e for e in events if isinstance(e, Failed)))
        #: None while the run goes on, or if it was killed.
        self.ending = events[-1] if isinstance(events[-1], Ended) else None
        for event in events:
            if isinstance(event, Started):
                self.seconds += history.elapsed
            history.add(event)
            if isinstance(event, Blended) and event.blend and event.blend.score.value is not None:
                leader = history.members()[0].candidate.describe()
                self.curve.append(Point(self.seconds + event.at, event.blend.score, leader))
        self.seconds += history.elapsed

    def attempts(self) -> list[Attempt]:
        """The members, then the rest by their loss."""
        members = self.history.members()
        trials = {trial.candidate: trial for trial in (*self._trials.values(), *members)}
        attempts = (Attempt(t, self.history.spent[c], t in members) for c, t in trials.items())
        return sorted(attempts, key=lambda attempt: (not attempt.is_member, attempt.trial.loss))

    def tree(self) -> list[Node]:
        """Every trial of each family of networks in which one was morphed from another."""
        nodes: dict[int, Node] = {}
        roots: dict[int, int] = {}
        for number, trial in self._trials.items():
            parent = None if trial.parent is None else self._trials.get(trial.parent)
            nodes[number] = Node(
                trial, parent, bool(parent and parent.candidate != trial.candidate)
            )
            roots[number] = roots[parent.number] if parent else number
        searched = {roots[number] for number, node in nodes.items() if node.is_morph}
        return [node for number, node in nodes.items() if roots[number] in searched]


def lineage(tree: Sequence[Node]) -> list[Node]:
    """From a root to the trial with the least loss."""
    nodes = {node.trial.number: node for node in tree}
    line = [min(tree, key=lambda node: node.trial.loss)]
    while parent := line[0].parent:
        line.insert(0, nodes[parent.number])
    return line
