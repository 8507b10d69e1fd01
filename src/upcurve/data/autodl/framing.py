"""TFRecord files: payloads, each framed by its length and two checksums."""

import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import google_crc32c

from upcurve.errors import InputError

_HEADER, _LENGTH, _CHECKSUM = struct.Struct("<QI"), struct.Struct("<Q"), struct.Struct("<I")


class Place(NamedTuple):
    path: Path
    #: Counted from 1 in each file.
    number: int
    offset: int

    def damaged(self, cause: object) -> InputError:
        return InputError(
            f"Record {self.number:,} of {str(self.path)!r}, at byte {self.offset:,}, is damaged: "
            f"{cause}."
        )


def masked_crc(data: bytes) -> int:
    crc = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def frame(payload: bytes) -> bytes:
    header = _HEADER.pack(len(payload), masked_crc(_LENGTH.pack(len(payload))))
    return b"".join((header, payload, _CHECKSUM.pack(masked_crc(payload))))


def read_payloads(path: Path) -> Iterator[tuple[bytes, Place]]:
    with path.open("rb", buffering=1 << 16) as file:
        size, number, offset = os.fstat(file.fileno()).st_size, 0, 0
        while header := file.read(_HEADER.size):
            number += 1
            place = Place(path, number, offset)
            if len(header) < _HEADER.size:
                raise place.damaged("the file ends within it")
            length, checksum = _HEADER.unpack(header)
            if checksum != masked_crc(header[: _LENGTH.size]):
                raise place.damaged("its length fails its checksum")
            offset += _HEADER.size + length + _CHECKSUM.size
            if offset > size:
                raise place.damaged("the file ends within it")
            payload = file.read(length)
            if file.read(_CHECKSUM.size) != _CHECKSUM.pack(masked_crc(payload)):
                raise place.damaged("its content fails its checksum")
            yield payload, place
