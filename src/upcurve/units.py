"""Durations and sizes as users write them."""

import math
import re

from upcurve.errors import InputError

_SECONDS = {"": 1, "ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}
_BYTES = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}
_NUMBER = r"(\d+\.?\d*|\.\d+) ?"


def parse_duration(value: str | float) -> float:
    """Seconds, from a number or from text such as `5ms`, `90s`, `10m` or `1h30m`."""
    seconds = value if isinstance(value, int | float) else 0.0
    part = f"{_NUMBER}(ms|sec|min|[smhd]|$) ?"
    if re.fullmatch(f"(?:{part})+", text := str(value).strip().lower()):
        seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(part, text))
    if not 0 < seconds < math.inf:
        raise InputError(f"{value!r} is not a length of time. Write it like 90s, 10m or 2h.")
    return float(seconds)


def parse_bytes(value: str | int) -> int:
    """From a number or from text such as `512M` or `8G`."""
    match = re.fullmatch(f"{_NUMBER}([kmgt]?)i?b?", str(value).strip().lower())
    if not match or not (size := int(float(match[1]) * _BYTES[match[2]])):
        raise InputError(f"{value!r} is not a size. Write it like 512M or 8G.")
    return size


def parse_size(value: str | int) -> int:
    """A memory limit, in bytes."""
    if (size := parse_bytes(value)) < 256 * _BYTES["m"]:
        raise InputError(
            f"{value!r} is not a usable memory limit. Write it like 8G; the least is 256M."
        )
    return size
