"""The process that is Ray's driver: it finds machines, copies files to them, and passes jobs on."""

import asyncio
import dataclasses
import logging
import sys
import time
from collections.abc import Coroutine, Iterable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError

from upcurve.engine.cluster import parcels
from upcurve.engine.cluster.messages import Abort, Done, Roster, Share, Widen
from upcurve.engine.cluster.node import Node
from upcurve.engine.events import Noted
from upcurve.engine.folder import scratch_folder, trial_paths
from upcurve.engine.pipe import Parent
from upcurve.engine.tasks import Job, Workspace
from upcurve.errors import InputError, UpcurveError
from upcurve.files import atomically
from upcurve.hardware import Hardware

_SURVEY_SECONDS = 1.0
#: A silent machine counts as lost after this long, which is before its jobs would count as hung.
_SILENCE_SECONDS = 20
#: A remote job ends this much sooner, for its model to travel back.
_RETURN_SECONDS = 0.25


class _Machine:
    def __init__(self, node: dict[str, Any], workspace: Workspace) -> None:
        self.name = f"{node['NodeManagerAddress']} ({node['NodeID'][:6]})"
        self._workspace = workspace
        self._encoder_files: dict[str, asyncio.Task[None]] = {}
        #: The cores of each job that has not reached the machine yet.
        self._unsent: dict[int, int] = {}
        cores, gpus = (int(node["Resources"].get(kind, 0)) for kind in ("CPU", "GPU"))
        self.actor: Any = (
            ray.remote(Node)
            .options(
                num_cpus=cores, num_gpus=gpus, label_selector={"ray.io/node-id": node["NodeID"]}
            )
            .remote(cores, gpus)
        )

    async def prepare(self, data: "asyncio.Future[str]") -> Hardware:
        theirs, hardware = await self.actor.describe.remote()
        if theirs != (ours := version("upcurve")):
            raise UpcurveError(f"it has Upcurve {theirs}, and not {ours}")
        await self._copy(parcels.dataset_files(self._workspace.run, await data))
        await self.actor.settle.remote(await data)
        return hardware

    def expect(self, job: Job) -> None:
        self._unsent[job.number] = job.cores

    async def run(self, job: Job) -> object:
        run = self._workspace.run
        for file in (*job.candidate.files(), *job.candidate.learner.starting_files()):
            if file not in self._encoder_files:
                copy = (self._workspace.encoders / file, f"encoders/{file}")
                self._encoder_files[file] = asyncio.create_task(self._copy([copy]))
            await self._encoder_files[file]
        parent = parcels.within(run, trial_paths(run, job.parent.number) if job.parent else ())
        seconds = job.deadline - time.monotonic() - _RETURN_SECONDS
        if job.number not in self._unsent:
            return UpcurveError("it was aborted")
        job = dataclasses.replace(job, cores=self._unsent.pop(job.number))
        result, files = await self.actor.run.remote(job, seconds, list(parcels.pieces(parent)))
        for path, content in zip(trial_paths(scratch_folder(run), job.number), files, strict=False):
            with atomically(path) as draft:
                draft.write_bytes(content)
        return result

    def widen(self, number: int, cores: int) -> None:
        if number in self._unsent:
            self._unsent[number] = cores
        else:
            self.actor.widen.remote(number, cores)

    def abort(self, number: int, cause: str) -> None:
        if self._unsent.pop(number, None) is None:
            self.actor.abort.remote(number, cause)

    async def _copy(self, copies: Iterable[parcels.Copy]) -> None:
        batches = parcels.parcels(copies)
        while parcel := await asyncio.to_thread(next, batches, None):
            await self.actor.store.remote(parcel)


class _Relay:
    def __init__(self, workspace: Workspace) -> None:
        loop = asyncio.get_running_loop()
        self._workspace = workspace
        self._data: asyncio.Future[str] = loop.create_future()
        self._machines: dict[str, _Machine] = {}
        self._roster: dict[str, Hardware] = {}
        self._places: dict[int, _Machine] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._supervisor = Parent(lambda message: loop.call_soon_threadsafe(self._obey, message))

    async def serve(self, address: str) -> None:
        self._supervisor.announce()
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (OSError, RuntimeError, ValueError) as error:
            self._supervisor.send(InputError(f"Cannot join the Ray cluster at {address}: {error}"))
            return
        # The supervisor's own workers train on this machine.
        known = {ray.get_runtime_context().get_node_id()}
        while True:
            for node in await asyncio.to_thread(ray.nodes):
                if node["Alive"] and node["NodeID"] not in known and "CPU" in node["Resources"]:
                    known.add(node["NodeID"])
                    self._start(self._enlist(_Machine(node, self._workspace)))
            await asyncio.sleep(_SURVEY_SECONDS)

    def _obey(self, message: object) -> None:
        match message:
            case Share(data):
                self._data.set_result(data)
            case Job() as job:
                self._places[job.number] = self._machines[job.machine]
                self._places[job.number].expect(job)
                self._start(self._run(job))
            case Widen(number, cores) if number in self._places:
                self._places[number].widen(number, cores)
            case Abort(number, cause) if number in self._places:
                # The answer does not wait for the machine, which may be what hangs.
                self._places.pop(number).abort(number, cause)
                self._supervisor.send(Done(number, UpcurveError(cause)))

    async def _enlist(self, machine: _Machine) -> None:
        try:
            self._roster[machine.name] = await machine.prepare(self._data)
        except (RayError, UpcurveError) as error:
            cause = str(error).strip().splitlines()[-1]
            self._supervisor.send(Noted(f"Cannot train on {machine.name}: {cause}"))
            return
        self._machines[machine.name] = machine
        self._supervisor.send(Roster(self._roster))
        with suppress(RayError, TimeoutError):
            while True:  # So that an idle machine's death is noticed too.
                await asyncio.wait_for(machine.actor.describe.remote(), _SILENCE_SECONDS)
                await asyncio.sleep(_SURVEY_SECONDS)
        self._drop(machine)

    async def _run(self, job: Job) -> None:
        machine = self._machines[job.machine]
        try:
            self._supervisor.send(Done(job.number, await machine.run(job)))
        except RayError:
            self._drop(machine)
        except OSError as error:
            self._supervisor.send(Done(job.number, UpcurveError(f"it cannot be saved: {error}")))
        self._places.pop(job.number, None)

    def _drop(self, machine: _Machine) -> None:
        if self._roster.pop(machine.name, None):
            self._supervisor.send(Roster(self._roster))
            ray.kill(machine.actor)

    def _start(self, work: Coroutine[None, None, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))  # The loop holds tasks only weakly.
        task.add_done_callback(self._tasks.discard)


async def main(address: str, run: str, encoders: str) -> None:
    await _Relay(Workspace(Path(run), Path(encoders))).serve(address)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
