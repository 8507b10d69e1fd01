"""TFRecord files: payloads, each framed by its length and two checksums."""

import os
import struct
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import google_crc32c

from upcurve.errors import InputError

_HEADER, _LENGTH, _CHECKSUM = struct.Struct("<QI"), struct.Struct("<Q"), struct.Struct("<I")
#: A payload and the fields of its `Place`, as plain tuples, which are quicker to make.
Found = tuple[bytes, tuple[Path, int, int]]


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
    return b"".join((_header(len(payload)), payload, _CHECKSUM.pack(masked_crc(payload))))


def read_payloads(path: Path) -> Iterator[Found]:
    header_size, checksum_size = _HEADER.size, _CHECKSUM.size
    with path.open("rb", buffering=1 << 16) as file:
        size, number, offset = os.fstat(file.fileno()).st_size, 0, 0
        while header := file.read(header_size):
            number += 1
            if (length := _length_in(header)) is None and len(header) == header_size:
                raise Place(path, number, offset).damaged("its length fails its checksum")
            if length is None or (end := offset + header_size + length + checksum_size) > size:
                raise Place(path, number, offset).damaged("the file ends within it")
            payload = file.read(length)
            if file.read(checksum_size) != _CHECKSUM.pack(masked_crc(payload)):
                raise Place(path, number, offset).damaged("its content fails its checksum")
            yield payload, (path, number, offset)
            offset = end


def _header(length: int) -> bytes:
    return _HEADER.pack(length, masked_crc(_LENGTH.pack(length)))


@lru_cache(maxsize=1024)
def _length_in(header: bytes) -> int | None:
    length = int.from_bytes(header[: _LENGTH.size], "little")
    return length if header == _header(length) else None
