"""A fresh interpreter that is spoken to in pickles, and exits when its pipe closes."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

_ENVIRONMENT = {
    # A worker starts on one thread, and takes more only as its task is granted them.
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
    "TOKENIZERS_PARALLELISM": "false",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    # Without these, glibc hands large tensors back to the kernel and faults them in at every step.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}


class Child:
    """The parent's end. Its first message to the child is the path of a log.

    The child's first message says only that it has loaded.
    """

    def __init__(self, module: str, *arguments: str) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | _ENVIRONMENT,
            start_new_session=True,  # Ctrl-C is for the supervisor to act on.
        )
        self._is_ready = False

    def wait_until_ready(self) -> bool:
        """False if it died first."""
        assert self._process.stdout
        with suppress(EOFError):
            self._is_ready = self._is_ready or pickle.load(self._process.stdout)
        return self._is_ready

    def listen(
        self, log: Path, on_message: Callable[[object], None], on_death: Callable[[str], None]
    ) -> None:
        def relay() -> None:
            assert self._process.stdin and self._process.stdout
            with self._process.stdout, suppress(EOFError, pickle.UnpicklingError):
                while self.wait_until_ready():
                    on_message(pickle.load(self._process.stdout))
            code = self._process.wait()
            with suppress(BrokenPipeError):
                self._process.stdin.close()
            on_death(str(signal.strsignal(-code)) if code < 0 else f"exit code {code}")

        self.send(log)
        threading.Thread(target=relay, daemon=True).start()

    def send(self, message: object) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError, ValueError):  # It has died, and `listen` reports that.
            self._process.stdin.write(pickle.dumps(message))
            self._process.stdin.flush()

    def kill(self) -> None:
        self._process.kill()

    def wait(self) -> None:
        self._process.wait()

    def memory(self) -> int:
        """Resident bytes, less the files that it maps, which the kernel can take back."""
        try:
            usage = psutil.Process(self._process.pid).memory_info()
        except psutil.NoSuchProcess:
            return 0
        return usage.rss - getattr(usage, "shared", 0)
