"""Real TensorFlow reads what we write, and we read what it writes."""

import numpy as np
import pytest

from upcurve.data.autodl.metadata import MatrixSpec, Metadata
from upcurve.data.autodl.reader import Split
from upcurve.data.autodl.writer import write_dataset

tf = pytest.importorskip("tensorflow")

LABELS = np.float32([[0, 1, 0], [1, 0, 0.5], [0, 0, 0]])


def parsed(split, lists):
    context = {
        "id": tf.io.FixedLenFeature((), tf.int64),
        "label_index": tf.io.VarLenFeature(tf.int64),
        "label_score": tf.io.VarLenFeature(tf.float32),
    }
    for payload in tf.data.TFRecordDataset([str(file) for file in split.glob("sample*")]):
        yield tf.io.parse_single_sequence_example(payload, context, lists)


def dense(split, shape):
    lists = {"0_dense_input": tf.io.FixedLenSequenceFeature(np.prod(shape), tf.float32)}
    for context, values in parsed(split, lists):
        yield context, values["0_dense_input"].numpy().reshape(-1, *shape)


def compressed(split, shape):
    lists = {"0_compressed": tf.io.FixedLenSequenceFeature((), tf.string)}
    for context, values in parsed(split, lists):
        frames = [tf.io.decode_image(file, shape[2]) for file in values["0_compressed"]]
        yield context, np.float32(frames) / 255


def sparse(split, shape):
    keys = [f"0_sparse_{axis}_index" for axis in ("row", "col", "channel")]
    lists = {key: tf.io.VarLenFeature(tf.int64) for key in keys}
    for context, found in parsed(
        split, lists | {"0_sparse_value": tf.io.VarLenFeature(tf.float32)}
    ):
        values = found["0_sparse_value"]
        tensor = np.zeros((values.dense_shape[0], *shape), np.float32)
        places = (values.indices[:, 0], *(found[key].values for key in keys))
        tensor[tuple(place.numpy() for place in places)] = values.values
        yield context, tensor


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 200, 1), (5, 7, 3)])
@pytest.mark.parametrize("reader", [dense, compressed, sparse])
def test_tensorflow_reads_what_we_write(tmp_path, reader, shape):
    random = np.random.default_rng(0)
    tensors = [np.float32(random.integers(-99, 256, (t, *shape)).clip(0)) / 255 for t in (1, 9, 4)]
    spec = MatrixSpec(shape[1], shape[0], shape[2], format=reader.__name__.upper())
    examples = list(zip(tensors, LABELS, strict=True))
    layout = write_dataset(tmp_path / "set", Metadata((spec,), 3, -1), examples, examples)

    for split, first_id, truth in ((layout.test, 0, 0 * LABELS), (layout.train, 3, LABELS)):
        contexts, found = zip(*reader(split, shape), strict=True)
        assert [context["id"] for context in contexts] == [first_id, first_id + 1, first_id + 2]
        for row, (context, tensor) in enumerate(zip(contexts, found, strict=True)):
            np.testing.assert_array_equal(tensor, tensors[row], strict=True)
            labels = np.zeros(3)
            labels[context["label_index"].values.numpy()] = context["label_score"].values
            np.testing.assert_array_equal(labels, truth[row])


def test_we_read_tensorflows_shards_in_its_order(tmp_path):
    files, number = [str(tmp_path / f"sample-{shard}") for shard in range(6)], 0
    for file, count in zip(files, (2, 5, 0, 3, 1, 4), strict=True):
        with tf.io.TFRecordWriter(file) as writer:
            for _ in range(count):
                example, number = tf.train.SequenceExample(), number + 1
                steps = example.feature_lists.feature_list["0_dense_input"]
                steps.feature.add().float_list.value.append(number)
                writer.write(example.SerializeToString())
    shards = tf.data.Dataset.from_tensor_slices(files).interleave(tf.data.TFRecordDataset, 3)
    lists = {"0_dense_input": tf.io.FixedLenSequenceFeature((), tf.float32)}
    theirs = [tf.io.parse_single_sequence_example(p, None, lists)[1] for p in shards]

    ours = [example.item() for example, _ in Split(tmp_path, Metadata((MatrixSpec(1, 1),), 1))]
    assert ours == [values["0_dense_input"][0] for values in theirs]
    assert sorted(ours) == list(range(1, 16))
