"""The clock and the limits of one run. All timestamps are taken here, outside the sandbox."""

import selectors
import threading
import time
from contextlib import suppress

import numpy as np

from upcurve.arena.contestant import Contestant
from upcurve.arena.limits import Limits
from upcurve.arena.protocol import Decoder, GarbledError, Kind
from upcurve.arena.recorder import Recorder
from upcurve.arena.results import Ending, Status
from upcurve.arena.stage import Stage

_CHECK_SECONDS = 0.1
_FAILURES = {
    Kind.CRASHED: Status.CRASHED,
    Kind.WRONG_SHAPE: Status.WRONG_SHAPE,
    Kind.NO_MEMORY: Status.OUT_OF_MEMORY,
    Kind.NO_DISK: Status.OUT_OF_DISK,
}


class Referee:
    def __init__(
        self,
        contestant: Contestant,
        stage: Stage,
        recorder: Recorder,
        shape: tuple[int, int],
        limits: Limits,
    ) -> None:
        self._contestant, self._stage, self._recorder = contestant, stage, recorder
        self._shape, self._limits = shape, limits
        self._decoder = Decoder(8 * shape[0] * shape[1])
        self._began = time.monotonic()
        self._started: float | None = None
        #: Until then, a failure is the arena's and not the submission's.
        self.is_confined = False

    @property
    def has_started(self) -> bool:
        return self._started is not None

    @property
    def clock(self) -> float:
        return 0.0 if self._started is None else time.monotonic() - self._started

    @property
    def setup_duration(self) -> float:
        return (self._started or time.monotonic()) - self._began

    def watch(self, stop: threading.Event, stop_after: float | None) -> Ending:
        contestant, next_check = self._contestant, 0.0
        with selectors.DefaultSelector() as selector:
            selector.register(contestant.channel, selectors.EVENT_READ)
            while True:
                has_exited = contestant.process.poll() is not None
                data = b""
                if selector.select(0 if has_exited else _CHECK_SECONDS / 4):
                    with suppress(ConnectionError):
                        data = contestant.channel.recv(1 << 20)
                    if not data:
                        selector.unregister(contestant.channel)
                if ending := self._out_of_time(stop, stop_after):
                    return ending
                if ending := self._receive(data):
                    # An error, or a hasty exit, is often the effect of a limit.
                    return contestant.breach() or ending
                if has_exited and not data:
                    return contestant.breach() or Ending(Status.CRASHED, contestant.describe_exit())
                if time.monotonic() >= next_check:
                    if ending := contestant.breach():
                        return ending
                    next_check = time.monotonic() + _CHECK_SECONDS

    def _out_of_time(self, stop: threading.Event, stop_after: float | None) -> Ending | None:
        limits = self._limits
        if self.clock >= limits.seconds:
            return Ending(Status.TIME_UP, f"It reached the time limit of {limits.seconds:g} s.")
        if stop.is_set() or (stop_after is not None and self.clock >= stop_after):
            return Ending(Status.STOPPED, f"It was stopped after {self.clock:.1f} s.")
        if not self.has_started and self.setup_duration >= limits.setup_seconds:
            message = f"Its model was not built within {limits.setup_seconds:g} s."
            return Ending(Status.SETUP_TIMEOUT, message)
        return None

    def _receive(self, data: bytes) -> Ending | None:
        try:
            for kind, payload in self._decoder.feed(data):
                if ending := self._handle(kind, payload):
                    return ending
        except GarbledError:
            return Ending(Status.CRASHED, "It wrote to the arena's own channel.")
        return None

    def _handle(self, kind: Kind, payload: bytes) -> Ending | None:
        if kind == Kind.CONFINED and not self.is_confined:
            self.is_confined = True
            self._contestant.note_confined()
            self._contestant.proceed()
        elif kind == Kind.READY and not self.has_started:
            self._recorder.start(time.time())
            self._started = time.monotonic()
            self._stage.reveal_records()
            self._contestant.proceed()
        elif kind == Kind.PREDICTION and self.has_started:
            values = np.frombuffer(payload).reshape(self._shape)
            if not np.isfinite(values).all():
                return Ending(Status.NOT_FINITE, "`test` returned NaN or an infinite value.")
            self._recorder.add(min(self.clock, self._limits.seconds), values)
        elif kind == Kind.DONE:
            return Ending(Status.FINISHED, f"It was done after {self.clock:.1f} s.")
        elif kind in _FAILURES:
            return Ending(_FAILURES[kind], payload.decode(errors="replace"))
        else:
            raise GarbledError
        return None
