"""Running submissions under the challenge's protocol."""

import os
import shutil
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue
from typing import TypeVar

from upcurve.arena import sandbox
from upcurve.arena.contestant import Contestant
from upcurve.arena.limits import Limits
from upcurve.arena.predictions import write_end, write_scores
from upcurve.arena.recorder import Recorder
from upcurve.arena.referee import Referee
from upcurve.arena.results import FORMAT, Result, Status
from upcurve.arena.scoring import Curve
from upcurve.arena.stage import STAGE, Stage
from upcurve.arena.submission import Submission
from upcurve.arena.task import Task
from upcurve.errors import InputError, UpcurveError
from upcurve.files import check_is_new

LOG = "log.txt"
Cores = tuple[int, ...]
T = TypeVar("T")


@dataclass(frozen=True)
class Runner:
    limits: Limits
    sandboxed: bool = True
    #: Seconds on the clock at which every run is stopped. Submissions are not told.
    stop_after: float | None = None
    #: Set it to stop every run now.
    stop: threading.Event = field(default_factory=threading.Event)

    def run(
        self,
        submission: Submission,
        task: Task,
        out: Path,
        cores: Cores | None = None,
        on_score: Callable[[Curve], None] = lambda _: None,
    ) -> Result:
        """Whatever the submission does, this returns a result, which is also written to `out`."""
        out, began = out.resolve(), time.time()
        check_is_new(out)
        if self.sandboxed:
            if obstacle := sandbox.obstacle():
                raise InputError(f"There is no sandbox: {obstacle}.")
            sandbox.check_out_of_sight([*task.secrets(), out])
        with ExitStack() as cleanup:
            stage = self._stage(submission, task, out, cleanup)
            recorder = Recorder(out, task, self.limits.seconds, on_score)
            cleanup.callback(recorder.close)
            cores = cores or self._core_sets()[0]
            contestant = Contestant(stage, self.limits, cores, self.sandboxed, out / LOG)
            cleanup.callback(contestant.end)
            referee = Referee(contestant, stage, recorder, task.shape, self.limits)
            status, message = referee.watch(self.stop, self.stop_after)
            # No submission can signal bubblewrap, but a shutdown does.
            if self.sandboxed and status.is_failure and (contestant.process.poll() or 0) < 0:
                raise UpcurveError("The sandbox was ended from outside.")
            durations = round(referee.clock, 4), round(referee.setup_duration, 4)
        if status == Status.CRASHED and not referee.is_confined:
            reason = (out / LOG).read_text(errors="replace").strip()[-300:]
            raise UpcurveError(f"The arena could not start a submission's process: {reason}")
        if not referee.has_started:  # So that the folder can be scored, as 0.
            recorder.start(time.time())
        write_end(out, durations[0], not status.is_failure, time.time())
        if recorder.curve is not None:
            write_scores(out, recorder.curve)
        result = Result(
            FORMAT, submission.name, task.traits, status, message, began, *durations,
            recorder.count, self.sandboxed, self.limits, recorder.curve,
        )  # fmt: skip
        result.write(out)
        return result

    def in_parallel(self, jobs: Sequence[Callable[[Cores], T]]) -> list[T]:
        """Call each job with cores that no other has at the time, as many at once as fit."""
        free: SimpleQueue[Cores] = SimpleQueue()
        for cores in self._core_sets():
            free.put(cores)

        def call(job: Callable[[Cores], T]) -> T:
            cores = free.get()
            try:
                return job(cores)
            finally:
                free.put(cores)

        with ThreadPoolExecutor(free.qsize()) as threads:
            return list(threads.map(call, jobs))

    def _core_sets(self) -> list[Cores]:
        has_affinity = hasattr(os, "sched_getaffinity")
        cores = sorted(os.sched_getaffinity(0) if has_affinity else range(os.cpu_count() or 1))
        each = self.limits.cores
        return [tuple(cores[i * each : (i + 1) * each]) for i in range(self.limits.runs_at_once)]

    def _stage(self, submission: Submission, task: Task, out: Path, cleanup: ExitStack) -> Stage:
        """If the submission or the dataset is refused, no trace is left."""
        ours = out / STAGE if out.exists() else out
        out.mkdir(parents=True, exist_ok=True)
        stage = Stage(out / STAGE)
        try:
            stage.prepare(submission, task)
        except BaseException:
            shutil.rmtree(ours, ignore_errors=True)
            raise
        cleanup.callback(shutil.rmtree, out / STAGE, ignore_errors=True)
        return stage
