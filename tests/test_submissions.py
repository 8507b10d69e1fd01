"""Each ready submission learns a plain signal under the challenge's protocol."""

import runpy

import numpy as np
import pytest
import torch
from helpers import chirps, moving_squares, people, sentences, stripes

from upcurve.arena.kit.dataset import AutoDLDataset, AutoDLMetadata
from upcurve.arena.submissions import READY, write_starting_kit
from upcurve.arena.submissions.layers import self_scaling_cnn
from upcurve.data.autodl.convert import convert
from upcurve.data.autodl.layout import Layout, read_solution
from upcurve.data.autodl.metadata import MatrixSpec, Metadata
from upcurve.data.autodl.writer import write_dataset
from upcurve.errors import InputError
from upcurve.metrics import nauc


def table():
    frame = people(400)
    frame.loc[::7, "income"] = None
    return frame.drop(columns="label"), np.c_[frame.age > 50, frame.city == "Accra"]


def tinted_clips():
    clips, labels = moving_squares(40)
    return [c // (1 + (k == "up")) for c, k in zip(clips, labels, strict=True)], labels


DATA = {
    "tabular": table,
    "image": lambda: stripes(120, side=12),
    "video": tinted_clips,
    "text": lambda: sentences(200),
    "speech": lambda: chirps(24),
}


@pytest.fixture(autouse=True)
def limits(monkeypatch):
    monkeypatch.setenv("ARENA_CORES", "1")
    monkeypatch.setenv("ARENA_MEMORY", str(4 << 30))


def learn(submission, layout, enough):
    """Run the challenge's loop until the score is enough, and give the last one."""
    model = runpy.run_path(submission / "model.py")["Model"](AutoDLMetadata(str(layout.train)))
    train, test = AutoDLDataset(str(layout.train)), AutoDLDataset(str(layout.test))
    truth, score = read_solution(layout.solution), 0
    while score < enough and not model.done_training:
        model.train(train, remaining_time_budget=60)
        if (prediction := model.test(test, remaining_time_budget=60)) is not None:
            assert prediction.shape == truth.shape
            assert 0 <= prediction.min() <= prediction.max() <= 1
            score = nauc(truth, prediction)
    return model, score


@pytest.mark.parametrize("name", DATA)
def test_a_baseline_learns_its_modality(tmp_path, name):
    layout = convert(DATA[name](), tmp_path / "set").layout
    assert learn(READY[name], layout, 0.9)[1] >= 0.9


def test_a_baseline_names_the_data_that_it_takes(tmp_path):
    layout = convert(sentences(20), tmp_path / "set").layout
    with pytest.raises(ValueError, match="takes speech data, not text"):
        learn(READY["speech"], layout, 0)


def test_the_cnn_scales_itself_to_the_shorter_side():
    network = self_scaling_cnn(3, 9, 40, outputs=5)
    filters = [layer.out_channels for layer in network if isinstance(layer, torch.nn.Conv2d)]
    assert filters == [32, 64, 128]
    assert network(torch.zeros(2, 3, 9, 40)).shape == (2, 5)


def test_the_starting_kits_examples_learn_its_dataset(tmp_path):
    write_starting_kit(tmp_path / "kit")
    for example in ("sklearn_example", "pytorch_example"):
        assert (
            learn(tmp_path / "kit" / example, Layout.find(tmp_path / "kit/digits"), 0.9)[1] >= 0.9
        )
    with pytest.raises(InputError, match="already exists"):
        write_starting_kit(tmp_path / "kit")


def test_upcurves_entry_fills_the_right_columns_when_the_data_is_sorted(tmp_path):
    """Its glimpse holds two of the three classes that occur, and names sort unlike columns."""
    random = np.random.default_rng(0)

    def examples(classes):
        return [
            (random.normal(np.eye(4)[k], 0.1).reshape(1, 1, 4, 1), np.eye(4)[k]) for k in classes
        ]

    names = {"z": 0, "never": 1, "b": 2, "a": 3}
    metadata = Metadata((MatrixSpec(4, 1),), 4, label_to_index_map=names)
    train = examples(np.repeat([3, 0, 2], [500, 2000, 2000]))
    layout = write_dataset(tmp_path / "set", metadata, train, examples([0, 2, 3] * 20))
    model, score = learn(READY["upcurve"], layout, 0.99)
    model._run.stop()
    assert score >= 0.99
