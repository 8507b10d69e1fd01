"""Learn an order for the portfolio from recorded runs, and judge it leaving one dataset out.

    python benchmarks/ordering.py RUN...

Each RUN is a folder with a journal, one for each dataset. Only validation losses are read. An order
is replayed one candidate after another, each taking the work that it took in the run. Its regret is
how far the best loss so far is above the run's best, averaged over the log of the work.
"""

import math
import statistics
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from run import markdown

from upcurve.data.schema import TABULAR
from upcurve.engine.folder import decode_journal
from upcurve.engine.history import History
from upcurve.model.candidate import Candidate
from upcurve.model.manifest import JOURNAL
from upcurve.search.entry import Means
from upcurve.search.portfolio import portfolio

#: Core-seconds that pass before any candidate starts, and the cores that the runs had.
START_UP, CORES = 1.0, 2


class Outcome(NamedTuple):
    work: float
    #: The log of its loss over the best one's.
    gap: float


#: By each candidate's role, in the portfolio's order. The first model stays first.
Record = dict[str, Outcome]


def role(candidate: Candidate) -> str:
    """What it is, whatever the dataset's columns are called."""
    views = (getattr(view, "unit", type(view).__name__) for view in candidate.views)
    return f"{candidate.learner!r} on {' + '.join(views)}"


def read_record(run: Path) -> tuple[str, Record]:
    """The kinds of its columns, and the outcomes of the portfolio's candidates that it tried."""
    history = History(decode_journal((run / JOURNAL).read_bytes(), run))
    profile, ratios, latest = history.data.profile, history.standings.ratios, history.latest()
    record: Record = {}
    for entry in portfolio(profile, Means(CORES * history.settings.seconds, False, True)):
        if (trial := latest.get(entry.candidate)) and trial.number in ratios:
            # A bag's loss is known after one fold.
            is_bag = entry.candidate.learner.validation == "bag"
            work = trial.fold_work if is_bag else history.spent[entry.candidate]
            outcome = Outcome(work, math.log(ratios[trial.number]))
            record.setdefault(role(entry.candidate), outcome)
    kinds = {"table" if shape.kind in TABULAR else shape.kind for shape in profile.shapes}
    return "+".join(sorted(kinds)), record


def regret(order: Sequence[str], record: Record) -> float:
    """Candidates that the order does not name come last."""
    first, *others = record
    work, gap, area = START_UP + record[first].work, record[first].gap, 0.0
    start, best = work, min(outcome.gap for outcome in record.values())
    for name in dict.fromkeys(name for name in (*order, *others) if name in others):
        area += (gap - best) * math.log1p(record[name].work / work)
        work, gap = work + record[name].work, min(gap, record[name].gap)
    return area / math.log(work / start) if others else 0


def learn(records: Sequence[Record]) -> list[str]:
    """Move one candidate at a time to its best place, for as long as that lowers the regret."""

    def total(order: list[str]) -> float:
        return sum(regret(order, record) for record in records)

    order = list(dict.fromkeys(name for record in records for name in list(record)[1:]))
    while True:
        rests = [(name, [other for other in order if other != name]) for name in order]
        moves = (rest[:at] + [name] + rest[at:] for name, rest in rests for at in range(len(order)))
        if total(best := min(moves, key=total, default=order)) > total(order) - 1e-9:
            return order
        order = best


def main(runs: Sequence[Path]) -> None:
    by_kind: dict[str, dict[Path, Record]] = defaultdict(dict)
    for run in runs:
        kind, by_kind[kind][run] = read_record(run)
    for kind, records in ((kind, records) for kind, records in by_kind.items() if len(records) > 1):
        regrets = {}
        for run, record in records.items():
            order = learn([other for name, other in records.items() if name != run])
            regrets[str(run)] = regret([], record), regret(order, record)
        regrets["Mean"] = tuple(map(statistics.mean, zip(*regrets.values(), strict=True)))
        rows = ([name, *(f"{value:.2%}" for value in pair)] for name, pair in regrets.items())
        print(markdown([kind, "Present order", "Learnt from the others"], rows))
        print("Learnt from all:", *learn(list(records.values())), sep="\n  ", end="\n\n")


if __name__ == "__main__":
    main([Path(run) for run in sys.argv[1:]])
