"""The record format: what is written is read back, and damage is named."""

import io
import os
import struct
from pathlib import Path

import numpy as np
import pytest
from google.protobuf import text_format
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from upcurve.data.autodl import records
from upcurve.data.autodl.batches import Batch
from upcurve.data.autodl.framing import frame, masked_crc
from upcurve.data.autodl.layout import Layout, read_solution
from upcurve.data.autodl.messages import DataSpecification
from upcurve.data.autodl.metadata import MatrixSpec, Metadata
from upcurve.data.autodl.reader import Split
from upcurve.data.autodl.writer import write_dataset
from upcurve.errors import InputError

seeded = settings(derandomize=True, deadline=None, max_examples=50, database=None)
PAIR = Metadata((MatrixSpec(2, 1),), output_dim=3, sequence_size=-1)
HEAD = "output_dim: 2 matrix_spec { col_count: 1 row_count: 1 }\n"


def field(number, content):
    """A length-delimited protobuf field, written without the library."""
    length, size = b"", len(content)
    while size > 127:
        length, size = length + bytes([size & 127 | 128]), size >> 7
    return bytes([number << 3 | 2]) + length + bytes([size]) + content


def floats(values, packed=True):
    parts = [struct.pack("<f", value) for value in values]
    return field(2, field(1, b"".join(parts)) if packed else b"".join(b"\x0d" + p for p in parts))


def integers(values):
    return field(3, field(1, bytes(values)))


def payload(lists, indices=(1,), scores=(1,)):
    def entries(values):
        return b"".join(field(1, field(1, k.encode()) + field(2, v)) for k, v in values.items())

    steps = {key: b"".join(field(1, step) for step in steps) for key, steps in lists.items()}
    context = {"label_score": floats(scores), "label_index": integers(indices)}
    return field(2, entries(steps)) + field(1, entries(context))


def pair(*values, **labels):
    return payload({"0_dense_input": [floats(values)]}, **labels)


def batch_of(payloads, metadata):
    return Batch([(p, (Path("file"), n, 0)) for n, p in enumerate(payloads, 1)], metadata)


def split_of(folder, content, metadata=PAIR):
    (folder / "sample").write_bytes(content)
    return Split(folder, metadata)


def test_the_framing_matches_tensorflows():
    assert masked_crc(b"123456789") == 0xC78AB0E5
    assert frame(b"abc").hex(" ") == "03 00 00 00 00 00 00 00 b0 99 49 0e 61 62 63 6e 57 f1 21"


@st.composite
def datasets(draw):
    format = draw(st.sampled_from(["DENSE", "SPARSE", "COMPRESSED"]))
    rows, columns, channels = (draw(st.integers(1, most)) for most in (3, 12, 4))
    steps, is_image = draw(st.sampled_from([-1, 1, 3])), format == "COMPRESSED"
    lengths = st.integers(int(is_image), 4) if steps < 0 else st.just(steps)
    shapes = lengths.map(lambda length: (length, rows, columns, channels))
    tensors = arrays(np.uint8 if is_image else np.float32, shapes)
    labels = arrays(np.float32, 3, elements=st.sampled_from([0, 0.25, 1]))
    examples = draw(st.lists(st.tuples(tensors, labels), min_size=1, max_size=3))
    spec = MatrixSpec(columns, rows, channels, format=format)
    return Metadata((spec,), 3, steps), examples * draw(st.sampled_from([1, 8]))


@seeded
@given(datasets())
def test_what_is_written_is_read_back(dataset):
    metadata, examples = dataset
    batch = batch_of([records.encode([x], y, 7, metadata) for x, y in examples], metadata)
    for (x, y), tensor, labels in zip(examples, batch.tensors(0), batch.labels(), strict=True):
        wanted = x / np.float32(255) if x.dtype == np.uint8 else x
        np.testing.assert_array_equal(tensor, wanted, strict=True)
        np.testing.assert_array_equal(labels, y, strict=True)


@seeded
@given(datasets(), st.integers(0), st.binary(max_size=3), st.integers(0, 3))
def test_a_mangled_payload_is_named_or_read_alike_alone_and_in_a_batch(dataset, at, junk, cut):
    metadata, [(x, y), *_] = dataset
    good = records.encode([x], y, 7, metadata)
    at %= len(good)
    batch = batch_of([good] * 4 + [good[:at] + junk + good[at + cut :]] + [good] * 4, metadata)
    try:
        alone = batch.records[4].tensor(), batch.records[4].labels()
    except InputError:
        with pytest.raises(InputError, match="Record 5 of 'file'"):
            list(batch.tensors(0)), batch.labels()
    else:
        np.testing.assert_array_equal(list(batch.tensors(0))[4], alone[0])
        np.testing.assert_array_equal(batch.labels()[4], alone[1])


def test_every_changed_or_missing_byte_is_reported_with_its_place(tmp_path):
    record = frame(pair(1, 2))
    message = f"Record 2 of '{tmp_path / 'sample'}', at byte {len(record)}, is damaged"
    for at in range(len(record)):
        flipped = record[:at] + bytes([record[at] ^ 16]) + record[at + 1 :]
        for rest in (flipped + record, record[: at or 1]):
            with pytest.raises(InputError) as caught:
                list(split_of(tmp_path, record + rest))
            assert str(caught.value).startswith(message)


def test_a_huge_length_is_refused_before_anything_is_allocated(tmp_path):
    length = struct.pack("<Q", 1 << 60)
    with pytest.raises(InputError, match="the file ends within it"):
        list(split_of(tmp_path, length + struct.pack("<I", masked_crc(length))))


def test_a_file_that_ends_between_records_is_noticed(tmp_path):
    with pytest.raises(InputError, match="has 2 records, and its metadata says 3"):
        list(split_of(tmp_path, 2 * frame(pair(1, 2)), Metadata(PAIR.matrix_spec, 3, 1, 3)))


@pytest.mark.parametrize(
    ("odd", "cause"),
    [
        (pair(1, 2, 3), "step 1 has 3 values, not 2"),
        (payload({"0_dense_input": [floats([1]), floats([2, 3, 4])]}), "step 1 has 1 values"),
        (payload({"1_dense_input": [floats([1, 2])]}), "it has no '0_dense_input'"),
        (pair(1, 2, indices=[3]), "it gives 1.0 to label 3, of 0 to 2"),
        (pair(1, 2, scores=[np.nan]), "it gives nan to label 1"),
        (pair(1, 2, indices=[0, 1]), "it has 2 labels and 1 scores"),
        (b"\xff\xff", "it is no SequenceExample"),
    ],
)
def test_a_record_that_contradicts_the_metadata_is_named(tmp_path, odd, cause):
    with pytest.raises(InputError, match=f"Record 10 of .* is damaged: {cause}"):
        list(split_of(tmp_path, 9 * frame(pair(1, 2)) + frame(odd)))


def test_unpacked_floats_and_scores_of_zero_are_honoured(tmp_path):
    steps = [floats([1, 2]), floats([3, 4], packed=False)]
    odd = payload({"0_dense_input": steps}, indices=[2, 0], scores=[0.5, 0])
    *_, (example, labels) = split_of(tmp_path, 9 * frame(pair(1, 2)) + frame(odd))
    assert example.tolist() == [[[[1], [2]]], [[[3], [4]]]]
    assert labels.tolist() == [0, 0, 0.5]


def test_sparse_entries_need_no_channel_and_must_lie_within_the_shape():
    def tensor(columns):
        lists = {"row_index": integers([0, 0]), "col_index": integers(columns)}
        lists = {f"0_sparse_{k}": [v] for k, v in (lists | {"value": floats([5, 6])}).items()}
        metadata = Metadata((MatrixSpec(4, 1, format="SPARSE"),), 3)
        return batch_of([payload(lists)], metadata).records[0].tensor()

    assert tensor([3, 1]).ravel().tolist() == [0, 6, 0, 5]
    with pytest.raises(InputError, match="outside the shape"):
        tensor([4, 1])


def test_sixteen_bit_images_are_scaled():
    file = io.BytesIO()
    Image.fromarray(np.uint16([[0, 0x3333, 0xFFFF]])).save(file, "PNG")
    metadata = Metadata((MatrixSpec(-1, -1, 1, format="COMPRESSED"),), 3)
    batch = batch_of([records.encode([[file.getvalue()]], np.zeros(3), 0, metadata)], metadata)
    assert batch.records[0].tensor().ravel() == pytest.approx([0, 0.2, 1])


def test_shards_take_turns_three_at_a_time(tmp_path):
    for shard, count in enumerate((1, 3, 2, 2)):
        content = b"".join(frame(pair(shard, number)) for number in range(count))
        (tmp_path / f"sample-{shard}").write_bytes(content)
    order = ["{:g}.{:g}".format(*example.ravel()) for example, _ in Split(tmp_path, PAIR)]
    assert order == ["0.0", "1.0", "2.0", "1.1", "2.1", "3.0", "1.2", "3.1"]


@seeded
@given(st.lists(st.text(st.sampled_from("'\"\\#:{} \n\0é語") | st.characters(codec="utf-8"))))
def test_any_vocabulary_survives_and_protobuf_reads_it_alike(words):
    vocabulary = {word: index for index, word in enumerate(words)}
    metadata = Metadata(PAIR.matrix_spec, 3, sample_count=5, channel_to_index_map=vocabulary)
    assert Metadata.parse(metadata.text()) == metadata
    assert Metadata.parse(text_format.MessageToString(metadata.message())) == metadata
    assert text_format.Parse(metadata.text(), DataSpecification()) == metadata.message()
    assert metadata.text().split("\n")[1] == "sample_count: 5"


def test_metadata_may_be_spelt_in_any_way_that_protobuf_allows():
    text = """# label_to_index_map { key: 'comment' value: 9 }
        label_to_index_map { key: 'it\\'s # {' value: 0 },
        label_to_index_map: < value: 0x1 key: "label_to_index_map { key: 'a' value: 7 }" >
        """
    labels = Metadata.parse(HEAD + text).label_to_index_map
    assert labels == {"it's # {": 0, "label_to_index_map { key: 'a' value: 7 }": 1}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEAD + "label_to_index_map {\nkey: 'a'\nvalue: 0\n}\nsample_count: many", "6:15"),
        ("", "needs a matrix_spec"),
        (HEAD.replace("2", "2000000000"), "output_dim of 1 to 100,000"),
        ("output_dim: 2 matrix_spec { col_count: -1 row_count: 1 }", "fixed row_count"),
    ],
)
def test_bad_metadata_is_named(tmp_path, text, cause):
    (tmp_path / "metadata.textproto").write_text(text)
    with pytest.raises(InputError, match=f"metadata.textproto.*{cause}"):
        Metadata.read(tmp_path)


@pytest.mark.parametrize("text", ["", "1 0\n1\n", "1 nan\n", "yes no\n"])
def test_a_bad_solution_is_named(tmp_path, text):
    (tmp_path / "a.solution").write_text(text)
    with pytest.raises(InputError, match="a.solution"):
        read_solution(tmp_path / "a.solution")


def test_test_labels_go_only_into_the_solution_and_nothing_is_overwritten(tmp_path):
    examples = [(np.ones((1, 1, 2, 1)), labels) for labels in ([0, 1, 0], [1, 0, 1])]
    layout = write_dataset(tmp_path / "v1.2", PAIR, examples, examples)
    assert (layout.name, layout.solution.read_text()) == ("v1_2", "0 1 0\n1 0 1\n")
    assert [labels.tolist() for _, labels in Split(layout.train)] == [[0, 1, 0], [1, 0, 1]]
    assert [labels.tolist() for _, labels in Split(layout.test)] == [[0, 0, 0]] * 2
    with pytest.raises(InputError, match="already exists"):
        write_dataset(tmp_path / "v1.2", PAIR, examples, examples)
    with pytest.raises(InputError, match=r"train example 3: its shape is \(2,\)"):
        write_dataset(tmp_path / "other", PAIR, [*examples, (np.ones(2), [0, 0, 1])], examples)
    assert [path.name for path in tmp_path.iterdir()] == ["v1.2"]


@pytest.mark.parametrize(
    ("name", "modality", "positives", "shape", "total", "test_rows"),
    [
        ("miniciao", "image", [8, 8, 11, 6, 9, 6, 7, 9, 8, 10], (1, 32, 32, 3), 2085.514, 18),
        ("Monkeys", "image", [3, 3, 2, 1, 3, 3, 3, 2, 3, 3], (1, 500, 800, 3), None, 4),
        ("mini1", "image", [4, 7, 4, 7, 4, 4, 5, 4, 4, 7], (1, 28, 28, 1), 107.941, 10),
        ("O1", "text", [3738, 4054], (18, 1, 1, 1), None, 1821),
        ("iris", "tabular", [50, 50, 5], (1, 1, 4, 1), 10.2, 45),
        ("minikth", "video", [0, 0, 0, 0, 1, 0], (325, 120, 160, 1), None, 1),
    ],
)
def test_the_challenges_own_files(name, modality, positives, shape, total, test_rows):
    """The figures are those that the challenge's reader gives."""
    if not (samples := os.environ.get("UPCURVE_AUTODL_SAMPLES")):
        pytest.skip("UPCURVE_AUTODL_SAMPLES does not name a folder of the challenge's samples")
    layout = Layout.find(next(Path(samples).glob(f"*/{name}")))
    train = Split(layout.train)
    examples, labels = zip(*train, strict=True)
    assert (train.metadata.modality(), sum(labels).tolist()) == (modality, positives)
    assert examples[0].shape == shape
    assert total is None or examples[0].sum() == pytest.approx(total, abs=2e-3)
    assert [record.labels().any() for record in Split(layout.test).records()] == [False] * test_rows
    assert read_solution(layout.solution).shape == (test_rows, len(positives))
