"""The bubblewrap sandbox. It starts empty, and is shown only what is listed here."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import upcurve
from upcurve.errors import InputError
from upcurve.pretrained.store import store_folder

#: Where a submission finds things. No name says anything about the host or the dataset.
ROOT, SCRATCH = Path("/arena"), Path("/tmp")
_LIBRARY, _CACHE = Path("/opt/upcurve/lib"), Path("/opt/upcurve/cache")
#: Of an installation prefix, only these: a project's data may lie beside them.
_PREFIX_PARTS = ("bin", "sbin", "lib", "lib64", "libexec", "include", "share", "pyvenv.cfg")
_SYSTEM = (
    *("/bin", "/sbin", "/lib", "/lib64"),
    *("/etc/ld.so.cache", "/etc/alternatives", "/etc/fonts"),
    *("/sys/devices/system/cpu", "/sys/devices/system/node"),
)
_DEVICES = ("null", "zero", "full", "random", "urandom")
#: A full disk is noticed by its passing the limit, so there has to be room to pass it.
_DISK_SLACK = 1 << 20


def command(stage: Path | None, disk: int, gpu: bool = False) -> list[str]:
    """The words to put before a command, to run it with `stage` as /arena."""
    words = [shutil.which("bwrap") or "bwrap", "--die-with-parent", "--new-session", "--as-pid-1"]
    words += [f"--unshare-{name}" for name in ("pid", "net", "ipc", "uts", "cgroup-try")]
    words += ["--hostname", "arena", "--cap-drop", "ALL"]
    if is_root():
        # In a user namespace the submission would still be the host's root, who owns its files
        # and has no limit on processes. It becomes another user instead: see `confine`.
        words += ["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]
    else:
        words += ["--unshare-user"]
    words += ["--perms", "1777", "--size", str(disk + _DISK_SLACK), "--tmpfs", str(SCRATCH)]
    words += ["--proc", "/proc", "--remount-ro", "/proc"]
    words += ["--dir", "/dev", "--symlink", str(SCRATCH), "/dev/shm"]
    words += ["--symlink", "/proc/self/fd", "/dev/fd"]
    words += ["--symlink", "fd/1", "/dev/stdout", "--symlink", "fd/2", "/dev/stderr"]
    devices = [Path("/dev", name) for name in _DEVICES]
    for device in devices + (sorted(Path("/dev").glob("nvidia*")) if gpu else []):
        words += ["--dev-bind", str(device), str(device)]
    mounts = _shared_mounts() | ({ROOT: stage} if stage else {})
    for inside, outside in sorted(mounts.items()):
        # Left to itself, bubblewrap makes parents that only their owner may enter.
        for parent in reversed(inside.parents):
            words += ["--dir", str(parent)]
        words += ["--ro-bind", str(outside), str(inside)]
    return [*words, "--remount-ro", "/", "--chdir", str(SCRATCH)]


def environment() -> dict[str, str]:
    """Nothing of the host's is passed on, but for the choice of BLAS kernels."""
    return {name: value for name, value in os.environ.items() if name.startswith("OPENBLAS_")} | {
        "PATH": f"{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin",
        "PYTHONPATH": os.pathsep.join(map(str, [_LIBRARY, *_package_folders()])),
        "PYTHONNOUSERSITE": "1",
        "HOME": str(SCRATCH),
        "USER": "arena",
        "LANG": "C.UTF-8",
        "UPCURVE_CACHE": str(_CACHE),
        "HF_HUB_OFFLINE": "1",
    }


def is_root() -> bool:
    return os.geteuid() == 0


@cache
def obstacle() -> str | None:
    """Why no sandbox can be made on this machine, if none can."""
    if not shutil.which("bwrap"):
        return "bubblewrap is not installed (on Debian: apt install bubblewrap)"
    trial = [sys.executable, "-S", "-c", "import ctypes; ctypes.CDLL('libseccomp.so.2')"]
    result = subprocess.run(
        [*command(None, 0), *trial], env=environment(), capture_output=True, text=True
    )
    if result.returncode:
        reason = "".join(result.stderr.strip().splitlines()[-1:])
        return f"bubblewrap cannot make one here ({reason})"
    return None


def check_out_of_sight(secrets: Iterable[Path]) -> None:
    shown = [path.resolve() for path in _shared_mounts().values()]
    for secret in secrets:
        if folder := next(filter(secret.resolve().is_relative_to, shown), None):
            raise InputError(
                f"{str(secret)!r} is inside {str(folder)!r}, which every submission can read. "
                "Move it somewhere else."
            )


def _shared_mounts() -> dict[Path, Path]:
    """Each path inside with its source: the system, Python and its packages, and the encoders."""
    prefixes = ("/usr", "/usr/local", sys.base_prefix, sys.prefix)
    paths = {Path(prefix, part) for prefix in prefixes for part in _PREFIX_PARTS}
    paths |= {*map(Path, _SYSTEM), *_package_folders()}
    mounts = {path: path for path in paths if paths.isdisjoint(path.parents)}
    # An editable install is a whole project, so only the package itself is shown.
    mounts[_LIBRARY / "upcurve"] = Path(upcurve.__file__).parent
    mounts[_CACHE / store_folder().name] = store_folder().absolute()
    return {inside: outside for inside, outside in mounts.items() if outside.exists()}


def _package_folders() -> list[Path]:
    """Where packages are installed outside the prefixes, as by `pip install --user`."""
    usual = [Path(prefix, "lib") for prefix in (sys.prefix, sys.base_prefix)]
    folders = [Path(entry).absolute() for entry in sys.path if entry]
    return [
        folder
        for folder in folders
        if not any(map(folder.is_relative_to, usual)) and any(folder.glob("*.dist-info"))
    ]
