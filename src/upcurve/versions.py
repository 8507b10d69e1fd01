"""Refusing what a newer Upcurve has stored."""

from pathlib import Path
from typing import TypeVar

import msgspec

from upcurve.errors import InputError

T = TypeVar("T")


class _Versioned(msgspec.Struct):
    format: int


def check_version(found: int, known: int, path: Path) -> None:
    if found > known:
        raise InputError(
            f"{str(path)!r} has format {found}, and this Upcurve reads up to {known}. "
            "Upgrade Upcurve."
        )


def check_format(content: bytes, known: int, path: Path) -> None:
    """`content` is a JSON object with the key `format`."""
    check_version(msgspec.json.decode(content, type=_Versioned).format, known, path)


def decode_versioned(content: bytes, type: type[T], known: int, path: Path) -> T:
    try:
        check_format(content, known, path)
        return msgspec.json.decode(content, type=type)
    except msgspec.DecodeError as error:
        raise InputError(f"Cannot read {str(path)!r}: {error}.") from error
