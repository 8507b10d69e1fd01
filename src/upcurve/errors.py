"""The errors that Upcurve raises on purpose."""

from collections.abc import Iterable
from itertools import islice


class UpcurveError(Exception):
    """A failure whose message is written for the user."""


class InputError(UpcurveError, ValueError):
    """The data, an option or a run folder cannot be used as given."""


class NoModelError(UpcurveError, RuntimeError):
    """The run has not published a model."""


def some(items: Iterable[object], most: int = 5) -> str:
    """Quote the first few items, for a message."""
    shown = [repr(item)[:200] for item in islice(items, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")
