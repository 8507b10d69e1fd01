"""A submission's running processes, seen from outside."""

import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import msgspec

from upcurve.arena import sandbox
from upcurve.arena.limits import Limits, size_text
from upcurve.arena.processes import descendants, end_descendants, memory_of
from upcurve.arena.protocol import GO, Order
from upcurve.arena.results import Ending, Status
from upcurve.arena.stage import CODE, TEST, TRAIN, Stage

#: From here on, systemd and Debian leave user numbers unassigned.
_FIRST_USER = 60_706
#: What a file costs, besides its content.
_INODE_BYTES = 1024
_LOG_BYTES = 1 << 20


class Contestant:
    def __init__(
        self, stage: Stage, limits: Limits, cores: tuple[int, ...], sandboxed: bool, log: Path
    ) -> None:
        self._limits, self._sandboxed = limits, sandboxed
        self._scratch = sandbox.SCRATCH if sandboxed else stage.make_scratch()
        self._tmpfs: int | None = None
        self.channel, theirs = socket.socketpair()
        root = sandbox.ROOT if sandboxed else stage.shown
        # Runs that are side by side have other cores, and so do not share a process limit.
        user = _FIRST_USER + cores[0] if sandboxed and sandbox.is_root() else None
        code, train, test = (str(root / part) for part in (CODE, TRAIN, TEST))
        order = Order(theirs.fileno(), code, train, test, limits.seconds, cores, sandboxed, user)
        wrapper = sandbox.command(stage.shown, limits.disk, limits.gpu) if sandboxed else []
        python = [sys.executable, "-P", "-u", "-m", "upcurve.arena.inside"]
        with theirs:
            self.process = subprocess.Popen(
                [*wrapper, *python, msgspec.json.encode(order).decode()],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[theirs.fileno()],
                cwd=None if sandboxed else self._scratch,
                env=self._environment(),
                start_new_session=True,
            )
        self._logging = threading.Thread(target=self._keep_log, args=(log,), daemon=True)
        self._logging.start()

    def note_confined(self) -> None:
        """Take hold of the sandbox, which exists by now."""
        if not self._sandboxed:
            return
        with suppress(ValueError, FileNotFoundError, ProcessLookupError):  # It has died already.
            keeper, *others = (process.pid for process in descendants(self.process.pid))
            self._tmpfs = os.open(f"/proc/{keeper}/root{sandbox.SCRATCH}", os.O_RDONLY)
            for pid in others:  # Should the machine run out of memory, these go first.
                Path(f"/proc/{pid}/oom_score_adj").write_text("1000")

    def proceed(self) -> None:
        with suppress(ConnectionError):
            self.channel.send(GO)

    def breach(self) -> Ending | None:
        """The limit that the submission is over, if any."""
        limits, processes = self._limits, descendants(self.process.pid)
        if len(processes) - self._sandboxed > limits.processes:
            message = f"It had more than {limits.processes} processes at once."
            return Ending(Status.TOO_MANY_PROCESSES, message)
        if (disk := self._disk_used()) > limits.disk:
            return Ending(Status.OUT_OF_DISK, f"It wrote more than {size_text(limits.disk)}.")

        def memory_used(exactly: bool) -> int:
            sizes = [memory_of(process, exactly) for process in processes]
            mapped_files = disk if self._sandboxed else 0
            shared = max(0, sum(size.shared for size in sizes) - mapped_files)
            return sum(size.private for size in sizes) + shared

        if all(memory_used(exactly) > limits.memory for exactly in (False, True)):
            return Ending(Status.OUT_OF_MEMORY, f"It used more than {size_text(limits.memory)}.")
        return None

    def describe_exit(self) -> str:
        code = self.process.returncode
        number = -code if code < 0 else code - 128
        if number in signal.valid_signals():
            return f"Its process was ended by a signal: {signal.strsignal(number)}."
        return f"Its process exited with code {code}."

    def end(self) -> None:
        """Return when none of its processes is left."""
        assert self.process.stdin
        if self.process.poll() is None:
            end_descendants(self.process.pid)
            self.process.kill()
        self.process.wait()
        self.process.stdin.close()
        self.channel.close()
        if self._tmpfs is not None:
            os.close(self._tmpfs)
        self._logging.join(1)

    def _keep_log(self, path: Path) -> None:
        """All of a short log, and both ends of a long one."""
        assert self.process.stdout
        size, tail = 0, b""
        with self.process.stdout as output, path.open("wb", buffering=0) as log:
            while data := os.read(output.fileno(), 1 << 16):
                room = max(0, _LOG_BYTES - size)
                log.write(data[:room])
                tail = (tail + data[room:])[-(1 << 16) :]
                size += len(data)
            if (missing := size - _LOG_BYTES - len(tail)) > 0:
                log.write(f"\n[{size_text(missing)} left out]\n".encode())
            log.write(tail)

    def _disk_used(self) -> int:
        if self._sandboxed:
            if self._tmpfs is None:
                return 0
            disk = os.fstatvfs(self._tmpfs)
            content = (disk.f_blocks - disk.f_bfree) * disk.f_frsize
            return content + (disk.f_files - disk.f_ffree) * _INODE_BYTES
        used = 0
        for folder, _, names in os.walk(self._scratch):
            for name in names:
                with suppress(OSError):
                    used += os.lstat(os.path.join(folder, name)).st_blocks * 512 + _INODE_BYTES
        return used

    def _environment(self) -> dict[str, str]:
        limits = self._limits
        if self._sandboxed:
            values = sandbox.environment()
        else:  # The working folder changes, so a relative PYTHONPATH would not find Upcurve.
            values = dict(os.environ)
            if "PYTHONPATH" in values:
                entries = values["PYTHONPATH"].split(os.pathsep)
                values["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, entries))
        threads = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "ARENA_CORES")
        values |= dict.fromkeys(threads, str(limits.cores))
        values |= {"ARENA_MEMORY": str(limits.memory), "ARENA_DISK": str(limits.disk)}
        values |= {} if limits.gpu else {"CUDA_VISIBLE_DEVICES": ""}
        return values | {"TMPDIR": str(self._scratch)}
