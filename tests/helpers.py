"""Small datasets with a known signal, and ways to drive the product as a user does."""

import csv
import io
import json
import subprocess
import sys
import time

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
