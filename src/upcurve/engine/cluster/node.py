"""The Ray actor on each other machine: a private folder, and a local executor that works in it."""

import asyncio
import dataclasses
import subprocess
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from upcurve.data.raw import map_table, write_table
from upcurve.engine.cluster.parcels import MEDIA_FOLDER, Piece, path_columns
from upcurve.engine.events import Trial
from upcurve.engine.executor import LocalExecutor
from upcurve.engine.folder import dataset_folder, scratch_folder, trial_paths
from upcurve.engine.tasks import Job, Workspace
from upcurve.errors import UpcurveError
from upcurve.files import atomically, remove
from upcurve.hardware import Hardware, available_gpus, available_memory

#: Ray kills an actor, and its children, without warning. A grandchild outlives that, and deletes
#: the user's data when the actor's end of the pipe closes.
_JANITOR = 'exec 3<&0; (cat <&3; sleep 1; rm -rf -- "$0") >/dev/null 2>&1 &'
_POLL_SECONDS = 0.02


class Node:
    def __init__(self, cores: int, gpus: int) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="upcurve-"))
        self._janitor = subprocess.Popen(
            ["sh", "-c", _JANITOR, self._folder], stdin=subprocess.PIPE, start_new_session=True
        )
        self._hardware = Hardware(
            cores, gpus and min(gpus, available_gpus()), int(0.8 * available_memory())
        )
        workspace = Workspace(self._folder, self._folder / "encoders")
        self._executor = LocalExecutor(workspace, self._hardware)
        self._jobs: dict[int, Job] = {}
        self._results: dict[int, object] = {}

    async def describe(self) -> tuple[str, Hardware]:
        return version("upcurve"), self._hardware

    async def store(self, pieces: list[Piece]) -> None:
        for piece in pieces:
            piece.write(self._folder)

    async def settle(self, data: str) -> None:
        """Make the dataset name this machine's copies of its media files."""
        folder = dataset_folder(self._folder, data)
        table = map_table(folder / "table.arrow")
        if names := path_columns(folder):
            prefix, nothing = (pa.scalar(text, pa.large_string()) for text in (self._media, ""))
            for name in names:
                moved = pc.binary_join_element_wise(prefix, table[name], nothing)
                table = table.set_column(table.schema.get_field_index(name), name, moved)
            with atomically(folder / "table.arrow") as draft:
                write_table(table, draft)

    async def run(
        self, job: Job, seconds: float, parent: list[Piece]
    ) -> tuple[object, list[bytes]]:
        """The job's result and files. Clocks differ, so its deadline comes as seconds from now."""
        job = self._jobs[job.number] = dataclasses.replace(job, deadline=time.monotonic() + seconds)
        if job.parent and not self._is_wanted(job.parent, but_by=job):
            await self.store(parent)
        self._executor.submit(job)
        while job.number not in self._results:
            if outcome := self._executor.wait(0):
                assert isinstance(outcome.task, Job)
                self._results[outcome.task.number] = outcome.result
                del self._jobs[outcome.task.number]
                self._release(outcome.task)
            else:
                await asyncio.sleep(_POLL_SECONDS)
        if isinstance(result := self._results.pop(job.number), UpcurveError):
            return type(result)(str(result).replace(self._media, "")), []
        assert isinstance(result, Trial)
        paths = trial_paths(scratch_folder(self._folder), job.number)
        files = [path.read_bytes() for path in paths]
        for path in paths:
            remove(path)
        names = tuple(name.replace(self._media, "") for name in result.unreadable_names)
        return replace(result, unreadable_names=names), files

    async def widen(self, number: int, cores: int) -> None:
        if job := self._jobs.get(number):
            self._executor.widen(job, cores)

    async def abort(self, number: int, cause: str) -> None:
        if job := self._jobs.get(number):
            self._executor.abort(job, cause)

    @property
    def _media(self) -> str:
        return str(self._folder / MEDIA_FOLDER)

    def _is_wanted(self, trial: Trial, but_by: Job) -> bool:
        return any(job.parent == trial for job in self._jobs.values() if job is not but_by)

    def _release(self, job: Job) -> None:
        if job.parent and not self._is_wanted(job.parent, but_by=job):
            for path in trial_paths(self._folder, job.parent.number):
                remove(path)
