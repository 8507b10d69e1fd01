"""What one run of a submission may use."""

from msgspec import Struct

from upcurve.hardware import available_cores, available_memory, claim
from upcurve.units import parse_bytes, parse_duration, parse_size

_MOST_DISK = 4 << 30


class Limits(Struct, frozen=True):
    #: The announced budget.
    seconds: float
    #: For importing `model.py` and building the model, which are off the clock.
    setup_seconds: float
    cores: int
    #: Bytes, for all of the submission's processes together.
    memory: int
    #: Bytes of scratch files.
    disk: int
    gpu: bool = False

    @classmethod
    def of(
        cls,
        time: str | float,
        cores: int | None = None,
        memory: str | int | None = None,
        disk: str | int | None = None,
        setup_time: str | float | None = None,
        gpu: bool = False,
    ) -> "Limits":
        """From what a user writes. A run's default share of the memory is that of the cores."""
        seconds = parse_duration(time)
        hardware = claim(cores, 1 if gpu else 0, None)
        share = hardware.memory * hardware.cores // available_cores()
        default_disk = min(_MOST_DISK, share // 2)
        return cls(
            seconds,
            min(max(seconds, 60), 1200) if setup_time is None else parse_duration(setup_time),
            hardware.cores,
            share - default_disk if memory is None else parse_size(memory),
            default_disk if disk is None else parse_bytes(disk),
            gpu,
        )

    @property
    def processes(self) -> int:
        return 60 + 4 * self.cores

    @property
    def runs_at_once(self) -> int:
        """Each on its own cores. A sandbox's files are in memory, and the GPUs are not shared."""
        by_memory = available_memory() // (self.memory + self.disk)
        return 1 if self.gpu else max(1, min(available_cores() // self.cores, by_memory))


def size_text(size: int) -> str:
    unit, name = (
        (2**30, "GB") if size >= 2**30 else (2**20, "MB") if size >= 2**20 else (1024, "kB")
    )
    return f"{round(size / unit, 1):g} {name}"
