"""AutoKeras has no time limit, so a callback ends its training and its search."""

import os
import time

os.environ["KERAS_BACKEND"] = "torch"

import autokeras
import keras
import numpy as np
import pandas as pd
from PIL import Image
from protocol import read_heat

MOST_SIDE, HELD_OUT = 64, 300


class Deadline(keras.callbacks.Callback):
    def on_train_batch_end(self, batch: int, logs: object = None) -> None:
        if time.monotonic() > end:
            self.model.stop_training = True
            classifier.tuner.oracle.max_trials = len(classifier.tuner.oracle.trials)


def examples(table: pd.DataFrame) -> np.ndarray:
    if heat.kind == "text":
        is_spaced = heat.train["text"].str.count(" ").median() > 2
        return (table["text"] if is_spaced else table["text"].map(" ".join)).to_numpy(str)
    side = min(MOST_SIDE, *Image.open(heat.train["file"][0]).size)
    return np.stack([Image.open(f).convert("RGB").resize((side, side)) for f in table["file"]])


heat = read_heat()
end = time.monotonic() + heat.seconds
classes, y = np.unique(heat.train["label"].to_numpy(str), return_inverse=True)
x, y = examples(heat.train), np.eye(len(classes))[y]
if heat.kind == "text":
    classifier = autokeras.TextClassifier(seed=0)
else:  # Its next trials are a ResNet-50 and an EfficientNet-B7, far beyond a CPU.
    classifier = autokeras.ImageClassifier(max_trials=1, seed=0)
classifier.fit(
    x[HELD_OUT:],
    y[HELD_OUT:],
    validation_data=(x[:HELD_OUT], y[:HELD_OUT]),
    callbacks=[Deadline(), keras.callbacks.EarlyStopping(patience=10)],
    verbose=2,
)
heat.answer(list(classes), classifier.predict(examples(heat.test)))
