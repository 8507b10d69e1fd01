"""Made-up texts, sounds, clips and series of any size, each with five classes to learn."""

import wave
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
import pyarrow as pa
from pyarrow import csv

_CLASSES, _RATE = 5, 16_000


def write_texts(path: Path, count: int) -> None:
    """Twelve made-up words each, of which three lean to the class."""
    random = np.random.default_rng(0)
    letters = random.integers(ord("a"), ord("z") + 1, (20_000, 6), np.uint8)
    words, labels = letters.view("S6").ravel().astype(str), random.integers(_CLASSES, size=count)
    numbers = random.zipf(1.2, (count, 12)) % len(words)
    numbers[:, :3] = numbers[:, :3] % 50 + 30 * labels[:, None] + 100
    texts = [" ".join(row) for row in words[numbers].tolist()]
    csv.write_csv(pa.table({"text": texts, "label": np.char.mod("c%d", labels)}), path)


def write_sounds(folder: Path, count: int) -> None:
    """A second of noise, with a tone whose pitch leans to the class."""
    random, seconds = np.random.default_rng(0), np.arange(_RATE) / _RATE
    for label, path in _files(folder, count, "wav"):
        tone = np.sin(2 * np.pi * random.normal(400 + 100 * label, 40) * seconds)
        with wave.open(str(path), "wb") as file:
            file.setparams((1, 2, _RATE, 0, "NONE", ""))
            file.writeframes((2000 * (tone + random.normal(size=_RATE))).astype("<i2"))


def write_clips(folder: Path, count: int) -> None:
    """Twelve frames of a 64 px texture, which slides at a speed that leans to the class."""
    random = np.random.default_rng(0)
    for label, path in _files(folder, count, "mp4"):
        texture = random.integers(0, 256, (8, 8, 3), np.uint8).repeat(8, 0).repeat(8, 1)
        speed = random.normal(label - 2, 0.4)
        with av.open(path, "w") as container:
            stream = container.add_stream("mpeg4", 12)
            stream.codec_context.width = stream.codec_context.height = 64
            for step in range(12):
                pixels = np.roll(texture, round(step * speed), axis=1)
                container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
            container.mux(stream.encode())


def write_series(path: Path, count: int) -> None:
    """Sixty noisy steps of three channels, which swing at a rate that leans to the class."""
    random = np.random.default_rng(0)
    labels = random.integers(_CLASSES, size=count)
    rates = random.normal(0.3 + 0.1 * labels, 0.04)[:, None, None]
    swings = np.sin(rates * np.arange(60)[:, None] + random.uniform(0, 7, (count, 1, 3)))
    np.savez(path, x=(swings + random.normal(size=swings.shape)).astype(np.float32), y=labels)


def _files(folder: Path, count: int, suffix: str) -> Iterator[tuple[int, Path]]:
    for number in range(count):
        own = folder / f"c{number % _CLASSES}"
        own.mkdir(parents=True, exist_ok=True)
        yield number % _CLASSES, own / f"{number}.{suffix}"
