"""Measuring and ending a tree of processes."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil


class Memory(NamedTuple):
    """Resident bytes, without mapped files, which the kernel can take back."""

    private: int
    #: Shared mappings, including those of files in a tmpfs.
    shared: int


def descendants(pid: int) -> list[psutil.Process]:
    """Parents come before their children."""
    try:
        return psutil.Process(pid).children(recursive=True)
    except psutil.NoSuchProcess:
        return []


def end_descendants(pid: int) -> None:
    while living := list(filter(_is_alive, descendants(pid))):
        for process in living:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        time.sleep(0.005)


def memory_of(process: psutil.Process, exactly: bool) -> Memory:
    """Exactly, a page that forked processes share counts once. That is slow to find out."""
    with suppress(psutil.Error, OSError):
        if not psutil.LINUX:
            return Memory(process.memory_info().rss, 0)
        # Any thread will do, but the first may have exited and left the others running.
        for thread in os.listdir(f"/proc/{process.pid}/task"):
            folder = Path(f"/proc/{process.pid}/task/{thread}")
            found = exactly and _read_sizes(folder / "smaps_rollup", "Pss_Anon", "Pss_Shmem")
            if found := found or _read_sizes(folder / "status", "RssAnon", "RssShmem"):
                return found
    return Memory(0, 0)


def _read_sizes(path: Path, private: str, shared: str) -> Memory | None:
    try:
        sizes = dict(re.findall(rb"^(\w+):\s+(\d+) kB$", path.read_bytes(), re.MULTILINE))
        return Memory(*(1024 * int(sizes[name.encode()]) for name in (private, shared)))
    except (OSError, KeyError):
        return None


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    except psutil.NoSuchProcess:
        return False
