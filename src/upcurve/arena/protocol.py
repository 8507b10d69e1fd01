"""What the arena and a submission's process say to each other.

The submission can write anything here, so a message is a kind, a length and plain bytes, and none
carries a time.
"""

import struct
from collections.abc import Iterator
from enum import IntEnum

from msgspec import Struct

_HEADER = struct.Struct("<BQ")
LONGEST_TEXT = 2000
#: The arena's only message, which answers CONFINED and READY.
GO = b"g"


class Order(Struct, frozen=True):
    """All that a submission's process is told."""

    channel: int
    code: str
    train: str
    test: str
    seconds: float
    cores: tuple[int, ...]
    sandboxed: bool
    #: Who to become, if the sandbox was made by root.
    user: int | None


class Kind(IntEnum):
    #: Sent before any of the submission's code has run.
    CONFINED = 1
    READY = 2
    #: The values, as doubles in row order.
    PREDICTION = 3
    DONE = 4
    CRASHED = 5
    WRONG_SHAPE = 6
    NO_MEMORY = 7
    NO_DISK = 8


class GarbledError(Exception):
    """The submission wrote to the channel itself."""


def encode(kind: Kind, payload: bytes = b"") -> bytes:
    return _HEADER.pack(kind, len(payload)) + payload


class Decoder:
    def __init__(self, prediction_bytes: int) -> None:
        self._prediction_bytes = prediction_bytes
        self._buffer = bytearray()

    def feed(self, data: bytes) -> Iterator[tuple[Kind, bytes]]:
        """The messages that these bytes complete."""
        self._buffer += data
        while len(self._buffer) >= _HEADER.size:
            kind, length = _HEADER.unpack_from(self._buffer)
            fits = (
                length == self._prediction_bytes
                if kind == Kind.PREDICTION
                else length <= LONGEST_TEXT
            )
            if not fits or kind not in list(Kind):
                raise GarbledError
            end = _HEADER.size + length
            if len(self._buffer) < end:
                return
            payload = bytes(self._buffer[_HEADER.size : end])
            del self._buffer[:end]
            yield Kind(kind), payload
