"""Small datasets with a known signal, and ways to drive the product as a user does."""

import csv
import io
import json
import subprocess
import sys
import time

import av
import numpy as np
import pandas as pd
from PIL import Image

import upcurve
from upcurve.data.prepare import prepare
from upcurve.data.schema import Reading
from upcurve.data.sources import open_data

COMMAND = [sys.executable, "-m", "upcurve"]


def run(*arguments, code=0, **options):
    command = [*COMMAND, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=180, **options)
    assert result.returncode == code, result.stderr
    assert "Traceback" not in result.stderr
    return result


def fit(data, out, *options, seconds=3):
    run("fit", data, "--out", out, "--time", seconds, *options)
    return out


def launch(*arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, **pipes, **options)


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


def events(folder, kind):
    lines = (folder / "journal.jsonl").read_text().split("\n")[:-1]
    return [event for event in map(json.loads, lines) if event["event"] == kind]


def csv_rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def first_model(X, y=None, estimator=upcurve.Classifier, **options):
    started = estimator(time=60, pretrained=False, **options).start(X, y)
    try:
        return started.model()
    finally:
        started.stop()


def prepared(data, y=None, **reading):
    return prepare(open_data(data, "train", y), Reading(**reading))


def people(rows, seed=0):
    random = np.random.default_rng(seed)
    age = random.integers(18, 80, rows)
    city = random.choice(["Accra", "Köln", "São Paulo"], rows)
    joined = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 900, rows), "D")
    lean = (age - 50) / 6 + 3 * (city == "Köln") - 1 + random.logistic(size=rows)
    income = random.normal(3000, 900, rows).round(2)
    columns = {"age": age, "income": income, "city": city, "joined": joined.strftime("%Y-%m-%d")}
    return pd.DataFrame(columns | {"label": np.where(lean > 0, "yes", "no")})


def sentences(rows, seed=0):
    random = np.random.default_rng(seed)
    topics = {
        "animal": ["dog", "cat", "horse", "rabbit", "sheep", "goat", "mouse", "tiger"],
        "food": ["bread", "soup", "rice", "cheese", "pasta", "cake", "salad", "pizza"],
    }
    filler = ["we", "saw", "the", "a", "today", "really", "that", "nice", "one", "here"]
    labels = random.choice(list(topics), rows)
    texts = [" ".join([*random.choice(filler, 5), random.choice(topics[k])]) for k in labels]
    return texts, labels


def stripes(rows, side=24, seed=0):
    """Noisy pictures with one bright bar, across or down."""
    random = np.random.default_rng(seed)
    labels = np.array(["across", "down"])[np.arange(rows) % 2]
    images = random.integers(0, 90, (rows, side, side, 3), dtype=np.uint8)
    for image, label in zip(images, labels, strict=True):
        at = side // 2 + random.integers(-4, 2)
        (image if label == "across" else image.swapaxes(0, 1))[at : at + 3] += 160
    return images, labels


def write_images(folder, rows, seed=0):
    for number, (image, label) in enumerate(zip(*stripes(rows, seed=seed), strict=True)):
        (folder / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / label / f"{number:03}.png")
    return folder


def _ways(rows):
    return np.array(["down", "up"])[np.arange(rows) % 2]


def _directed(examples, labels):
    """Each class is the other's reverse."""
    return [
        e if label == "up" else e[::-1].copy() for e, label in zip(examples, labels, strict=True)
    ], labels


def ramps(rows, seed=0):
    """Series of unequal lengths and unlike units."""
    random = np.random.default_rng(seed)
    series = [random.normal(size=(steps, 3)) for steps in random.integers(15, 40, rows)]
    series = [(s + np.linspace(0, [4, 0, 0], len(s))) * [1e-3, 1, 1e4] for s in series]
    return _directed(series, _ways(rows))


def chirps(rows, seed=0, rate=16_000):
    random, times = np.random.default_rng(seed), np.arange(int(0.4 * rate)) / rate
    sweeps = [times * (random.uniform(300, 500) + 1500 * times) for _ in range(rows)]
    sounds = [0.3 * np.sin(2 * np.pi * sweep) * np.hanning(len(times)) for sweep in sweeps]
    return _directed([sound.astype(np.float32) for sound in sounds], _ways(rows))


def moving_squares(rows, seed=0, side=32):
    random, clips = np.random.default_rng(seed), []
    for _ in range(rows):
        background = random.integers(20, 90, (side // 4, side // 4, 3), dtype=np.uint8)
        frames = random.integers(8, 14)
        clip = np.tile(background.repeat(4, 0).repeat(4, 1), (frames, 1, 1, 1))
        left = random.integers(4, side - 12)
        for frame, top in zip(clip, np.linspace(side - 10, 2, frames).astype(int), strict=True):
            frame[top : top + 8, left : left + 8] = 230
        clips.append(clip)
    return _directed(clips, _ways(rows))


def write_sound(path, samples, rate=16_000, codec="pcm_s16le"):
    """`samples` is one channel, or (2, n) for stereo."""
    samples = np.atleast_2d(samples).astype(np.float32)
    layout = "mono" if len(samples) == 1 else "stereo"
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(samples, "fltp", layout)
        frame.rate, frame.pts = rate, 0
        container.mux(stream.encode(frame) + stream.encode())
    return str(path)


def write_clip(path, frames, codec="libx264", rate=10, rotation=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate)
        stream.codec_context.height, stream.codec_context.width = frames.shape[1:3]
        stream.codec_context.gop_size = 20
        if rotation:
            stream.set_display_rotation(rotation)
        for frame in frames:
            container.mux(
                stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), "rgb24"))
            )
        container.mux(stream.encode())
    return str(path)
