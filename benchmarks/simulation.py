"""The real scheduler, portfolio and searchers on a simulated clock. Nothing is trained.

    python benchmarks/simulation.py

A job takes the time that it is given, give or take a fifth, or less if it would finish. The time
that the scheduler and the searcher really take is added to the clock, and free cores wait for it.
"""

import statistics
import sys
import time
from collections import Counter
from collections.abc import Callable
from random import Random
from typing import Any, Self

from upcurve.data.schema import Profile, Shape
from upcurve.engine.events import Blended, Read, Settings, Started, Trial
from upcurve.engine.exploration import Exploration
from upcurve.engine.history import History
from upcurve.engine.scheduler import Widen, decide
from upcurve.engine.situation import Situation
from upcurve.engine.tasks import Job, Task
from upcurve.hardware import HERE, MOST_CORES_A_JOB, Hardware
from upcurve.model.candidate import Candidate
from upcurve.model.manifest import Blend, Score
from upcurve.pretrained.catalogue import ENCODERS, GRAPH
from upcurve.search.entry import Means
from upcurve.search.portfolio import portfolio

IMAGES = Profile(50_000, "class", 10, (Shape("a", "image", 32),))
ALL_FILES = frozenset(
    f"{name}/{file}" for name, e in ENCODERS.items() for file in (*e.hub_files, GRAPH)
)
SEARCHERS = (None, "cost-aware", "ucb-pe", "bucb", "ucb", "greedy", "random")
Quality = Callable[[Candidate], float]


class Simulation:
    def __init__(
        self,
        profile: Profile,
        seconds: float,
        cores: int = 2,
        gpus: int = 0,
        machines: int = 1,
        files: frozenset[str] = ALL_FILES,
        is_timed: bool = False,
        **options: Any,
    ) -> None:
        settings = Settings("", seconds, **options)
        self.history = History([Started(settings), Read(None, profile, "", ())])
        names = [HERE, *map(str, range(1, machines))]
        self.machines = dict.fromkeys(names, Hardware(cores, gpus, cores << 33))
        work = seconds * min(cores, MOST_CORES_A_JOB)
        means = Means(work, gpus > 0, settings.pretrained, settings.searcher is not None)
        self.portfolio = portfolio(profile, means, settings.prediction_seconds)
        self.exploration = Exploration(self.history, sys.exit)
        self.exploration.adopt(self.portfolio)
        self.files, self._is_timed, self._chance = files, is_timed, Random(0)
        self.now, self.deadline = 0.0, seconds
        self.running: dict[Any, int] = {}
        self.jobs: list[Job] = []
        #: Core-seconds of work done, and the real seconds that it took to choose each searched job.
        self.busy = 0.0
        self.choosing: list[float] = []
        self.most_on_gpu: dict[int, int] = {}
        self._needed: dict[Job, float] = {}
        self._work: Counter[Job] = Counter()

    def decide(self) -> Task | Widen | None:
        state = self.history, self.portfolio, self.exploration, self.machines, dict(self.running)
        number = len(self.jobs) + 1
        return decide(Situation(*state, self.now, self.deadline, self.files, next_number=number))

    def run(self, quality: Quality = lambda candidate: 1) -> Self:
        while True:
            start = time.perf_counter()
            step = self.decide()
            taken = time.perf_counter() - start
            self._advance(taken * self._is_timed)
            if isinstance(step, Widen):
                self.running[step.task] = step.cores
            elif isinstance(step, Job):
                self._start(step)
                self.choosing += [taken] if step.moves else []
            elif not self.running:
                return self
            else:
                job = min(self.running, key=self._seconds_needed)
                self._advance(self._seconds_needed(job))
                self._finish(job, quality)

    def _start(self, job: Job) -> None:
        self.jobs.append(job)
        self.running[job] = job.cores
        work = job.work * self._chance.uniform(0.8, 1.2)
        self._needed[job] = max(0.5, min(work, self._whole(job) * (0.5 if job.moves else 1)))
        neighbours = [other for other in self.running if other.machine == job.machine]
        assert sum(map(self.running.get, neighbours)) <= self.machines[job.machine].cores
        if job.gpu is not None:
            users = sum(other.gpu == job.gpu for other in neighbours)
            self.most_on_gpu[job.gpu] = max(users, self.most_on_gpu.get(job.gpu, 0))

    def _whole(self, job: Job) -> float:
        """The work with which its candidate would finish."""
        profile, candidate = self.history.data.profile, job.candidate
        whole = candidate.learning_cost(profile, job.most_rows, job.gpu is not None)
        whole *= 15 if candidate.learner.validation == "holdout" else 1
        return whole + job.most_rows * sum(view.cost(profile) for view in candidate.views)

    def _seconds_needed(self, job: Job) -> float:
        wanted = (self._needed[job] - self._work[job]) / self.running[job]
        return max(0, min(wanted, self.deadline - self.now))

    def _advance(self, seconds: float) -> None:
        for job, cores in self.running.items():
            work = cores * min(seconds, self._seconds_needed(job))
            self._work[job] += work
            self.busy += work
        self.now += seconds

    def _finish(self, job: Job, quality: Quality) -> None:
        del self.running[job]
        work, history = self._work[job], self.history
        before = history.behind(job.parent) if job.parent else 0
        progress = min(1, 1.001 * (before + work + 1e-6) / self._whole(job))
        luck = self._chance.lognormvariate(0, 0.02) if job.moves else 1
        history.add(
            Trial(
                job.number,
                job.candidate,
                job.parent and job.parent.number,
                rows=max(job.least_rows, int(job.most_rows * progress)),
                validated=2000,
                has_more_folds=False,
                progress=progress,
                loss=quality(job.candidate) * progress**-0.1 * luck,
                work=work,
                fold_work=work / 10 if job.candidate.learner.validation == "refit" else work,
                prediction_cost=0,
                moves=job.moves,
                training=before + work,
                machine=job.machine,
            )
        )
        best, *others = sorted(history.living.values(), key=lambda trial: trial.loss)
        ratios = {number: trial.loss / best.loss for number, trial in history.living.items()}
        kept = {*map(history.latest().get, (entry.candidate for entry in self.portfolio))}
        kept |= {other.parent for other in self.running}
        dropped = tuple(trial.number for trial in others[23:] if trial not in kept)
        blend = Blend({best.number: 1}, (), (), Score("", 0, 0, 0, True))
        history.add(Blended(blend, ratios, explained=0.7, dropped=dropped))


def networks_win(candidate: Candidate) -> float:
    return 1 if "network" in candidate.describe() else 3


def many_workers() -> None:
    print("| Searcher | Workers busy | Networks tried |\n| --- | --- | --- |")
    for searcher in SEARCHERS:
        options = {"searcher": searcher, "pretrained": False, "is_timed": True}
        run = Simulation(IMAGES, 600, cores=1, machines=64, **options).run(networks_win)
        print(f"| {searcher or 'default'} | {run.busy / 600 / 64:.1%} | {len(run.choosing)} |")


def long_record() -> None:
    print("\n| Searcher | Trials on record | Mean pick | Slowest | Share of a trial |")
    print("| --- | --- | --- | --- | --- |")
    small = Profile(3000, "class", 10, (Shape("a", "series", 100),))
    for searcher in ("cost-aware", "ucb-pe"):
        run = Simulation(small, 600, searcher=searcher, is_timed=True).run(networks_win)
        while len(run.choosing) < 550:  # As `resume` does.
            run.history.add(Started(run.history.settings))
            run.deadline = run.now + 600
            run.run(networks_win)
        picks, jobs = run.choosing[500:550], [job for job in run.jobs if job.moves][500:550]
        # Both cores are taken to stand still for each pick.
        share = 2 * sum(picks) / sum(job.work for job in jobs)
        times = f"{1000 * statistics.mean(picks):.0f} ms | {1000 * max(picks):.0f} ms"
        print(f"| {searcher} | 500 to 550 | {times} | {share:.1%} |")


if __name__ == "__main__":
    many_workers()
    long_record()
