"""Tiny datasets and submissions for the arena's tests."""

import textwrap

import numpy as np
import pytest

from upcurve.arena import sandbox
from upcurve.data.autodl.metadata import MatrixSpec, Metadata
from upcurve.data.autodl.writer import write_dataset

needs_sandbox = pytest.mark.skipif(bool(sandbox.obstacle()), reason=f"{sandbox.obstacle()}")
#: The test set's shape.
SHAPE = (20, 2)

_MODEL = """
import os, signal, subprocess, sys, time
import numpy as np

class Model:
    def __init__(self, metadata):
        self.metadata, self.done_training, self.round = metadata, False, 0
{setup}

    def train(self, dataset, remaining_time_budget=None):
        self.round += 1
        if self.round > 1:
{then}

    def test(self, dataset, remaining_time_budget=None):
        first = np.array([example.ravel()[0] for example, _ in dataset])
        right = np.c_[first < 0, first > 0] * 1.0
        return right if self.round == 1 else {answer}
"""


def signs(folder, seed=0):
    """Three numbers, labelled by the sign of the first."""
    values = np.random.default_rng(seed).normal(size=(50, 1, 1, 3, 1)).astype(np.float32)
    pairs = [(x, np.array([x.flat[0] < 0, x.flat[0] > 0], np.float32)) for x in values]
    metadata = Metadata((MatrixSpec(3, 1),), 2, label_to_index_map={"minus": 0, "plus": 1})
    write_dataset(folder, metadata, pairs[:30], pairs[30:])
    return folder


def submission(folder, then="pass", answer="None", setup="pass"):
    """It predicts perfectly once. In each later round it does `then`, and returns `answer`."""
    folder.mkdir(parents=True)
    blocks = {
        name: textwrap.indent(textwrap.dedent(code).strip(), " " * depth)
        for name, code, depth in (("setup", setup, 8), ("then", then, 12))
    }
    (folder / "model.py").write_text(_MODEL.format(answer=answer, **blocks))
    return folder
