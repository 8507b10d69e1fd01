"""JSON Lines, and JSON files that hold one table."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import msgspec

from upcurve.data import limits
from upcurve.data.arrays import from_memory
from upcurve.data.blocks import whole_lines
from upcurve.data.raw import Raw
from upcurve.errors import InputError


def read_json(blocks: Iterable[bytes], is_lines: bool) -> Iterator[Raw]:
    """The content says whether it is JSON Lines. `is_lines` decides a file of one line."""
    blocks = iter(blocks)
    start = next(blocks, b"")
    first, *others = start.strip().splitlines() or [b""]
    if not first:
        raise InputError("It is empty.")
    blocks = chain([start], blocks)
    if first.startswith(b"[") or not (is_lines or (others and first.rstrip().endswith(b"}"))):
        yield from_memory(_table_in(_parsed(b"".join(blocks), 0)))
        return
    lines_read = 0
    for block in whole_lines(blocks):
        lines = enumerate(block.splitlines(), lines_read)
        if records := [_record(line, number) for number, line in lines if line.strip()]:
            yield replace(from_memory(records), omits_blanks=True)
        lines_read += block.count(b"\n")


def _record(line: bytes, lines_before: int) -> dict[str, Any]:
    if not isinstance(record := _parsed(line, lines_before), dict):
        raise InputError(f"Line {lines_before + 1:,} is not a JSON object.")
    return record


def _parsed(text: bytes, lines_before: int) -> Any:
    try:
        try:
            return msgspec.json.decode(text)
        except msgspec.DecodeError:  # Python's slower parser takes NaN, which Python writes.
            return json.loads(text)
    except json.JSONDecodeError as error:
        line = lines_before + error.lineno
        raise InputError(f"Line {line:,} is not valid JSON: {error.msg}.") from error
    except RecursionError:
        raise limits.too_deep("Records") from None


def _table_in(document: Any) -> Any:
    """A list of records, alone or within an object; or an object of columns, as pandas writes."""
    if _is_records(document):
        return document
    if isinstance(document, dict) and (values := list(document.values())):
        if len(tables := list(filter(_is_records, values))) == 1:
            return tables[0]
        if all(isinstance(value, list) for value in values):
            return document
        if all(isinstance(value, dict) and value.keys() == values[0].keys() for value in values):
            return {name: [cells[row] for row in values[0]] for name, cells in document.items()}
        return [document]
    raise InputError("It should hold a list of objects, one for each example.")


def _is_records(value: Any) -> bool:
    return bool(value) and isinstance(value, list) and all(isinstance(v, dict) for v in value)
