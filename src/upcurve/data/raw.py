"""Data as it was given, before any column has a kind."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from itertools import compress
from pathlib import Path

import numpy as np
import pyarrow as pa

from upcurve.data.schema import Kind, Task
from upcurve.errors import InputError, some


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
    #: What the file as a whole suggests, for a column that does not show its decimal mark.
    decimal_comma: bool = False
    #: Each row's file, when the data is a folder.
    files: list[str] | None = None
    #: What the user should know about the reading.
    notes: tuple[str, ...] = ()

    def column(self, name: str, role: str = "column") -> pa.Array:
        if self.table.schema.get_field_index(name) < 0:
            names = self.table.column_names
            folded = {other.casefold(): other for other in names}
            nearest = [folded[n] for n in get_close_matches(name.casefold(), folded, 3, 0.5)]
            hint = f"The nearest: {some(nearest)}" if nearest else f"There are: {some(names)}"
            raise InputError(f"The data has no {role} {name!r}. {hint}.")
        column = self.table[name]
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if is_text(column):
            column = column.cast(pa.large_string())
        return column.combine_chunks()

    def filtered(self, keep: np.ndarray) -> "Raw":
        files = self.files and list(compress(self.files, keep))
        return replace(self, table=self.table.filter(keep), files=files)

    def save(self, path: Path) -> None:
        path.parent.mkdir(exist_ok=True)
        header = {"named": self.named, "labels": self.labels, "base": str(self.base.absolute())}
        write_table(self.table.replace_schema_metadata({"upcurve": json.dumps(header)}), path)

    @classmethod
    def load(cls, path: Path) -> "Raw":
        table = map_table(path)
        header = json.loads(table.schema.metadata[b"upcurve"])
        return cls(table, header["named"], tuple(header["labels"]), base=Path(header["base"]))


def is_text(column: pa.Array) -> bool:
    return column.type in (pa.string(), pa.large_string(), pa.string_view())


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
    for given in map(str, names):
        name, repeat = given, 0
        while name in taken:
            repeat += 1
            name = f"{given}.{repeat}"
        taken[name] = None
    return list(taken)


def write_table(table: pa.Table, path: Path) -> None:
    with pa.ipc.new_file(str(path), table.schema) as file:
        file.write_table(table)


def map_table(path: Path) -> pa.Table:
    return pa.ipc.open_file(pa.memory_map(str(path))).read_all()


def row_name(table: pa.Table, row: int, number: int) -> str:
    """A typed table's row as a user would know it: by its files, or else by its `number`."""
    values = (column[row].as_py() for column in table.columns if is_text(column))
    return " or ".join(v for v in values if v and os.path.isabs(v)) or f"row {number + 1}"
