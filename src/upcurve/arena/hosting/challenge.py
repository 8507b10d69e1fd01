"""A challenge that is ready to serve: checked, locked, and working through its queue."""

import fcntl
import hashlib
import json
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import msgspec

from upcurve.arena import sandbox
from upcurve.arena.hosting.config import PHASES, Config, Public
from upcurve.arena.hosting.database import Database, Key, Run, State
from upcurve.arena.predictions import START
from upcurve.arena.repository import Card, Repository
from upcurve.arena.runner import Cores, Runner
from upcurve.arena.scoring import Curve
from upcurve.arena.submission import Submission
from upcurve.arena.task import Task
from upcurve.errors import InputError, some
from upcurve.files import atomically, remove
from upcurve.units import parse_duration

#: For the organiser's eyes: what it says may come from hidden data.
log = logging.getLogger("upcurve.arena")


class Challenge:
    def __init__(self, config: Config) -> None:
        if obstacle := sandbox.obstacle():
            raise InputError(f"The server runs nothing without a sandbox, and {obstacle}.")
        self.config, self.limits = config, config.limits()
        stop_after = None if config.stop_after is None else parse_duration(config.stop_after)
        self._runner = Runner(self.limits, stop_after=stop_after)
        self._tasks = {phase: list(map(Task, config.datasets(phase))) for phase in PHASES}
        hidden = [task for tasks in self._tasks.values() for task in tasks]
        secrets = [secret for task in hidden for secret in task.secrets()]
        sandbox.check_out_of_sight([Path(config.state), *secrets])
        for task in hidden:
            task.answers()
            task.validate(decoding=False)

        self.database = Database(config)
        folder = self.database.folder
        self.uploads, self.offers = folder / "uploads", folder / "offers"
        self.repository = Repository(folder / "public")
        self._lock = (folder / "lock").open("w")
        try:
            self.cards = self._open(hidden, stop_after)
        except BaseException:
            self._lock.close()
            raise

    @contextmanager
    def working(self) -> Iterator[None]:
        """A run that is cut short by the end of the block starts again with the next server."""
        worker = threading.Thread(target=self._work)
        worker.start()
        try:
            yield
        finally:
            self.stop()
            worker.join()
            self._lock.close()

    def stop(self) -> None:
        self._runner.stop.set()

    def _open(self, hidden: list[Task], stop_after: float | None) -> list[Card]:
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"Another server is using {self.config.state!r}.") from None
        cards, fingerprints = self._publish(), {task: task.fingerprint() for task in hidden}
        everything = [*fingerprints.values(), *(card.fingerprint for card in cards)]
        for task, fingerprint in fingerprints.items():
            if everything.count(fingerprint) > 1:
                raise InputError(
                    f"{str(task.layout.data)!r} has the same test split as another of the "
                    "challenge's datasets. A hidden dataset must be listed only once."
                )
        for phase, tasks in self._tasks.items():
            conditions = [self.limits.seconds, stop_after, *map(fingerprints.get, tasks)]
            self.database.fix_conditions(phase, json.dumps(conditions))
        self.database.requeue_unfinished()
        remove(self.uploads)
        self.uploads.mkdir()
        return cards

    def _publish(self) -> list[Card]:
        """Make the repository hold just what is configured, and pack only what has changed."""
        index = self.repository.folder / "index.json"
        known: dict[str, str] = json.loads(index.read_text()) if index.exists() else {}
        entries, present = {_stamp(e): e for e in self.config.public}, self.repository.names()
        kept = {stamp: n for stamp, n in known.items() if stamp in entries and n in present}
        if strangers := set(present) - set(known.values()):
            raise InputError(
                f"{str(self.repository.folder)!r} is the server's own folder. Move "
                f"{some(strangers)} out of it, and list public datasets in the configuration."
            )
        for name in set(present) - set(kept.values()):
            self.repository.archive(name).unlink()
        try:
            for stamp in entries.keys() - kept.keys():
                kept[stamp] = self.repository.add(Path(entries[stamp].path), entries[stamp]).name
        finally:
            with atomically(index) as draft:
                draft.write_text(json.dumps(kept))
        return self.repository.cards()

    def _work(self) -> None:
        database, has_finals, was_stuck = self.database, False, False
        while not self._runner.stop.wait(0.2):
            try:
                if was_stuck:  # What could not be saved is still on record as running.
                    database.requeue_unfinished()
                    was_stuck = False
                if not has_finals and database.is_closed():
                    database.queue_finals()
                    has_finals = True
                # One submission at a time: sandboxes that run side by side can signal each other.
                if keys := database.next_runs():
                    self._runner.in_parallel([partial(self._run, key) for key in keys])
            except Exception:  # As on a full disk. The queue outlasts it.
                log.exception("The queue is stuck, and tries again in a minute.")
                was_stuck = True
                self._runner.stop.wait(60)

    def _run(self, key: Key, cores: Cores) -> None:
        if self._runner.stop.is_set():
            return
        database, task = self.database, self._tasks[key.phase][key.position]
        team = next(entry.team for entry in database.entries() if entry.id == key.submission)
        submission = Submission(f"{team} #{key.submission}", database.archive(key.submission))
        out = database.folder / "runs" / key.phase / f"{key.submission}-{key.position + 1}"
        started: float | None = None

        def on_score(curve: Curve) -> None:
            nonlocal started
            started = started or time.time() - curve.times[0]
            database.update(key, Run(State.RUNNING, None, started, curve))

        remove(out)
        database.update(key, Run(State.RUNNING, None, None, None))
        try:
            result = self._runner.run(submission, task, out, cores, on_score)
        except Exception:  # The arena's own failure, which must cost the team nothing.
            log.exception(f"{submission.name} on {task.name} is held until the server restarts.")
            database.update(key, Run(State.HELD, None, None, None))
            return
        if self._runner.stop.is_set():
            remove(out)
            return
        seconds = result.setup_duration + result.duration
        database.update(key, Run(State.DONE, result.status, started, result.curve), seconds)
        log.info(f"{submission.name} on {task.name}: {result.status}. {result.message}")
        if key.phase == "practice":  # Hundreds of files for each run would fill the disk.
            for path in (out / START, *out.glob("*.predict_*")):
                path.unlink()


def _stamp(entry: Public) -> str:
    """Changes whenever the entry or one of its files does."""
    path = Path(entry.path)
    files = [file for file in (path, *sorted(path.rglob("*"))) if file.is_file()]
    facts = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return hashlib.sha256(msgspec.json.encode([entry, facts])).hexdigest()
