"""The real scheduler and portfolio on a fake clock, with jobs that take what they are given."""

from collections import Counter

import pytest

from upcurve.data.schema import Profile, Shape
from upcurve.engine.events import Blended, Failed, Read, Settings, Started, Trial
from upcurve.engine.history import History
from upcurve.engine.scheduler import Situation, Widen, decide
from upcurve.engine.tasks import Convert, Download, Job
from upcurve.hardware import Hardware
from upcurve.learners.specs import ConvNet, Trees
from upcurve.model.manifest import Blend, Score
from upcurve.pretrained.catalogue import ENCODERS, GRAPH
from upcurve.search.entry import Means
from upcurve.search.portfolio import portfolio

TABLE = Profile(20_000, "class", 2, (Shape("a", "number"), Shape("b", "category", 9)))
IMAGES = Profile(50_000, "class", 10, (Shape("a", "image", 32),))
TEXT = Profile(10_000, "multilabel", 20, (Shape("a", "text", 80),))
MIXED = Profile(
    5000, "regression", 1, (Shape("a", "date"), Shape("b", "text", 900), Shape("c", "image", 200))
)
AUDIO = Profile(3000, "class", 10, (Shape("a", "audio", 8.0),))
VIDEO = Profile(900, "class", 9, (Shape("a", "video", 1e6),))
SERIES = Profile(200, "regression", 1, (Shape("a", "series", 50, channels=24, is_uneven=True),))
PROFILES = {"table": TABLE, "images": IMAGES, "text": TEXT, "mixed": MIXED}
PROFILES |= {"audio": AUDIO, "video": VIDEO, "series": SERIES}
ALL_FILES = frozenset(
    f"{name}/{file}" for name, e in ENCODERS.items() for file in (*e.hub_files, GRAPH)
)


class Simulation:
    def __init__(self, profile, seconds, cores=2, gpus=0, files=ALL_FILES, pretrained=True):
        self.history = History([Started(Settings("", seconds)), Read(None, profile, "", ())])
        self.hardware, self.files = Hardware(cores, gpus, 16 << 30), files
        self.portfolio = portfolio(profile, Means(seconds * cores, gpus > 0, pretrained))
        self.now, self.deadline, self.busy = 0.0, seconds, 0.0
        self.running, self.remaining, self.progress, self.jobs = {}, {}, {}, []
        self.work = Counter()

    def decide(self):
        state = self.history, self.portfolio, self.hardware, dict(self.running)
        return decide(
            Situation(*state, self.now, self.deadline, self.files, next_number=len(self.jobs) + 1)
        )

    def run(self, quality=lambda candidate: 1):
        while True:
            while step := self.decide():
                self._apply(step)
            assert sum(self.running.values()) <= self.hardware.cores
            if not self.running:
                return self
            self._finish_next(quality)

    def _apply(self, step):
        if isinstance(step, Widen):
            self.running[step.task] = step.cores
            return
        self.jobs.append(step)
        profile, candidate = self.history.data.profile, step.candidate
        whole = candidate.learning_cost(profile, step.most_rows, step.gpu is not None)
        whole *= 15 if candidate.learner.validation == "holdout" else 1
        whole += step.most_rows * sum(view.cost(profile) for view in candidate.views)
        self.running[step] = step.cores
        self.remaining[step] = max(0.5, min(step.work, whole))
        self.progress[step] = min(1, (self.history.spent.get(candidate, 0) + step.work) / whole)

    def _finish_next(self, quality):
        job = min(self.running, key=lambda job: self.remaining[job] / self.running[job])
        seconds = min(self.remaining[job] / self.running[job], max(0, self.deadline - self.now))
        self.now += seconds
        for other, cores in self.running.items():
            self.remaining[other] -= seconds * cores
            self.busy += seconds * cores
            self.work[other] += seconds * cores
        del self.running[job]
        work, progress = self.work[job], self.progress[job]
        rows = max(job.least_rows, int(job.most_rows * progress))
        loss = quality(job.candidate) * progress**-0.1
        fold_work = work if job.candidate.learner.validation != "refit" else work / 10
        self.history.add(
            Trial(
                job.number,
                job.candidate,
                None,
                rows,
                2000,
                False,
                progress,
                loss,
                work,
                fold_work,
                0,
            )
        )
        best = min(self.history.living.values(), key=lambda trial: trial.loss)
        ratios = {number: trial.loss / best.loss for number, trial in self.history.living.items()}
        blend = Blend({best.number: 1}, (), (), Score("", 0, 0, 0, True))
        tuned = [n for n in ratios if n > 40 and n != best.number]
        self.history.add(Blended(blend, ratios, explained=0.7, dropped=tuple(tuned[:-10])))


@pytest.mark.parametrize("profile", PROFILES.values(), ids=PROFILES)
@pytest.mark.parametrize(("seconds", "cores"), [(10, 1), (60, 2), (120, 8)])
def test_the_cores_stay_busy_until_the_deadline(profile, seconds, cores):
    simulation = Simulation(profile, seconds, cores).run()
    assert simulation.now > seconds - 1.5
    assert simulation.busy > 0.85 * seconds * cores


def test_the_first_model_needs_no_pytorch_and_no_download():
    for profile in PROFILES.values():
        job = Simulation(profile, 0.5, cores=1).decide()
        assert not job.uses_torch and not job.candidate.files()


@pytest.mark.parametrize("favourite", ["network", "mobilenet"])
def test_the_leader_gets_most_of_the_time(favourite):
    simulation = Simulation(IMAGES, 60).run(lambda c: 1 if favourite in c.describe() else 3)
    [(leader, work)] = Counter(simulation.history.spent).most_common(1)
    assert favourite in leader.describe()
    assert work > 120 / 2


def test_what_cannot_finish_is_never_started():
    assert not any(job.uses_torch for job in Simulation(IMAGES, 4).run().jobs)


def test_a_longer_budget_gets_a_wider_network():
    def first_network(seconds):
        entries = Simulation(IMAGES, seconds).portfolio
        return next(
            e.candidate.learner for e in entries if isinstance(e.candidate.learner, ConvNet)
        )

    assert first_network(20).widths < first_network(200).widths < first_network(20_000).widths


def test_trees_on_a_large_table_get_more_than_a_glimpse():
    wide = Profile(100_000, "class", 3, tuple(Shape(str(n), "number") for n in range(100)))
    jobs = Simulation(wide, 30).run().jobs
    assert next(job for job in jobs if isinstance(job.candidate.learner, Trees)).work >= 8


def test_a_failed_candidate_is_not_tried_again():
    simulation = Simulation(TABLE, 30)
    doomed = simulation.portfolio[1].candidate
    simulation.history.add(Failed(doomed, "it crashed"))
    assert doomed not in [job.candidate for job in simulation.run().jobs]


def test_weights_download_beside_training():
    simulation = Simulation(IMAGES, 60, files=frozenset())
    download = simulation.decide()
    assert isinstance(download, Download) and download.cores == 0
    simulation.running[download] = 0
    assert isinstance(simulation.decide(), Job)


def test_conversion_waits_for_the_first_model():
    simulation = Simulation(IMAGES, 60, files=frozenset(f for f in ALL_FILES if GRAPH not in f))
    assert isinstance(simulation.decide(), Job)
    simulation.history.blend = Blend({}, (), (), None)
    assert isinstance(simulation.decide(), Convert)


def test_without_pretrained_weights_no_encoder_is_named():
    for profile in PROFILES.values():
        jobs = Simulation(profile, 60, pretrained=False).run().jobs
        assert jobs and not any(job.candidate.files() for job in jobs)


def test_networks_and_encoders_go_to_the_gpus():
    jobs = Simulation(IMAGES, 60, cores=8, gpus=2).run().jobs
    assert {job.gpu for job in jobs if job.uses_torch} == {0, 1}
    assert not any(GRAPH in file for job in jobs for file in job.candidate.files())
