"""The command `demo`: the main job, on data that comes with scikit-learn."""

import tempfile
import time
from argparse import Namespace
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

from upcurve.cli.apply import evaluate
from upcurve.cli.terminal import say
from upcurve.cli.train import train
from upcurve.engine.events import Settings
from upcurve.engine.sitting import new_run

_SECONDS, _TEST_ROWS = 10, 400


def demo(arguments: Namespace) -> None:
    images, digits = load_digits(return_X_y=True)
    test, rest = np.split(np.random.default_rng(0).permutation(len(digits)), [_TEST_ROWS])
    with tempfile.TemporaryDirectory(prefix="upcurve-demo-") as folder:
        data, run = Path(folder, "digits.npz"), Path(folder, "run")
        np.savez(
            data,
            x_train=images[rest],
            y_train=digits[rest],
            x_test=images[test],
            y_test=digits[test],
        )
        say(f"$ upcurve fit digits.npz --time {_SECONDS}s --out run")
        settings = Settings(str(data), _SECONDS, pretrained=False)
        train(lambda listener: new_run(run, settings, time.monotonic(), listener))
        say("$ upcurve evaluate run digits.npz")
        evaluate(Namespace(run=run, data=data, json=False))
