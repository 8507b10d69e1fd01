import numpy as np
import pandas as pd
import pytest
from helpers import chirps, sentences, stripes, write_sound
from PIL import Image

import upcurve


@pytest.mark.parametrize("pretrained", [False, True])
def test_columns_together_beat_what_any_could_do_alone(tmp_path, pretrained, encoders):
    random, rows = np.random.default_rng(0), 400
    (texts, topics), (images, bars), (sounds, ways) = sentences(rows), stripes(rows), chirps(rows)
    pictured, heard, number = (
        random.permutation(rows),
        random.permutation(rows),
        random.normal(size=rows),
    )
    for row in range(rows):
        Image.fromarray(images[pictured[row]]).save(tmp_path / f"{row}.png")
        write_sound(tmp_path / f"{row}.wav", sounds[heard[row]])
    # Each column holds a quarter of the variance, so none alone can pass an R² of 0.25.
    y = number / 2 + (topics == "food") + (bars[pictured] == "down") + (ways[heard] == "up")
    files = {name: [f"{row}.{name}" for row in range(rows)] for name in ("png", "wav")}
    frame = pd.DataFrame({"number": number, "text": texts, **files, "label": y})
    frame.loc[[5, 399], "png"] = None  # A blank cell is a missing value, and no damaged file.
    frame[:320].to_csv(tmp_path / "train.csv", index=False)
    frame[320:].to_csv(tmp_path / "test.csv", index=False)

    regressor = upcurve.Regressor(time=6, pretrained=pretrained).fit(tmp_path / "train.csv")
    scores = regressor.evaluate(tmp_path / "test.csv")
    assert scores["r2"] > 0.8 and scores["skipped"] == 0
