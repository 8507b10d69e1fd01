"""Time our reader of AutoDL records against TensorFlow's parser, on one core.

    python benchmarks/records.py DATASET...

It needs TensorFlow, and reads each dataset's training split. Every reader checks the checksums and
gives NumPy arrays of values and labels; images stay encoded. Run nothing else meanwhile.
"""

import os
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable
from pathlib import Path

os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

import tensorflow as tf  # noqa: E402

from upcurve.data.autodl.layout import Layout  # noqa: E402
from upcurve.data.autodl.reader import Split  # noqa: E402

Reader = Callable[[], Iterable[object]]
REPEATS, BATCH_BYTES = 2, 1 << 20
#: Record by record, TensorFlow is timed on this many at most.
MOST_RECORDS = 3000
CONTEXT = {
    "label_index": tf.io.VarLenFeature(tf.int64),
    "label_score": tf.io.VarLenFeature(tf.float32),
}


def ours(split: Split) -> Reader:
    if split.metadata.matrix_spec[0].format == "DENSE":
        return split.__iter__
    return lambda: ((record.frames(), record.labels()) for record in split.records())


def tensorflows(split: Split, batch: int | None) -> Reader:
    """Record by record, as the challenge's reader does, or in batches."""
    _, rows, columns, channels = split.metadata.shape()
    if split.metadata.matrix_spec[0].format == "DENSE":
        key, feature = "0_dense_input", (rows * columns * channels, tf.float32)
    else:
        key, feature = "0_compressed", ((), tf.string)
    lists = {key: tf.io.FixedLenSequenceFeature(*feature)}
    parser = tf.io.parse_sequence_example if batch else tf.io.parse_single_sequence_example

    def parse(payloads: tf.Tensor) -> tuple[tf.Tensor, ...]:
        context, values, *_ = parser(payloads, CONTEXT, lists)
        return values[key], context["label_index"].values, context["label_score"].values

    records = tf.data.TFRecordDataset(list(map(str, split.files)))
    dataset = (records.batch(batch) if batch else records.take(MOST_RECORDS)).map(parse)
    return dataset.as_numpy_iterator


def fastest(examples: Reader) -> float:
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        deque(examples(), maxlen=0)
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    print("| Data | Records | Size | Ours | TensorFlow | TensorFlow in batches |")
    print("| --- " * 6 + "|")
    for layout in (Layout.find(Path(path)) for path in sys.argv[1:]):
        split = Split(layout.train)
        count, size = split.metadata.sample_count, sum(f.stat().st_size for f in split.files)
        batch = max(2, min(256, BATCH_BYTES * count // size))
        readers = ours(split), tensorflows(split, None), tensorflows(split, batch)
        counts = count, min(count, MOST_RECORDS), count
        rates = " | ".join(f"{n / fastest(r):,.0f}/s" for n, r in zip(counts, readers, strict=True))
        print(f"| {layout.name} | {count:,} | {size / 1e6:.0f} MB | {rates} |", flush=True)


if __name__ == "__main__":
    main()
