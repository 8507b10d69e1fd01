"""An entry of the portfolio, and what a run can afford."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from upcurve.learners.specs import AnyLearner
from upcurve.model.candidate import Candidate
from upcurve.views.specs import AnyView


@dataclass(frozen=True)
class Entry:
    candidate: Candidate
    #: Its first trial would say too little on fewer rows than this.
    least_rows: int = 1000
    #: Set on a model that is there only to be first.
    most_rows: int | None = None
    #: A cheaper candidate of the same family, which has to do well before this one is tried.
    after: Candidate | None = None


@dataclass(frozen=True)
class Means:
    #: Core-seconds that one candidate could have of the whole budget.
    work: float
    has_gpu: bool
    pretrained: bool
    #: Whether the user named an architecture searcher.
    searches: bool = False


def entry(
    views: AnyView | tuple[AnyView, ...],
    learner: AnyLearner,
    least_rows: int = 1000,
    most_rows: int | None = None,
) -> Entry:
    candidate = Candidate(views if isinstance(views, tuple) else (views,), learner)
    return Entry(candidate, least_rows, most_rows)


def ladder(*rungs: Entry) -> Iterator[Entry]:
    """The entries above the first, each waiting for the one below it."""
    for lower, higher in pairwise(rungs):
        yield replace(higher, after=lower.candidate)
