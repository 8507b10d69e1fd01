"""The real scheduler and portfolio on a fake clock, with jobs that take what they are given."""

from collections import Counter

import pytest
from msgspec.structs import replace
from simulation import ALL_FILES, IMAGES, Simulation

from upcurve.data.schema import Profile, Shape
from upcurve.engine.events import Blended, Failed, Trial
from upcurve.engine.tasks import Convert, Download, Job
from upcurve.hardware import HERE, Hardware
from upcurve.learners.specs import ConvNet, NaiveBayes, Trees
from upcurve.model.candidate import Candidate
from upcurve.model.manifest import Blend
from upcurve.pretrained.catalogue import GRAPH
from upcurve.search.searcher import Searcher
from upcurve.search.tuner import propose
from upcurve.views.specs import NGrams

TABLE = Profile(20_000, "class", 2, (Shape("a", "number"), Shape("b", "category", 9)))
TEXT = Profile(10_000, "multilabel", 20, (Shape("a", "text", 80),))
MIXED = Profile(
    5000, "regression", 1, (Shape("a", "date"), Shape("b", "text", 900), Shape("c", "image", 200))
)
AUDIO = Profile(3000, "class", 10, (Shape("a", "audio", 8.0),))
VIDEO = Profile(900, "class", 9, (Shape("a", "video", 1e6),))
SERIES = Profile(200, "regression", 1, (Shape("a", "series", 50, channels=24, is_uneven=True),))
PROFILES = {"table": TABLE, "images": IMAGES, "text": TEXT, "mixed": MIXED}
PROFILES |= {"audio": AUDIO, "video": VIDEO, "series": SERIES}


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
        network = next(e.candidate for e in entries if isinstance(e.candidate.learner, ConvNet))
        return network.learner.graph.layers[-1].width

    assert first_network(20) < first_network(200) < first_network(20_000)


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


def test_no_gpu_has_more_than_two_jobs_and_each_has_two_at_once():
    simulation = Simulation(IMAGES, 120, cores=16, gpus=4, pretrained=False, searcher="bucb").run()
    assert simulation.most_on_gpu == dict.fromkeys(range(4), 2)


@pytest.mark.parametrize("searcher", [None, "ucb", "ucb-pe", "bucb", "greedy", "random"])
def test_a_named_searcher_gets_a_third_of_the_work(searcher):
    simulation = Simulation(IMAGES, 300, cores=4, searcher=searcher)
    simulation.run(lambda candidate: 1 if "dino" in candidate.describe() else 3)
    share = simulation.history.searched / 1200
    assert share == pytest.approx(1 / 3, abs=0.04) if searcher else share < 0.02


def test_the_default_searches_once_the_best_network_has_finished():
    def share(rows):
        profile = Profile(rows, "class", 10, (Shape("a", "series", 200),))
        simulation = Simulation(profile, 200).run(lambda c: 1 if "network" in c.describe() else 3)
        return simulation.history.searched / 400

    assert share(rows=500) > 0.15 > 0.03 > share(rows=500_000)


def test_every_machine_of_a_cluster_works():
    simulation = Simulation(IMAGES, 120, cores=2, machines=4, pretrained=False).run()
    assert {job.machine for job in simulation.jobs} == set(simulation.machines)
    assert simulation.busy > 0.9 * 120 * 8


def test_under_a_cap_on_prediction_time_no_slow_encoder_is_tried():
    names = {job.describe() for job in Simulation(IMAGES, 60, prediction_seconds=0.005).run().jobs}
    assert any("mobilenet" in name for name in names)
    assert not any("dino" in name for name in names)


class Faulty(Searcher):
    def ask(self, question):
        raise KeyError("oops")


def test_a_searcher_that_raises_is_named_once_and_training_goes_on():
    simulation, warnings = Simulation(IMAGES, 60, searcher=f"{__name__}:Faulty"), []
    simulation.exploration._warn = warnings.append
    assert simulation.run().busy > 0.9 * 120
    assert len(warnings) == 1 and "oops" in warnings[0]


def test_children_side_by_side_stay_within_the_memory():
    large = Profile(500_000, "class", 10, IMAGES.shapes)
    simulation = Simulation(large, 60, cores=8, searcher="random", pretrained=False)
    simulation.machines = {HERE: Hardware(8, 0, 12 << 30)}
    at_once, start = [], simulation._start

    def count_and_start(job):
        at_once.append(sum(other.uses_torch for other in simulation.running) if job.moves else -1)
        start(job)

    simulation._start = count_and_start
    simulation.run()
    assert max(at_once) == 1


def test_with_many_classes_a_small_table_gets_its_kernel_model_before_trees():
    digits = Profile(1400, "class", 10, tuple(Shape(str(n), "number") for n in range(64)))
    assert Simulation(digits, 10).portfolio[1].candidate.describe() == "kernel ridge on table"
    assert isinstance(Simulation(TABLE, 10).portfolio[1].candidate.learner, Trees)


@pytest.mark.parametrize(("mobilenet_loss", "is_tuned"), [(1.1, True), (4, False)])
def test_only_an_encoder_near_the_lead_is_fine_tuned(mobilenet_loss, is_tuned):
    def quality(candidate):
        name = candidate.describe()
        return 1 if "dino" in name else mobilenet_loss if "mobilenet" in name else 9

    simulation = Simulation(replace(IMAGES, rows=3000), 400)
    simulation.history.members = lambda: list(simulation.history.living.values())
    names = {job.describe() for job in simulation.run(quality).jobs}
    assert ("fine-tuned mobilenet on 128 px" in names) == is_tuned


def test_the_leading_trees_are_bagged_before_other_learners_are_tried():
    large = Profile(80_000, "class", 3, tuple(Shape(str(n), "number") for n in range(40)))
    simulation = Simulation(large, 120, cores=1)
    for number, (entry, work) in enumerate(zip(simulation.portfolio, (0.2, 7, 10), strict=False)):
        figures = {"work": work, "fold_work": work, "loss": 1, "prediction_cost": 0}
        simulation.history.add(
            Trial(number, entry.candidate, None, 80_000, 16_000, True, 1, **figures)
        )
    simulation.history.add(Blended(Blend({1: 1}, (), (), None), {0: 1.1, 1: 1, 2: 1.01}))
    job = simulation.decide()
    assert job.adds_folds and job.parent.number == 1


def test_the_tuner_keeps_single_words_among_word_ngrams():
    parent = Candidate((NGrams("a"),), NaiveBayes())
    sizes = {propose([parent], {parent}, seed)[0].views[0].sizes for seed in range(100)}
    assert sizes == {(1,), (1, 2), (1, 2, 3)}
