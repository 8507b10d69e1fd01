"""One contract for both back ends, then whole runs on a Ray cluster."""

import shutil
import socket
import time

import pytest
from cluster import two_nodes
from helpers import events, launch, run, until, write_images

import upcurve
from upcurve.data.schema import Reading
from upcurve.engine.cluster.executor import ClusterExecutor
from upcurve.engine.events import Trial
from upcurve.engine.executor import LocalExecutor
from upcurve.engine.folder import RunFolder, trial_paths
from upcurve.engine.tasks import Job, ReadData, Workspace
from upcurve.errors import UpcurveError
from upcurve.hardware import HERE, Hardware
from upcurve.learners.graph import Graph
from upcurve.learners.specs import ConvNet, Ridge, Trees
from upcurve.model.candidate import Candidate
from upcurve.model.member import Member
from upcurve.views.specs import Embedding, Pixels, Thumbnail

PIXELS = Pixels("image", 16)
RIDGE = Candidate((Thumbnail(PIXELS),), Ridge())
ENDLESS = Candidate((PIXELS,), ConvNet(epochs=10**6))


@pytest.fixture(scope="module")
def cluster():
    with two_nodes() as cluster:
        yield cluster


class Bench:
    def __init__(self, folder, encoders, address):
        self.photos = write_images(folder / "photos", 80)
        (self.photos / "down" / "broken.png").write_bytes(b"no picture")
        self.folder, self.number = RunFolder(folder / "run", is_new=True), 0
        workspace, hardware = Workspace(self.folder.path, encoders), Hardware(1, 0, 8 << 30)
        self.executor = (
            ClusterExecutor(workspace, hardware, address, pytest.fail)
            if address
            else LocalExecutor(workspace, hardware)
        )
        self.executor.submit(ReadData(str(self.photos), Reading()))
        self.data, self.machine = self.result().fingerprint, HERE
        if address:
            [self.machine] = until(self._others)
            shutil.rmtree(self.photos)  # The node must work from its own copies.

    def _others(self):
        self.executor.wait(0)
        return self.executor.machines().keys() - {HERE}

    def submit(self, candidate, work=1, seconds=100, parent=None):
        self.number += 1
        job = Job(
            *(self.number, candidate, self.data, 81, 81, work, time.monotonic() + seconds, parent),
            machine=self.machine,
        )
        self.executor.submit(job)
        return job

    def result(self):
        result = until(lambda: self.executor.wait(0.05)).result
        if isinstance(result, Trial):
            self.folder.adopt(result.number)
        return result


@pytest.fixture(scope="class", params=["local", "ray"])
def bench(request, tmp_path_factory, encoders):
    address = request.getfixturevalue("cluster").address if request.param == "ray" else None
    bench = Bench(tmp_path_factory.mktemp("bench"), encoders, address)
    yield bench
    bench.executor.close()


class TestEachBackEnd:
    @pytest.mark.parametrize(
        "candidate",
        [
            RIDGE,
            Candidate(RIDGE.views, Trees()),
            Candidate((Embedding(Pixels("image", 64), "mobilenet"),), Ridge()),
        ],
        ids=Candidate.describe,
    )
    def test_a_trial_and_its_files_come_back(self, bench, candidate):
        bench.submit(candidate)
        trial = bench.result()
        assert trial.loss < 0.6 and trial.machine == bench.machine
        assert trial.unreadable_names == (str(bench.photos / "down" / "broken.png"),)
        member, held_out = trial_paths(bench.folder.path, trial.number)
        assert Member.load(member).candidate == candidate and held_out.exists()

    def test_a_child_gets_its_parents_weights(self, bench):
        bench.submit(Candidate((PIXELS,), ConvNet()), work=0)
        parent = bench.result()
        bench.submit(Candidate((PIXELS,), ConvNet(Graph.of_stages(32, 40, 48))), 0, parent=parent)
        [fit] = Member.load(trial_paths(bench.folder.path, bench.result().number)[0]).fits
        assert fit.learner["module.net.layers.0.norm.num_batches_tracked"] == 2

    def test_a_job_ends_at_its_deadline_and_counts_the_cores_that_it_gains(self, bench):
        start = time.monotonic()
        bench.executor.widen(bench.submit(ENDLESS, work=1000, seconds=2), 2)
        trial = bench.result()
        assert trial.progress < 1
        assert trial.work > 2 or time.monotonic() - start > 2.5  # A busy machine starts it late.

    def test_an_error_or_an_abort_costs_one_job(self, bench):
        bench.submit(Candidate((Thumbnail(Pixels("no such column", 8)),), Ridge()))
        assert "no such column" in str(bench.result())
        bench.executor.abort(bench.submit(ENDLESS, work=1000), "it hung")
        error = bench.result()
        assert isinstance(error, UpcurveError) and str(error) == "it hung"
        bench.submit(RIDGE)
        assert isinstance(bench.result(), Trial)


def test_a_run_leaves_no_data_on_the_other_node(cluster, table_file, tmp_path):
    out = tmp_path / "run"
    with launch("fit", table_file, "--out", out, "--cpus=1", "--ray", cluster.address) as process:
        until((out / "manifest.json").exists)
        until(lambda: any(trial["machine"] != HERE for trial in events(out, "trial")))
        assert cluster.worker.copies() and not cluster.head.copies()
        process.kill()
    until(lambda: not cluster.worker.copies())


def test_killing_a_node_loses_only_its_trials(cluster, table_file, tmp_path):
    out = tmp_path / "run"
    with launch("fit", table_file, "--out", out, "--cpus=1", "--ray", cluster.address) as process:
        until((out / "manifest.json").exists)
        until(lambda: any(trial["machine"] != HERE for trial in events(out, "trial")))
        cluster.worker.kill()
        until(lambda: any("Lost the machine" in note["text"] for note in events(out, "noted")))
        cluster.head.kill()
        trials = len(events(out, "trial"))
        until(lambda: len(events(out, "trial")) > trials + 2)
        process.terminate()
        process.communicate(timeout=20)
    assert process.returncode == 0 and not events(out, "failed")
    assert upcurve.load(out).evaluate(table_file)["accuracy"] > 0.8


def test_hardware_that_is_not_there_fails_before_any_work(table_file, tmp_path):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        for option, message in (
            (f"--ray=127.0.0.1:{unheard.getsockname()[1]}", "No Ray cluster answers"),
            ("--ray=nowhere", "HOST:PORT"),
            ("--gpus=99", "Asked for 99 GPUs"),
            ("--searcher=best", "Choose from"),
        ):
            assert (
                message in run("fit", table_file, "--out", tmp_path / "run", option, code=2).stderr
            )
            assert not (tmp_path / "run").exists()
