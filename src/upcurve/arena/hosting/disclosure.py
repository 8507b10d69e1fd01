"""All that participants are told about runs. Pages and the API are made from these values alone.

A submission controls its own curve, and could spell out hidden data in it, or try out labels one
prediction at a time. So a curve leaves the server only as a few rounded means.
"""

import time
from typing import Literal

import numpy as np
from msgspec import Struct

from upcurve.arena.hosting.config import Config, Phase
from upcurve.arena.hosting.database import Database, Entry, Run, State
from upcurve.arena.ranking import standings
from upcurve.arena.scoring import Curve, log_time

PARTS = 32
Stage = Literal["feed-back", "final", "over"]


class Outcome(Struct, frozen=True):
    #: Such as "Practice 1": a dataset's own name would tell where it came from.
    dataset: str
    status: str
    is_done: bool
    failed: bool = False
    alc: float | None = None
    first_prediction: float | None = None
    #: The mean NAUC in each of `PARTS` equal parts of the ALC's time axis that has passed.
    curve: tuple[float, ...] = ()


class Report(Struct, frozen=True):
    id: int
    team: str
    submitted: float
    is_done: bool
    runs: list[Outcome]


class Place(Struct, frozen=True):
    average_rank: float
    ranks: tuple[int, ...]
    submission: Report


class Disclosure:
    def __init__(self, config: Config, database: Database) -> None:
        self._config, self._database = config, database

    def stage(self) -> Stage:
        if not self._database.is_closed():
            return "feed-back"
        done, total = self.final_progress()
        return "over" if done == total or not self._config.final else "final"

    def final_progress(self) -> tuple[int, int]:
        teams = {entry.team for entry in self._database.entries()}
        return len(self._database.finished("final")), len(teams)

    def datasets(self, phase: Phase) -> list[str]:
        return [f"{phase.title()} {n + 1}" for n in range(len(self._config.datasets(phase)))]

    def entries(self) -> list[Entry]:
        return self._database.entries()

    def waiting(self) -> list[Entry]:
        """In the order of the queue."""
        waiting = self._database.waiting()
        return [entry for entry in self.entries() if entry.id in waiting]

    def report(self, entry: Entry, phase: Phase = "practice") -> Report:
        runs = self._database.runs(entry.id, phase) if self._is_open(phase) else []
        outcomes = list(map(_outcome, self.datasets(phase), runs))
        return Report(entry.id, entry.team, entry.at, all(o.is_done for o in outcomes), outcomes)

    def leaderboard(self, phase: Phase) -> list[Place]:
        """Each team's latest finished submission, ranked on the figures that are shown."""
        if not self._is_open(phase):
            return []
        finished = self._database.finished(phase)
        latest = {entry.team: entry for entry in self.entries() if entry.id in finished}
        reports = {entry.team: self.report(entry, phase) for entry in sorted(latest.values())}
        table = standings({team: [run.alc for run in r.runs] for team, r in reports.items()})
        return [Place(average, ranks, reports[team]) for team, average, ranks in table]

    def _is_open(self, phase: Phase) -> bool:
        return phase == "practice" or self.stage() == "over"


def blurred(curve: Curve) -> tuple[float, ...]:
    corners = [0, *(log_time(seconds, curve.budget) for seconds in curve.times), 1]
    areas = np.cumsum([0, *np.diff(corners) * [0, *curve.nauc]])
    means = PARTS * np.diff(np.interp(np.linspace(0, 1, PARTS + 1), corners, areas))
    return tuple(_rounded(mean, 2) for mean in means)


def _outcome(dataset: str, run: Run) -> Outcome:
    if run.curve is None:
        return Outcome(dataset, run.state, is_done=False)
    means = blurred(run.curve)
    if run.state != State.DONE:
        assert run.started
        passed = int(PARTS * log_time(max(0, time.time() - run.started), run.curve.budget))
        return Outcome(dataset, run.state, is_done=False, curve=means[:passed])
    assert run.status
    first = _rounded(run.curve.times[0], 1) if run.curve.times else None
    alc = _rounded(run.curve.alc, 4)
    return Outcome(dataset, run.status, True, run.status.is_failure, alc, first, means)


def _rounded(value: float, digits: int) -> float:
    return round(float(value), digits) + 0.0  # The sum has no negative zero.
