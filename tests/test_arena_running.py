"""Every misbehaving submission here stops by itself, and stays small, even if its guard fails."""

import json
import os
import socket
import threading
import uuid
from functools import partial

import numpy as np
import psutil
import pytest
from arena_helpers import SHAPE, needs_sandbox, signs, submission
from helpers import launch, until
from msgspec import structs

from upcurve.arena.limits import Limits
from upcurve.arena.predictions import score_folder
from upcurve.arena.results import Status
from upcurve.arena.runner import Runner
from upcurve.arena.submission import Submission
from upcurve.arena.task import Task
from upcurve.data.autodl.framing import frame, read_payloads
from upcurve.data.autodl.messages import Feature, SequenceExample
from upcurve.errors import InputError
from upcurve.pretrained.store import store_folder

LIMITS = Limits(seconds=30, setup_seconds=60, cores=1, memory=200 << 20, disk=16 << 20)
either_way = pytest.mark.parametrize(
    "sandboxed", [pytest.param(True, marks=needs_sandbox), False], ids=["sandbox", "plain"]
)


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    return Task(signs(tmp_path_factory.mktemp("arena") / "signs"))


@pytest.fixture
def play(tmp_path, task):
    def play(*code, sandboxed=True, limits=LIMITS, task=task, stop_after=None, **named_code):
        entry = Submission.find(submission(tmp_path / "entry", *code, **named_code))
        return Runner(limits, sandboxed, stop_after).run(entry, task, tmp_path / "out")

    return play


def printed(tmp_path):
    """The JSON that the submission printed last."""
    return json.loads((tmp_path / "out/log.txt").read_text().splitlines()[-1])


def running_with(word):
    return [p for p in psutil.process_iter(["cmdline"]) if word in (p.info["cmdline"] or ())]


@either_way
def test_the_protocol(play, task, tmp_path, sandboxed):
    setup = """
        import algorithm, dataset
        assert algorithm.Algorithm(metadata).metadata_ is metadata
        assert metadata.get_dataset_name().endswith(".data/train")
        test = dataset.AutoDLMetadata(metadata.get_dataset_name().replace("/train", "/test"))
        self.seen = [metadata.size(), test.size(), metadata.metadata_.output_dim]
        self.seen += [metadata.get_tensor_shape(), metadata.get_matrix_size(0)]
        self.seen += [metadata.get_label_to_index_map(), metadata.is_sparse()]
    """
    then = """
        import json
        example, labels = next(iter(dataset))
        self.seen += [example.shape, str(example.dtype), float(labels.sum()), len(dataset)]
        with open("/dev/stdout", "w") as output:
            json.dump([self.seen, remaining_time_budget], output)
        self.done_training = True
    """
    result = play(then, "1 - right / 3", setup, sandboxed=sandboxed)
    seen, remaining = printed(tmp_path)
    assert seen[:7] == [30, 20, 2, [1, 1, 3, 1], [1, 3], {"minus": 0, "plus": 1}, False]
    assert seen[7:] == [[1, 1, 3, 1], "float32", 1, 30]
    assert 30 - result.duration - 0.01 <= remaining < 30
    assert (result.status, result.curve.nauc, result.curve.bac) == ("finished", [1, -1], [1, 0])
    out = tmp_path / "out"
    assert score_folder(task, out) == result.curve
    assert set((out / "signs.predict_1").read_text().split()) == {"1", "0.666667"}
    assert "ingestion_success: 1" in (out / "end.txt").read_text()
    assert not (out / ".stage").exists()


FORK = "for _ in range(80):\n    if not os.fork(): time.sleep(20); os._exit(0)\ntime.sleep(20)"
FILL_MEMORY = "held = np.ones(300 << 17); time.sleep(20)"
FILL_DISK = """
    try:
        with open("big", "wb") as file: file.write(os.urandom(24 << 20))
    except OSError:
        pass
    time.sleep(20)
"""
SHARED_MEMORY = """
    import mmap
    np.frombuffer(held := mmap.mmap(-1, 300 << 20))[:] = 1
    time.sleep(20)
"""
MANY_PROCESSES_MEMORY = """
    for _ in range(3):
        if not os.fork(): held = np.ones(90 << 17); time.sleep(20); os._exit(0)
    time.sleep(20)
"""
EMPTY_FILES = "for n in range(20_000): os.mknod(str(n))\ntime.sleep(20)"
GARBLE = """
    for fd in range(3, 99):
        if os.path.exists(path := f"/proc/self/fd/{fd}") and "socket" in os.readlink(path):
            os.write(fd, b"0: 0.001\\n" * 9)
    time.sleep(20)
"""


@needs_sandbox
@pytest.mark.parametrize(
    ("then", "answer", "status", "message"),
    [
        ("1 / 0", "right", Status.CRASHED, "ZeroDivisionError"),
        ("os.kill(os.getpid(), signal.SIGSEGV)", "right", Status.CRASHED, "Segmentation fault"),
        ("os._exit(0)", "right", Status.CRASHED, "exited with code 0"),
        (GARBLE, "None", Status.CRASHED, "own channel"),
        ("pass", "right * np.nan", Status.NOT_FINITE, "NaN"),
        ("pass", "right.T", Status.WRONG_SHAPE, "(2, 20), and not (20, 2)"),
        (FORK, "None", Status.TOO_MANY_PROCESSES, "64 processes"),
        (FILL_MEMORY, "None", Status.OUT_OF_MEMORY, "200 MB"),
        (SHARED_MEMORY, "None", Status.OUT_OF_MEMORY, "200 MB"),
        (MANY_PROCESSES_MEMORY, "None", Status.OUT_OF_MEMORY, "200 MB"),
        (FILL_DISK, "None", Status.OUT_OF_DISK, "16 MB"),
        (EMPTY_FILES, "None", Status.OUT_OF_DISK, "16 MB"),
    ],
    ids=lambda value: value if isinstance(value, Status) else "",
)
def test_a_failure_has_its_status_and_earlier_predictions_count(
    play, tmp_path, then, answer, status, message
):
    result = play(then, answer)
    assert (result.status, result.curve.nauc) == (status, [1])
    assert message in result.message
    assert result.curve.alc > 0.5
    assert "ingestion_success: 0" in (tmp_path / "out/end.txt").read_text()


@pytest.mark.parametrize(
    ("then", "status"), [(FILL_MEMORY, Status.OUT_OF_MEMORY), (FILL_DISK, Status.OUT_OF_DISK)]
)
def test_limits_hold_without_a_sandbox(play, then, status):
    assert play(then, sandboxed=False).status == status


@needs_sandbox
def test_forked_workers_share_their_parents_memory(play):
    then = """
        held = np.ones(90 << 17)
        for _ in range(3):
            if not os.fork(): time.sleep(0.4); return
        for _ in range(3): os.wait()
    """
    assert play(then).status == Status.FINISHED


def daemon(mark):
    """Code that leaves an orphan in a session of its own."""
    return f"""
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        if not (child := os.fork()):
            sleep = [sys.executable, "-S", "-c", "import time; time.sleep(20)", "{mark}"]
            subprocess.Popen(sleep, start_new_session=True)
            os._exit(0)
        os.waitpid(child, 0)
    """


@either_way
def test_a_hang_ends_at_the_limit_with_all_its_processes(play, sandboxed):
    mark, limits = uuid.uuid4().hex, structs.replace(LIMITS, seconds=0.5)
    result = play("time.sleep(20)", "right", daemon(mark), limits=limits, sandboxed=sandboxed)
    assert result.status == Status.TIME_UP
    assert result.duration >= 0.5
    assert not running_with(mark)


def test_a_crash_leaves_no_orphan_without_a_sandbox(play):
    mark = uuid.uuid4().hex
    assert play("os._exit(1)", setup=daemon(mark), sandboxed=False).status == Status.CRASHED
    assert not running_with(mark)


@pytest.mark.parametrize("options", [pytest.param([], marks=needs_sandbox), ["--no-sandbox"]])
def test_a_submission_dies_with_the_arena(tmp_path, task, options):
    mark = uuid.uuid4().hex
    entry = submission(tmp_path / "entry", "time.sleep(20)", setup=daemon(mark))
    with launch(
        "arena", "run", entry, task.layout.data, "--out", tmp_path / "out", *options
    ) as arena:
        until(lambda: running_with(mark))
        arena.kill()
    until(lambda: not running_with(mark), 10)


@needs_sandbox
def test_a_stop_is_unannounced_and_the_last_score_holds_to_the_budget(play, tmp_path):
    result = play("print(remaining_time_budget); time.sleep(20)", stop_after=1)
    assert result.status == Status.STOPPED
    assert printed(tmp_path) > 28
    assert result.curve.budget == 30 and result.curve.alc > 0.9


@needs_sandbox
def test_building_has_its_own_limit_and_scores_nothing(play, task, tmp_path):
    result = play(setup="time.sleep(20)", limits=structs.replace(LIMITS, setup_seconds=0.5))
    assert (result.status, result.duration) == (Status.SETUP_TIMEOUT, 0)
    assert score_folder(task, tmp_path / "out").alc == 0


@needs_sandbox
def test_the_clock_is_the_arenas(play):
    setup = """
        assert os.listdir(metadata.get_dataset_name()) == ["metadata.textproto"]
        time.sleep(0.3)
        time.time = time.monotonic = time.perf_counter = lambda: 0.0
    """
    result = play("time.sleep(0.3); self.done_training = True", "right", setup)
    first, second = result.curve.times
    assert result.setup_duration > 0.3
    assert first > 0 and second > 0.3


@needs_sandbox
def test_a_flood_of_predictions_and_output_is_thinned(play, tmp_path):
    then = "print('x' * 2000); self.done_training = self.round == 1500"
    result = play(then, "right if self.round < 1500 else 1 - right")
    assert 250 <= result.predictions <= 502
    assert result.curve.nauc[-2:] == [1, -1]
    assert (tmp_path / "out/log.txt").stat().st_size < 1.2e6


@needs_sandbox
def test_the_sandbox_shows_no_answers_files_network_or_other_cores(play, tmp_path, monkeypatch):
    task = Task(signs(tmp_path / "secret-origin"))
    # As in the challenge's older files: the test labels are there, with a score of 0.
    [records] = task.test.files
    messages = [SequenceExample.FromString(payload) for payload, _ in read_payloads(records)]
    for message, row in zip(messages, task.answers(), strict=True):
        label = Feature(int64_list={"value": [int(np.argmax(row))]}).SerializeToString()
        score = Feature(float_list={"value": [0]}).SerializeToString()
        message.context.entries.update(label_index=label, label_score=score)
    records.write_bytes(b"".join(frame(message.SerializeToString()) for message in messages))
    rival = submission(tmp_path / "rival")
    monkeypatch.setenv("A_SECRET", "1")
    with socket.create_server(("127.0.0.1", 0)) as server:
        paths = [task.layout.solution, records, rival, tmp_path / "out", "/etc/passwd"]
        then = f"""
            import ctypes, glob, json, socket, upcurve
            data = [p for p in glob.glob("/arena/**", recursive=True) if os.path.isfile(p)]
            folders = ["/", "/arena", "/dev", sys.prefix + "/lib", upcurve.__path__[0], *data]
            os.sched_setaffinity(0, range(os.cpu_count()))
            print(json.dumps(dict(
                visible=[path for path in {list(map(str, paths))} if os.path.exists(path)],
                files=sorted(os.path.relpath(path, "/arena") for path in data),
                leaks=[p for p in data if "/test/" in p and b"label_index" in open(p, "rb").read()],
                writable=[path for path in [*folders, "/proc/sys"] if os.access(path, os.W_OK)],
                named="secret-origin" in open("/proc/self/mountinfo").read() + str(sys.argv),
                secret=os.environ.get("A_SECRET"),
                connected=not socket.socket().connect_ex({server.getsockname()}),
                interfaces=[name for _, name in socket.if_nameindex() if name.startswith("e")],
                processes=len(glob.glob("/proc/[0-9]*")),
                cores=len(os.sched_getaffinity(0)),
                root=os.getuid() == 0,
                namespace=ctypes.CDLL(None).unshare(0x10000000) == 0,
            )))
        """
        assert play(then, task=task).status == Status.FINISHED
    seen = printed(tmp_path)
    splits = [f"data/dataset.data/{split}" for split in ("test", "train")]
    names = [
        f"{s}/{name}" for s in splits for name in ("metadata.textproto", "sample-00000.tfrecord")
    ]
    assert seen.pop("files") == [*names, "submission/model.py"]
    assert (seen.pop("processes"), seen.pop("cores")) == (2, 1)
    assert not any(seen.values()), seen


@needs_sandbox
def test_a_dataset_that_every_sandbox_would_show_is_refused(play, tmp_path, monkeypatch):
    monkeypatch.setenv("UPCURVE_CACHE", str(tmp_path))
    with pytest.raises(InputError, match="every submission can read"):
        play(task=Task(signs(store_folder() / "signs")))


@needs_sandbox
def test_private_files_can_be_run(play, tmp_path):
    mask = os.umask(0o077)
    try:
        assert play("list(dataset)", task=Task(signs(tmp_path / "signs"))).status == Status.FINISHED
    finally:
        os.umask(mask)


def test_parallel_runs_have_cores_of_their_own():
    runner = Runner(LIMITS)
    together = threading.Barrier(LIMITS.runs_at_once)

    def job(number, cores):
        together.wait(30)
        return number, cores

    numbers, cores = zip(
        *runner.in_parallel([partial(job, n) for n in range(together.parties)]), strict=True
    )
    assert list(numbers) == list(range(together.parties))
    assert len(set(cores)) == len(cores) and {len(each) for each in cores} == {1}


def test_the_pytorch_adapter_shares_examples_among_workers(task):
    from torch.utils.data import DataLoader

    from upcurve.arena.kit.dataset import AutoDLDataset

    dataset = AutoDLDataset(str(task.layout.test))
    pairs = list(DataLoader(dataset.torch(), batch_size=1, num_workers=2))
    assert len(pairs) == SHAPE[0]
    assert np.array_equal([x[0].numpy() for x, _ in pairs], [x for x, _ in dataset])


def test_the_tensorflow_adapter(task):
    pytest.importorskip("tensorflow")
    from upcurve.arena.kit.dataset import AutoDLDataset

    dataset = AutoDLDataset(str(task.layout.train))
    examples, labels = next(iter(dataset.tensorflow().batch(30)))
    assert np.array_equal(examples, [x for x, _ in dataset])
    assert labels.shape == (30, 2)
