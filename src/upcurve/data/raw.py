"""Data as it was given, before any column has a kind."""

import json
import os
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from itertools import compress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upcurve.data.schema import Kind, Task
from upcurve.errors import InputError, some

#: This many rows show how a file spells its numbers and dates.
OPENING_ROWS = 1000
#: With more rows than this, work on a column is worth handing to a thread.
THREADED_ROWS = 20_000
_TEXT = {pa.string().id, pa.large_string().id, pa.string_view().id}
_WIDER = {
    pa.string().id: pa.large_string(),
    pa.string_view().id: pa.large_string(),
    pa.binary().id: pa.large_binary(),
    pa.binary_view().id: pa.large_binary(),
}


@dataclass(frozen=True)
class Raw:
    table: pa.Table
    #: False when we made up the columns' names, so that a model may match them by position.
    named: bool = True
    #: The columns that hold the target, where the format itself says so.
    labels: tuple[str, ...] = ()
    #: Likewise the kinds of columns, and the task. The user's choice overrides these.
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    task: Task | None = None
    #: Media paths are relative to this folder.
    base: Path = Path()
    #: Each row's file, when the data is a folder.
    files: list[str] | None = None
    #: What the user should know about the reading.
    notes: tuple[str, ...] = ()

    #: Every cell is text because the format has no types, so a label `1` is a number.
    is_untyped: bool = False
    #: A person may have laid it out, with rows that are no examples.
    is_sheet: bool = False
    #: The format lets a row leave out its blank columns.
    omits_blanks: bool = False
    #: What the file as a whole suggests, for a column that does not show its decimal mark.
    decimal_comma: bool = False

    #: Where this is a part of larger data: the first rows of that, and how many come before.
    opening: pa.Table | None = None
    rows_before: int = 0

    def find(self, name: str) -> str | None:
        """The column of this name, or else the only one that differs just in case or spaces."""
        if name in self._places:
            return name
        return self._folded.get(_fold(name))

    def name(self, name: str, role: str = "column") -> str:
        if (found := self.find(name)) is None:
            names = {_fold(other): other for other in self._places}
            nearest = [names[n] for n in get_close_matches(_fold(name), names, 3, 0.5)]
            hint = (
                f"The nearest: {some(nearest)}" if nearest else f"There are: {some(self._places)}"
            )
            raise InputError(f"The data has no {role} {name!r}. {hint}.")
        return found

    def column(self, name: str, role: str = "column") -> pa.Array:
        return plain(self.table.column(self._places[self.name(name, role)]))

    def lacking(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if self.find(name) is None]

    def with_blanks(self, names: Iterable[str]) -> "Raw":
        table = self.table
        for name in names:
            table = table.append_column(name, pa.nulls(len(table)))
        return replace(self, table=table)

    def filtered(self, keep: np.ndarray) -> "Raw":
        files = self.files and list(compress(self.files, keep))
        return replace(self, table=self.table.filter(keep), files=files)

    def first_rows(self) -> pa.Table:
        return self.table[:OPENING_ROWS] if self.opening is None else self.opening

    def part(self, start: int, stop: int) -> "Raw":
        return replace(
            self,
            table=self.table[start:stop],
            files=self.files and self.files[start:stop],
            opening=self.first_rows(),
            rows_before=self.rows_before + start,
        )

    def save(self, path: Path) -> None:
        path.parent.mkdir(exist_ok=True)
        header = {"named": self.named, "labels": self.labels, "base": str(self.base.absolute())}
        write_table(self.table.replace_schema_metadata({"upcurve": json.dumps(header)}), path)

    @classmethod
    def load(cls, path: Path) -> "Raw":
        table = map_table(path)
        header = json.loads(table.schema.metadata[b"upcurve"])
        return cls(table, header["named"], tuple(header["labels"]), base=Path(header["base"]))

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.table.column_names)}

    @cached_property
    def _folded(self) -> dict[str, str | None]:
        names: dict[str, str | None] = {}
        for name in self._places:
            names[_fold(name)] = None if _fold(name) in names else name
        return names


def joined(parts: Sequence[Raw]) -> Raw:
    """Consecutive parts as one. A column whose types cannot be reconciled becomes text."""
    if len(parts) == 1:
        return parts[0]
    tables = [part.table for part in parts]
    if any(table.schema != tables[0].schema for table in tables):
        tables = _reconciled(tables)
    files = parts[0].files and [file for part in parts for file in part.files or ()]
    table = pa.concat_tables(tables, promote_options="permissive")
    return replace(parts[0], table=table, files=files)


def _reconciled(tables: list[pa.Table]) -> list[pa.Table]:
    types: dict[str, set[pa.DataType]] = {}
    for table in tables:
        for column in table.schema:
            types.setdefault(column.name, set()).add(column.type)
    mixed = set()
    for name, found in types.items():
        try:
            pa.unify_schemas([pa.schema({name: t}) for t in found], promote_options="permissive")
        except pa.ArrowTypeError:
            mixed.add(name)
    text = pa.large_string()
    schemas = ([c.with_type(text) if c.name in mixed else c for c in t.schema] for t in tables)
    return [table.cast(pa.schema(schema)) for table, schema in zip(tables, schemas, strict=True)]


def plain(column: pa.ChunkedArray) -> pa.Array:
    """In one piece, with no dictionary, and with text and bytes each of one type."""
    if pa.types.is_dictionary(kind := column.type):
        kind = _WIDER.get(kind.value_type.id, kind.value_type)
        column = column.cast(pa.dictionary(pa.int64(), kind)).cast(kind)
    elif kind.id in _WIDER:
        column = column.cast(_WIDER[kind.id])
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def decoded(column: pa.Array) -> pa.Array:
    """Bytes as text where they are too short to be files, as ARFF and HDF5 readers give words."""
    if column.type != pa.large_binary() or (pc.max(pc.binary_length(column)).as_py() or 0) > 64:
        return column
    return pa.array(
        [c and c.decode(errors="replace") for c in column.to_pylist()], pa.large_string()
    )


def is_text(column: pa.Array) -> bool:
    return column.type.id in _TEXT


def is_tensor(column: pa.Array) -> bool:
    return isinstance(column.type, pa.FixedShapeTensorType)


def to_tensor(array: np.ndarray) -> pa.Array:
    """One column that holds an array of the same shape in each row."""
    shape = array.shape[1:]
    flat = pa.FixedSizeListArray.from_arrays(pa.array(array.ravel()), int(np.prod(shape)))
    return pa.ExtensionArray.from_storage(pa.fixed_shape_tensor(flat.type.value_type, shape), flat)


def distinct_names(names: Iterable[object]) -> list[str]:
    """Column names as text, with `.1`, `.2` and so on after repeats."""
    taken: dict[str, None] = {}
    repeats: dict[str, int] = {}
    for given in map(str, names):
        name = given
        while name in taken:
            repeats[given] = repeats.get(given, 0) + 1
            name = f"{given}.{repeats[given]}"
        taken[name] = None
    return list(taken)


def write_table(table: pa.Table, path: Path) -> None:
    with pa.ipc.new_file(str(path), table.schema) as file:
        file.write_table(table)


def map_table(path: Path) -> pa.Table:
    return pa.ipc.open_file(pa.memory_map(str(path))).read_all()


def row_name(table: pa.Table, row: int, number: int) -> str:
    """A typed table's row as a user would know it: by its files, or else by its `number`."""
    from upcurve.data.images import with_excess

    values = (column[row].as_py() for column in table.columns if is_text(column))
    files = [with_excess(value) for value in values if value and os.path.isabs(value)]
    return " or ".join(files) or f"row {number + 1}"


def _fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
