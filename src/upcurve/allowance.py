"""How much computing a job may still do."""

import time


class Cores:
    """The cores granted to a job, which may grow while it runs, and a meter of their use."""

    def __init__(self, count: int) -> None:
        # One tuple, so that another thread's `widen` is seen whole or not at all.
        self._state = (count, time.monotonic(), 0.0)

    @property
    def count(self) -> int:
        return self._state[0]

    def used(self) -> float:
        count, since, before = self._state
        return before + count * (time.monotonic() - since)

    def widen(self, count: int) -> None:
        self._state = (count, time.monotonic(), self.used())


class Allowance:
    """Ends when `work` core-seconds are used or at the monotonic time `deadline`, if sooner."""

    def __init__(self, cores: Cores, work: float, deadline: float) -> None:
        self.cores = cores
        self._work = work
        self._deadline = deadline
        self._used_before = cores.used()

    @property
    def threads(self) -> int:
        return self.cores.count

    def spent(self) -> float:
        return self.cores.used() - self._used_before

    def left(self) -> float:
        """Core-seconds left."""
        return min(self._work - self.spent(), self.work_to_deadline())

    def work_to_deadline(self) -> float:
        return (self._deadline - time.monotonic()) * self.threads

    def part(self, share: float) -> "Allowance":
        """An allowance for `share` of what is left, starting now."""
        deadline = time.monotonic() + share * (self._deadline - time.monotonic())
        return Allowance(self.cores, share * (self._work - self.spent()), deadline)
