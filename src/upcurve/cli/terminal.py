"""Writing to standard error."""

import os
import sys
from typing import TextIO


def say(text: str) -> None:
    try:
        print(printable(text), file=sys.stderr, flush=True)
    except OSError:  # Nobody is listening, as after `2>&1 | head`. Training goes on.
        silence(sys.stderr)


def silence(stream: TextIO) -> None:
    """Drop whatever else is written to a stream whose reader has gone."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def printable(text: str) -> str:
    """Spell out control characters, so that a name in the data cannot drive the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
