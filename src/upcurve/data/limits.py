"""The largest data that is accepted. docs/limits.md states each of these."""

from upcurve.errors import InputError
from upcurve.hardware import available_memory

MOST_COLUMNS = 100_000
MOST_CLASSES = 10_000
#: Rows times columns, and rows times classes.
MOST_CELLS = 2_000_000_000
MOST_ROW_BYTES = 64 << 20
#: Of records within records, and of folders within folders.
MOST_NESTING = 32
#: A compressed file may unpack to the first, or to the second times its own size.
MOST_UNPACKED_BYTES, MOST_COMPRESSION = 256 << 20, 500


def check(count: int, most: int, what: str) -> None:
    if count > most:
        raise InputError(f"The data has {count:,} {what}; the limit is {most:,}.")


def check_table(rows: int, columns: int) -> None:
    check(columns, MOST_COLUMNS, "columns")
    check(rows * columns, MOST_CELLS, "cells")


def check_memory(size: int) -> None:
    """Preparing a table takes about as much again as the table."""
    if size > MOST_UNPACKED_BYTES and size > (most := available_memory() // 2):
        raise InputError(
            f"The data takes more than {most / 1e9:.1f} GB, and the limit is half of the memory."
        )


def check_row(size: int) -> None:
    if size > MOST_ROW_BYTES:
        raise InputError(f"A row is longer than the limit of {MOST_ROW_BYTES >> 20} MB.")


def check_unpacked(size: int, packed: int) -> None:
    if size > max(MOST_UNPACKED_BYTES, MOST_COMPRESSION * packed):
        raise InputError(
            f"The file unpacks to more than {MOST_COMPRESSION} times its size, which is the limit. "
            "If that is intended, unpack it first."
        )


def too_deep(what: str) -> InputError:
    return InputError(f"{what} are nested deeper than the limit of {MOST_NESTING} levels.")
