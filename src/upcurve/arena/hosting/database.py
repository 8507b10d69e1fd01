"""A challenge's teams, submissions and queue of runs, in SQLite."""

import hashlib
import os
import secrets
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

import msgspec

from upcurve.arena.hosting.config import Config, Phase
from upcurve.arena.results import Status
from upcurve.arena.scoring import Curve
from upcurve.errors import InputError
from upcurve.versions import check_version

#: The version of the whole state folder.
FORMAT = 1
_TABLES = (
    "teams (name TEXT PRIMARY KEY COLLATE NOCASE, token_hash TEXT NOT NULL UNIQUE)",
    "submissions (id INTEGER PRIMARY KEY, team TEXT NOT NULL REFERENCES teams, at REAL NOT NULL)",
    """runs (
        submission INTEGER NOT NULL REFERENCES submissions, phase TEXT NOT NULL,
        position INTEGER NOT NULL, state TEXT NOT NULL DEFAULT 'queued', status TEXT,
        started REAL, seconds REAL NOT NULL DEFAULT 0, curve BLOB,
        PRIMARY KEY (submission, phase, position))""",
    "facts (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
)
_DAY = 86_400


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    #: Through no fault of the submission's. It is run again when the server restarts.
    HELD = "held"


class Entry(NamedTuple):
    id: int
    team: str
    at: float


class Key(NamedTuple):
    submission: int
    phase: Phase
    #: The dataset's place in the configuration's list.
    position: int


class Run(NamedTuple):
    """No text that a submission wrote is stored here, so none can be served."""

    state: State
    status: Status | None
    #: Unix time at which its clock started, known from its first prediction on.
    started: float | None
    curve: Curve | None


class ClosedError(InputError):
    """The feed-back phase is over."""


class QuotaError(InputError):
    """The team has had its share."""


class Database:
    """Any thread or process may use it: each operation has a connection of its own."""

    def __init__(self, config: Config) -> None:
        self._config, self.folder = config, Path(config.state)
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._path = self.folder / "arena.sqlite"
        if not self._path.exists() and any(self.folder.iterdir()):
            raise InputError(
                f"{config.state!r} holds other files. The server needs its own folder."
            )
        try:
            with self._transaction() as db:
                [(found,)] = db.execute("PRAGMA user_version")
                check_version(found, FORMAT, self._path)
                if not found:
                    for table in _TABLES:
                        db.execute(f"CREATE TABLE {table}")
                    db.execute(f"PRAGMA user_version = {FORMAT}")
        except sqlite3.DatabaseError as error:
            raise InputError(f"Cannot open {str(self._path)!r}: {error}.") from error

    def issue_token(self, team: str, renew: bool = False) -> str:
        """Only its hash is kept."""
        if not (0 < len(team) <= 40 and team.isprintable() and team == team.strip()):
            raise InputError(f"{team!r} cannot name a team: use 1 to 40 printable characters.")
        token = secrets.token_hex(20)
        with self._transaction() as db:
            exists = bool(db.execute("SELECT 1 FROM teams WHERE name = ?", [team]).fetchone())
            if exists and not renew:
                raise InputError(f"There is a team {team!r} already. --renew replaces its token.")
            if renew and not exists:
                raise InputError(f"There is no team {team!r}.")
            db.execute(
                "INSERT INTO teams VALUES (?, ?) "
                "ON CONFLICT (name) DO UPDATE SET token_hash = excluded.token_hash",
                [team, _hash(token)],
            )
        return token

    def team_of(self, token: str) -> str | None:
        rows = self._query("SELECT name FROM teams WHERE token_hash = ?", _hash(token))
        return rows[0][0] if rows else None

    def check_may_submit(self, team: str) -> None:
        with self._transaction() as db:
            self._check_may_submit(db, team)

    def submit(self, team: str, archive: Path) -> int:
        """Take over the zip, and queue its practice runs."""
        with self._transaction() as db:
            self._check_may_submit(db, team)
            insert = "INSERT INTO submissions (team, at) VALUES (?, ?) RETURNING id"
            [(number,)] = db.execute(insert, [team, time.time()])
            self._enqueue(db, number, "practice")
            self.archive(number).parent.mkdir(exist_ok=True)
            os.replace(archive, self.archive(number))
        return number

    def archive(self, submission: int) -> Path:
        return self.folder / "submissions" / f"{submission}.zip"

    def entries(self) -> list[Entry]:
        """Oldest first."""
        return [Entry(*row) for row in self._query("SELECT * FROM submissions ORDER BY id")]

    def runs(self, submission: int, phase: Phase) -> list[Run]:
        rows = self._query(
            "SELECT state, status, started, curve FROM runs WHERE submission = ? AND phase = ? "
            "ORDER BY position",
            submission,
            phase,
        )
        return [
            Run(State(state), status and Status(status), started, curve and _CURVES.decode(curve))
            for state, status, started, curve in rows
        ]

    def finished(self, phase: Phase) -> set[int]:
        """The submissions whose runs in this phase are all done."""
        query = "SELECT submission FROM runs WHERE phase = ? GROUP BY 1 HAVING min(state = 'done')"
        return {submission for (submission,) in self._query(query, phase)}

    def waiting(self) -> set[int]:
        """The submissions with a practice run that is queued or under way."""
        query = "SELECT submission FROM runs WHERE phase = ? AND state IN ('queued', 'running')"
        return {submission for (submission,) in self._query(query, "practice")}

    def is_closed(self) -> bool:
        with self._transaction("DEFERRED") as db:
            return self._is_closed(db)

    def close(self) -> None:
        with self._transaction() as db:
            db.execute("INSERT OR IGNORE INTO facts VALUES ('closed', ?)", [time.time()])

    def queue_finals(self) -> None:
        """Each team's last submission. From here on, not even a later deadline reopens."""
        self.close()
        with self._transaction() as db:
            for (number,) in db.execute("SELECT max(id) FROM submissions GROUP BY team").fetchall():
                self._enqueue(db, number, "final")

    def fix_conditions(self, phase: Phase, conditions: str) -> None:
        """Once a phase has runs, scores under other conditions would not compare with theirs."""
        with self._transaction() as db:
            before = db.execute("SELECT value FROM facts WHERE name = ?", [phase]).fetchone()
            has_runs = db.execute("SELECT 1 FROM runs WHERE phase = ?", [phase]).fetchone()
            if has_runs and before != (conditions,):
                raise InputError(
                    f"The time or the {phase} datasets have changed since submissions were queued "
                    "for them. Change them back, or start afresh with another `state` folder."
                )
            db.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", [phase, conditions])

    def requeue_unfinished(self) -> None:
        self._query(
            "UPDATE runs SET state = 'queued', started = NULL, curve = NULL WHERE state != 'done'"
        )

    def next_runs(self) -> list[Key]:
        """The queued runs of the one submission whose turn it is."""
        rows = self._query(
            "SELECT submission, phase, position FROM runs WHERE state = 'queued' "
            "ORDER BY phase = 'final', submission, position"
        )
        return [Key(*row) for row in rows if row[:2] == rows[0][:2]]

    def update(self, key: Key, run: Run, seconds: float = 0) -> None:
        self._query(
            "UPDATE runs SET state = ?, status = ?, started = ?, curve = ?, seconds = ? "
            "WHERE submission = ? AND phase = ? AND position = ?",
            *(run.state, run.status, run.started, run.curve and msgspec.json.encode(run.curve)),
            *(seconds, *key),
        )

    def _enqueue(self, db: sqlite3.Connection, submission: int, phase: Phase) -> None:
        db.executemany(
            "INSERT OR IGNORE INTO runs (submission, phase, position) VALUES (?, ?, ?)",
            [(submission, phase, place) for place in range(len(self._config.datasets(phase)))],
        )

    def _is_closed(self, db: sqlite3.Connection) -> bool:
        if (deadline := self._config.deadline) and time.time() >= deadline.timestamp():
            return True
        return bool(db.execute("SELECT 1 FROM facts WHERE name = 'closed'").fetchone())

    def _check_may_submit(self, db: sqlite3.Connection, team: str) -> None:
        config, midnight = self._config, time.time() // _DAY * _DAY
        if self._is_closed(db):
            raise ClosedError("The feed-back phase is over, and no more submissions are taken.")
        [(total, today, seconds)] = db.execute(
            "SELECT count(*), total(at >= :midnight), total((at >= :midnight) * "
            "(SELECT total(seconds) FROM runs WHERE submission = id)) "
            "FROM submissions WHERE team = :team",
            {"midnight": midnight, "team": team},
        )
        again = "A new day begins at 00:00 UTC."
        if total >= config.total_submissions:
            raise QuotaError(f"Your team has reached the limit of {total} submissions in all.")
        if today >= config.daily_submissions:
            raise QuotaError(f"Your team has reached the daily limit of {today:g}. {again}")
        if seconds >= 3600 * config.daily_hours:
            raise QuotaError(f"Your team has used its {config.daily_hours:g} h for today. {again}")

    def _query(self, statement: str, *values: object) -> list[tuple]:
        with self._transaction("DEFERRED") as db:
            return db.execute(statement, values).fetchall()

    @contextmanager
    def _transaction(self, kind: str = "IMMEDIATE") -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self._path, timeout=60, isolation_level=None)) as db, db:
            db.execute(f"BEGIN {kind}")
            yield db


_CURVES = msgspec.json.Decoder(Curve)


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
