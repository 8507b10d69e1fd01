"""One sitting of a run. The supervisor owns the clock and the folder, and does no heavy work."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from upcurve.engine import scheduler
from upcurve.engine.cluster.executor import ClusterExecutor
from upcurve.engine.events import (
    Blended,
    Ended,
    Event,
    Failed,
    Joined,
    Noted,
    Read,
    Settings,
    Started,
    Trial,
)
from upcurve.engine.executor import Executor, LocalExecutor, Lost, Outcome
from upcurve.engine.exploration import Exploration
from upcurve.engine.folder import RunFolder
from upcurve.engine.history import History
from upcurve.engine.situation import Situation
from upcurve.engine.tasks import ChooseBlend, Convert, Download, Job, ReadData, Task, Workspace
from upcurve.errors import InputError, NoModelError, UpcurveError, some
from upcurve.hardware import HERE, MOST_CORES_A_JOB, Hardware
from upcurve.model.manifest import FORMAT, MANIFEST, Manifest
from upcurve.pretrained.store import store_folder, stored_files
from upcurve.search.entry import Entry, Means
from upcurve.search.portfolio import portfolio

_POLL_SECONDS = 0.02
#: Jobs aim to end this long before the time is up, and the last blend may run this long after.
_MARGIN_SECONDS, _GRACE_SECONDS = 0.3, 0.4
#: A job counts as hung after this many times its slice, plus this long for loading.
_HANG_FACTOR, _HANG_SECONDS = 4, 30
_MOST_FAILURES_IN_A_ROW = 20


@dataclass
class _Running:
    cores: int
    hung_at: float


class Supervisor:
    def __init__(
        self,
        folder: RunFolder,
        history: History,
        settings: Settings,
        hardware: Hardware,
        began: float,
        listener: Callable[[Event], None],
    ) -> None:
        """`began` is when the budget started to run, on the monotonic clock."""
        self.folder, self.history = folder, history
        self.began, self.end = began, began + settings.seconds
        self._settings, self._hardware, self._listener = settings, hardware, listener
        self._is_new = not hasattr(history, "settings")
        self._store = store_folder()
        self._running: dict[Task, _Running] = {}
        self._portfolio: list[Entry] = []
        self._files = stored_files(self._store)
        self._unavailable: set[str] = set()
        self._next_number = history.last_number + 1
        self._failures_in_a_row = 0
        self._stop_reason: str | None = None
        self._executor: Executor
        self._machines: Mapping[str, Hardware] = {}
        self._exploration: Exploration

    def stop(self) -> None:
        """End the sitting now. Safe to call from another thread or a signal handler."""
        self._stop_reason = "it was asked to stop"

    def activities(self) -> list[str]:
        return [task.describe() for task in list(self._running)]

    def run(self) -> None:
        """Returns when there is a model. Otherwise raises."""
        workspace = Workspace(self.folder.path, self._store)
        self._executor = (
            ClusterExecutor(workspace, self._hardware, self._settings.ray, self._note)
            if self._settings.ray
            else LocalExecutor(workspace, self._hardware)
        )
        try:
            self._sit()
        except InputError:
            self._executor.close()
            if self._is_new and self.history.blend is None:
                self.folder.discard()
            raise
        except OSError as error:
            self._stop_reason = f"it cannot write to the run folder ({error.strerror})"
            self._listener(Ended(self._stop_reason, time.monotonic() - self.began))
        finally:
            self._executor.close()
            self.folder.close()
        if not (self.folder.path / MANIFEST).exists():
            causes = some(dict.fromkeys(self.history.failed.values()), most=3)
            reason = self._stop_reason or f"{self._settings.seconds:g} s is too short for this data"
            raise NoModelError(f"No model was made: {reason}. {causes}".strip())

    def _sit(self) -> None:
        if self._is_new:
            self._record(Started(self._settings))
        self._submit(
            ReadData(self._settings.data, self._settings.reading, cores=self._hardware.cores)
        )
        while self._running and not self._stop_reason and not self._is_time_up():
            if outcome := self._executor.wait(_POLL_SECONDS):
                del self._running[outcome.task]
                self._handle(outcome)
            if self._portfolio and (self._survey() or outcome):
                self._dispatch()
            for task, running in self._running.items():
                if time.monotonic() > running.hung_at:
                    self._executor.abort(task, "it hung")
        if not self._stop_reason and self.end - time.monotonic() > 1:
            self._stop_reason = "nothing more can be finished in the time that is left"
        self._executor.close()
        self._record(Ended(self._stop_reason, time.monotonic() - self.began))
        self.folder.release_encoder_files(self._member_files())

    def _is_time_up(self) -> bool:
        is_blending = any(isinstance(task, ChooseBlend) for task in self._running)
        return time.monotonic() > self.end + (_GRACE_SECONDS if is_blending else 0)

    def _survey(self) -> bool:
        """Follow the machines as they come and go, and say whether any has."""
        before, self._machines = self._machines, self._executor.machines()
        if before == self._machines:
            return False
        for name in self._machines.keys() - before.keys() - {HERE}:
            self._record(Joined(name, self._machines[name].cores, self._machines[name].gpus))
        for name in before.keys() - self._machines.keys():
            self._record(Noted(f"Lost the machine {name}, and the trials that it was running."))
        self._plan()
        return True

    def _plan(self) -> None:
        settings, machines = self._settings, self._executor.machines().values()
        cores = min(max(machine.cores for machine in machines), MOST_CORES_A_JOB)
        work = settings.seconds * cores + sum(self.history.spent.values())
        has_gpu = any(machine.gpus for machine in machines)
        means = Means(work, has_gpu, settings.pretrained, settings.searcher is not None)
        self._portfolio = portfolio(self.history.data.profile, means, settings.prediction_seconds)
        self._exploration.adopt(self._portfolio)

    def _dispatch(self) -> None:
        has_news = any(trial.number in self.history.fresh for trial in self._usable_trials())
        if has_news and not any(isinstance(task, ChooseBlend) for task in self._running):
            used = sum(r.cores for task, r in self._running.items() if task.machine == HERE)
            # Other machines' trials cannot wait for a job here to end.
            if used < self._hardware.cores or len(self._machines) > 1:
                self._submit(self._blend_task())
        while step := scheduler.decide(self._situation()):
            if isinstance(step, scheduler.Widen):
                self._running[step.task].cores = step.cores
                self._executor.widen(step.task, step.cores)
            else:
                self._submit(step)

    def _situation(self) -> Situation:
        return Situation(
            self.history,
            self._portfolio,
            self._exploration,
            self._machines,
            {task: running.cores for task, running in self._running.items()},
            time.monotonic(),
            self.end - _MARGIN_SECONDS - 0.002 * self._settings.seconds,
            self._files,
            frozenset(self._unavailable),
            self._next_number,
        )

    def _blend_task(self) -> ChooseBlend:
        history = self.history
        return ChooseBlend(
            history.data.fingerprint,
            self._usable_trials(),
            history.blend,
            history.trials,
            frozenset(entry.candidate for entry in self._portfolio),
            self._settings.prediction_seconds,
            cores=int(len(self._machines) == 1),
        )

    def _usable_trials(self) -> tuple[Trial, ...]:
        """A run that has moved may hold trials whose encoder this machine lacks."""
        files = self._files | self._member_files()
        return tuple(t for t in self.history.living.values() if files >= set(t.candidate.files()))

    def _submit(self, task: Task) -> None:
        patience = float("inf")
        if isinstance(task, Job):
            self._next_number += 1
            patience = _HANG_FACTOR * task.work / task.cores + _HANG_SECONDS
        self._running[task] = _Running(task.cores, time.monotonic() + patience)
        self._executor.submit(task)

    def _handle(self, outcome: Outcome) -> None:
        match outcome:
            case (ReadData() | Job(), InputError() as error):
                raise error
            case (ReadData(), UpcurveError() as error):
                self._stop_reason = f"preparing the data failed ({error})"
            case (_, Lost()):
                pass  # It is no fault of the candidate, which stays open to the scheduler.
            case (Job() as job, UpcurveError() as error):
                self._record(Failed(job.candidate, str(error), job.work if job.moves else 0))
                self._count_failure()
            case (Download() | Convert() as task, UpcurveError() as error):
                self._unavailable.add(task.encoder)
                if len(self._unavailable) == 1:
                    self._record(
                        Noted(f"{error} Going on without the pretrained weights that are missing.")
                    )
            case (Download() | Convert(), _):
                self._files = stored_files(self._store)
            case (_, UpcurveError() as error):
                self._note(f"Blending failed: {error}")
                self._count_failure()
            case (_, Read() as data):
                self._begin(data)
            case (_, Trial() as trial):
                self._accept(trial)
            case (_, Blended() as blended):
                self._publish(blended)

    def _begin(self, data: Read) -> None:
        if hasattr(self.history, "data") and data.fingerprint != self.history.data.fingerprint:
            raise InputError(
                f"{self._settings.data!r} is not the data that this run was trained on."
            )
        if not self._is_new:
            self._record(Started(self._settings))
        self._record(data)
        if self.history.blend:  # A kill may have come between the journal and the manifest.
            Manifest(FORMAT, data.schema, self.history.blend).publish(self.folder.path)
        self._exploration = Exploration(self.history, self._note)
        self._plan()
        if self._exploration.is_named and self._exploration.root is None:
            self._note("This data has no images, sound, video, series or text for a searcher.")

    def _accept(self, trial: Trial) -> None:
        self.folder.adopt(trial.number)
        worst = max((other.unreadable for other in self.history.living.values()), default=0)
        self._record(trial)
        if trial.unreadable > worst:
            self._note(
                f"Skipped {trial.unreadable:,} unreadable files among the first {trial.rows:,}: "
                f"{some(trial.unreadable_names)}."
            )

    def _publish(self, blended: Blended) -> None:
        """Files first, then the journal, then the manifest; and only then delete anything."""
        self._failures_in_a_row = 0
        parents = {
            task.parent.number for task in self._running if isinstance(task, Job) and task.parent
        }
        dropped = tuple(number for number in blended.dropped if number not in parents)
        if blended.blend:
            members = (self.history.living[number] for number in blended.blend.weights)
            files = {file for trial in members for file in trial.candidate.files()}
            self.folder.hold_encoder_files(self._store, files)
        event = replace(blended, dropped=dropped, at=time.monotonic() - self.began)
        self.folder.append(event)
        if blended.blend:
            Manifest(FORMAT, self.history.data.schema, blended.blend).publish(self.folder.path)
        self.history.add(event)
        self._listener(event)
        for number in dropped:
            self.folder.delete(number)
        if blended.is_solved:
            self._stop_reason = (
                "every held-out example is predicted perfectly, so more time will not help"
            )

    def _member_files(self) -> set[str]:
        return {file for trial in self.history.members() for file in trial.candidate.files()}

    def _count_failure(self) -> None:
        self._failures_in_a_row += 1
        if self._failures_in_a_row >= _MOST_FAILURES_IN_A_ROW:
            self._stop_reason = f"{_MOST_FAILURES_IN_A_ROW} jobs failed in a row"

    def _note(self, text: str) -> None:
        if text not in self.history.notes:
            self._record(Noted(text))

    def _record(self, event: Event) -> None:
        self.folder.append(event)
        self.history.add(event)
        self._listener(event)
