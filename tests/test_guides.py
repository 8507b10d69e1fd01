"""Runs each guide's examples as they are written, but stops every fit at its first model."""

import re
import shlex
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import (
    chirps,
    csv_rows,
    launch,
    moving_squares,
    people,
    ramps,
    run,
    sentences,
    until,
    write_clip,
    write_images,
    write_sound,
)

from upcurve.api.run import Run

GUIDES = Path(__file__).parents[1] / "docs" / "guides"


def tables():
    people(300).rename(columns={"label": "churned"}).to_excel("customers.xlsx", index=False)
    (new := people(100, seed=1)).to_csv("new-customers.csv", index=False)
    return new.label.tolist()


def text():
    texts, labels = sentences(120)
    frame = pd.DataFrame({"text": texts, "label": labels})
    frame[20:].to_json("tickets.jsonl", orient="records", lines=True)
    Path("inbox").mkdir()
    for number in range(20):
        Path(f"inbox/{number:02}.txt").write_text(texts[number])
    return labels[:20].tolist()


def images():
    write_images(Path("photos/train"), 80)
    write_images(Path("photos/test"), 20, seed=1)


def audio():
    sounds, labels = chirps(24)
    clips = [write_sound(Path(f"clips/{n:02}.wav"), sound) for n, sound in enumerate(sounds)]
    table = {"clip": clips, "speaker": np.arange(24) // 4, "label": labels}
    pd.DataFrame(table).to_csv("recordings.csv", index=False)
    return labels.tolist()


def video():
    for number, (clip, label) in enumerate(zip(*moving_squares(20), strict=True)):
        write_clip(Path(f"gestures/{label}/{number}.mp4"), clip)
    return ["up"] * 10


def series():
    examples, labels = ramps(40)
    parts = [
        pd.DataFrame(steps).assign(machine=f"m{number}", time=range(len(steps)), label=label)
        for number, (steps, label) in enumerate(zip(examples, labels, strict=True))
    ]
    pd.concat(parts).to_csv("readings.csv", index=False)
    return labels.tolist()


def examples(guide, language):
    blocks = re.findall(rf"(?s)```{language}\n(.*?)```", (GUIDES / f"{guide}.md").read_text())
    assert len(blocks) == 1
    return blocks[0]


@pytest.mark.parametrize("guide", sorted(path.stem for path in GUIDES.glob("*.md")))
def test_a_guides_examples_work(guide, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    expected = globals()[guide]()

    (_, *fit), (_, *apply) = map(shlex.split, examples(guide, "sh").splitlines())
    with launch(*fit) as process:
        until(lambda: Path(fit[-1], "manifest.json").exists() or process.poll() is not None)
        process.send_signal(signal.SIGINT)
        errors = process.communicate()[1]
    assert process.returncode == 0, errors
    output = run(*apply).stdout or Path(apply[-1]).read_text()
    if expected is None:
        assert float(re.search(r"accuracy +(\S+)", output)[1]) > 0.7
    else:
        assert np.mean([row["prediction"] for row in csv_rows(output)] == np.array(expected)) > 0.7

    wait = Run.wait

    def wait_for_a_model(self, seconds=None):
        if seconds is None:
            self.model()
            self.stop()
        return wait(self, seconds)

    monkeypatch.setattr(Run, "wait", wait_for_a_model)
    exec(examples(guide, "python"), names := {})
    assert len(names["predictions"]) == 3
