"""The format's protobuf messages, in a pool of our own so that TensorFlow may be loaded too."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto
FORMATS = ("DENSE", "SPARSE", "COMPRESSED")

#: Fields are numbered from 1, and written as `[repeated|packed|map] TYPE NAME [DEFAULT]`.
_MESSAGES = {
    "MatrixSpec": (
        "int32 col_count",
        "int32 row_count",
        "bool is_sequence_col",
        "bool is_sequence_row",
        "bool has_locality_col",
        "bool has_locality_row",
        "bool is_sparse",
        "Format format",
        "int32 num_channels -1",
    ),
    "DataSpecification": (
        "repeated MatrixSpec matrix_spec",
        "bool is_sequence",
        "int32 output_dim",
        "map int32 label_to_index_map",
        "map int32 feature_to_index_map",
        "map int32 channel_to_index_map",
        "int32 sequence_size 1",
        "int32 sample_count",
    ),
    # The parts of `tensorflow.SequenceExample`. Its two maps keep their values serialised, so that
    # a reader pays only for what it uses.
    "BytesList": ("repeated bytes value",),
    "FloatList": ("packed float value",),
    "Int64List": ("packed int64 value",),
    "Feature": ("BytesList bytes_list", "FloatList float_list", "Int64List int64_list"),
    "FeatureList": ("repeated Feature feature",),
    "Entries": ("map bytes entries",),
    "SequenceExample": ("Entries context", "Entries feature_lists"),
    # Protobuf merges a message that occurs again where one is expected. So, parsed as these, any
    # number of examples end to end give one list of keys and one of values for each map.
    "Pairs": ("repeated bytes keys", "repeated bytes values"),
    "MergedEntries": ("Pairs pairs",),
    "MergedExamples": ("MergedEntries context", "MergedEntries feature_lists"),
}


def _declare(message: descriptor_pb2.DescriptorProto, fields: tuple[str, ...]) -> None:
    for number, text in enumerate(fields, 1):
        words = text.split()
        rule = words.pop(0) if words[0] in ("repeated", "packed", "map") else None
        kind, name, *default = words
        if rule == "map":
            entry = message.nested_type.add(name=f"{name.title().replace('_', '')}Entry")
            entry.options.map_entry = True
            _declare(entry, ("string key", f"{kind} value"))
            kind = entry.name
        label = _Field.LABEL_REPEATED if rule else _Field.LABEL_OPTIONAL
        field = message.field.add(name=name, number=number, label=label)
        if kind.islower():
            field.type = getattr(_Field, f"TYPE_{kind.upper()}")
        else:
            field.type_name = kind
        if rule == "packed":
            field.options.packed = True
        if default:
            field.default_value = default[0]


def _classes() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="autodl.proto", package="autodl")
    formats = file.enum_type.add(name="Format")
    for number, name in enumerate(FORMATS):
        formats.value.add(name=name, number=number)
    for name, fields in _MESSAGES.items():
        _declare(file.message_type.add(name=name), fields)
    return message_factory.GetMessages([file], descriptor_pool.DescriptorPool())


_CLASSES = _classes()
DataSpecification = _CLASSES["autodl.DataSpecification"]
Feature = _CLASSES["autodl.Feature"]
FeatureList = _CLASSES["autodl.FeatureList"]
MergedExamples = _CLASSES["autodl.MergedExamples"]
SequenceExample = _CLASSES["autodl.SequenceExample"]
