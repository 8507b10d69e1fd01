"""The supervisor's side. Ray itself runs in a relay process, so that it cannot block the clock, or
end the user's program when its head node dies.
"""

import socket
from collections.abc import Callable, Mapping
from queue import SimpleQueue

from msgspec.structs import replace

from upcurve import extras
from upcurve.engine.cluster.messages import Abort, Done, Roster, Share, Widen
from upcurve.engine.events import Noted, Read
from upcurve.engine.executor import LocalExecutor, Lost, Outcome
from upcurve.engine.folder import log_path
from upcurve.engine.process import Child
from upcurve.engine.tasks import Job, Task, Workspace
from upcurve.errors import InputError
from upcurve.hardware import HERE, Hardware

_POLL_SECONDS = 0.01


def check_cluster(address: str) -> None:
    """Ray would go on trying a dead address for minutes."""
    extras.require("ray")
    if address == "auto":
        return
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) > 65_535:
        raise InputError(f"--ray takes the head node's HOST:PORT, or auto; not {address!r}.")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=2).close()
    except OSError as error:
        raise InputError(f"No Ray cluster answers at {address}: {error}.") from error


class ClusterExecutor:
    """This machine trains as it would alone, and each other one joins once it has the data."""

    def __init__(
        self, workspace: Workspace, hardware: Hardware, address: str, warn: Callable[[str], None]
    ) -> None:
        self._warn = warn
        self._local, self._hardware = LocalExecutor(workspace, hardware), hardware
        self._others: dict[str, Hardware] = {}
        self._jobs: dict[int, Job] = {}
        self._messages: SimpleQueue[object] = SimpleQueue()
        self._relay = Child(
            "upcurve.engine.cluster.relay", address, str(workspace.run), str(workspace.encoders)
        )
        self._relay.listen(log_path(workspace.run), self._messages.put, self._mourn)

    def machines(self) -> Mapping[str, Hardware]:
        # Blending keeps a core busy when many machines send trials.
        cores = self._hardware.cores - (self._hardware.cores > 2 and bool(self._others))
        return {HERE: replace(self._hardware, cores=cores), **self._others}

    def submit(self, task: Task) -> None:
        if isinstance(task, Job) and task.machine != HERE:
            self._jobs[task.number] = task
            self._relay.send(task)
        else:
            self._local.submit(task)

    def widen(self, task: Task, cores: int) -> None:
        if isinstance(task, Job) and task.machine != HERE:
            self._relay.send(Widen(task.number, cores))
        else:
            self._local.widen(task, cores)

    def abort(self, task: Task, cause: str) -> None:
        if isinstance(task, Job) and task.machine != HERE:
            self._relay.send(Abort(task.number, cause))
        else:
            self._local.abort(task, cause)

    def wait(self, seconds: float) -> Outcome | None:
        while not self._messages.empty():
            match self._messages.get():
                case Done(number, result) if number in self._jobs:
                    return Outcome(self._jobs.pop(number), result)
                case Roster(machines):
                    self._others = machines
                case Noted(text=text):
                    self._warn(text)
                case InputError() as error:
                    raise error
        for number, job in self._jobs.items():
            if job.machine not in self._others:
                return Outcome(self._jobs.pop(number), Lost(f"{job.machine} is gone"))
        outcome = self._local.wait(min(seconds, _POLL_SECONDS))
        if outcome and isinstance(outcome.result, Read):
            self._relay.send(Share(outcome.result.fingerprint))
        return outcome

    def close(self) -> None:
        self._relay.kill()  # Ray then ends its actors, and their workers end with them.
        self._local.close()
        self._relay.wait()

    def _mourn(self, how: str) -> None:
        self._messages.put(Noted(f"Lost the Ray cluster ({how}). Going on on this machine."))
        self._messages.put(Roster({}))
