"""`metadata.textproto`: the shape of a split's examples."""

import re
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from google.protobuf import text_encoding, text_format
from msgspec import Struct, structs

from upcurve.data.autodl.layout import METADATA
from upcurve.data.autodl.messages import FORMATS, DataSpecification
from upcurve.errors import InputError

Format = Literal["DENSE", "SPARSE", "COMPRESSED"]
Modality = Literal["tabular", "image", "video", "speech", "text"]
#: Steps, rows, columns and channels.
TensorShape = tuple[int, int, int, int]
VARIES = -1
MOST_LABELS = 100_000

_MAPS = ("label_to_index_map", "feature_to_index_map", "channel_to_index_map")
_STRING = r"""'[^'\\\n]*(?:\\.[^'\\\n]*)*'|"[^"\\\n]*(?:\\.[^"\\\n]*)*\""""
# A map entry as the converters write it. Comments and strings are matched only to be stepped over.
_ENTRY = re.compile(
    rf"\b({'|'.join(_MAPS)})\s*\{{\s*key:\s*({_STRING})\s*value:\s*(0|[1-9][0-9]{{0,8}})\s*\}}"
    rf"(?:\s*[,;])?|#.*|{_STRING}"
)


class MatrixSpec(Struct, frozen=True):
    """One of an example's tensors, which the challenge calls a bundle."""

    col_count: int = 0
    row_count: int = 0
    num_channels: int = -1
    is_sequence_col: bool = False
    is_sequence_row: bool = False
    has_locality_col: bool = False
    has_locality_row: bool = False
    format: Format = "DENSE"


class Metadata(Struct, frozen=True, dict=True):
    """The fields of `autodl.DataSpecification`."""

    matrix_spec: tuple[MatrixSpec, ...]
    output_dim: int
    sequence_size: int = 1
    sample_count: int = 0
    is_sequence: bool = False
    label_to_index_map: dict[str, int] = {}
    feature_to_index_map: dict[str, int] = {}
    #: For text, the vocabulary.
    channel_to_index_map: dict[str, int] = {}

    def __post_init__(self) -> None:
        if not self.matrix_spec or not 1 <= self.output_dim <= MOST_LABELS:
            raise InputError(f"it needs a matrix_spec, and an output_dim of 1 to {MOST_LABELS:,}")
        for spec in self.matrix_spec:
            if spec.format != "COMPRESSED" and min(spec.row_count, spec.col_count) < 1:
                raise InputError(f"{spec.format} data needs a fixed row_count and col_count")
            if spec.format == "COMPRESSED" and spec.num_channels > 4:
                raise InputError("COMPRESSED data has at most 4 channels")

    def shape(self, bundle: int = 0) -> TensorShape:
        """(T, H, W, C), with -1 for a size that varies."""
        spec = self.matrix_spec[bundle]
        sizes = (self.sequence_size, spec.row_count, spec.col_count)
        steps, rows, columns = (size if size > 0 else VARIES for size in sizes)
        usual_channels = 3 if spec.format == "COMPRESSED" else 1
        return steps, rows, columns, spec.num_channels if spec.num_channels > 0 else usual_channels

    @cached_property
    def shapes(self) -> tuple[TensorShape, ...]:
        return tuple(map(self.shape, range(len(self.matrix_spec))))

    def modality(self, bundle: int = 0) -> Modality:
        """What the organisers' rule makes of the shape."""
        steps, rows, columns, _ = self.shape(bundle)
        if steps == 1:
            return "tabular" if 1 in (rows, columns) else "image"
        if (rows, columns) != (1, 1):
            return "video"
        return "text" if self.channel_to_index_map else "speech"

    def separator(self) -> str:
        """What stands between a text's tokens: nothing if they are characters, as in Chinese."""
        keys = islice(self.channel_to_index_map, 100)
        return "" if all(len(key) == 1 for key in keys) else " "

    def message(self) -> Any:
        """As the protobuf message, which some of the challenge's entries read."""
        specs = [structs.asdict(spec) for spec in self.matrix_spec]
        return DataSpecification(**structs.asdict(self) | {"matrix_spec": specs})

    @classmethod
    def read(cls, split: Path) -> "Metadata":
        path = split / METADATA
        try:
            return cls.parse(path.read_text("utf-8-sig"))
        except (OSError, ValueError, text_format.ParseError) as error:
            raise InputError(f"Cannot read {str(path)!r}: {error}") from error

    @classmethod
    def parse(cls, text: str) -> "Metadata":
        # Protobuf's text parser takes a minute for a million words, so plain entries skip it.
        maps: dict[str, dict[str, int]] = {name: {} for name in _MAPS}

        def take(match: re.Match[str]) -> str:
            name, key, value = match.groups()
            if name is None:
                return match[0]
            key = key[1:-1]
            if "\\" in key:
                key = text_encoding.CUnescape(key).decode()
            maps[name][key] = int(value)
            return "\n" * match[0].count("\n")  # Errors keep their line numbers.

        message = text_format.Parse(_ENTRY.sub(take, text).rstrip(), DataSpecification())
        fields = {name: getattr(message, name) for name in cls.__struct_fields__}
        fields["matrix_spec"] = tuple(map(_matrix_spec, message.matrix_spec))
        fields.update({name: maps[name] | dict(fields[name]) for name in _MAPS})
        return cls(**fields)

    def text(self) -> str:
        # The challenge's winner looks for `sample_count` in the first three lines.
        lines = _lines(self, ("is_sequence", "sample_count", "sequence_size", "output_dim"))
        for spec in self.matrix_spec:
            fields = _lines(spec, spec.__struct_fields__)
            lines += ["matrix_spec {", *(f"  {line}" for line in fields), "}"]
        for name in _MAPS:
            lines += (
                f'{name} {{\n  key: "{text_encoding.CEscape(key, True)}"\n  value: {index}\n}}'
                for key, index in getattr(self, name).items()
            )
        return "\n".join(lines) + "\n"


def _matrix_spec(message: Any) -> MatrixSpec:
    fields = {name: getattr(message, name) for name in MatrixSpec.__struct_fields__}
    fields["format"] = FORMATS[message.format]
    return MatrixSpec(**fields)


def _lines(struct: Struct, names: tuple[str, ...]) -> list[str]:
    values = ((name, getattr(struct, name)) for name in names)
    return [f"{name}: {str(v).lower() if isinstance(v, bool) else v}" for name, v in values]
