"""Converting to the AutoDL format, and learning from it."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import (
    chirps,
    csv_rows,
    first_model,
    moving_squares,
    people,
    prepared,
    ramps,
    run,
    sentences,
    stripes,
    write_clip,
    write_images,
    write_sound,
)
from PIL import Image
from scipy import sparse

import upcurve
from upcurve.data import audio, media, vectors, video
from upcurve.data.autodl.convert import convert
from upcurve.data.autodl.layout import read_solution
from upcurve.data.autodl.metadata import MatrixSpec, Metadata
from upcurve.data.autodl.reader import Split
from upcurve.data.autodl.writer import write_dataset
from upcurve.data.media import references
from upcurve.data.schema import Reading
from upcurve.data.sources import open_data
from upcurve.errors import InputError


def kinds(folder):
    return [field.kind for field in prepared(folder).dataset.schema.fields]


def rows_of(folder):
    """Both splits, as `fit` and `evaluate` see them."""
    return [row for s in ("train", "test") for row in open_data(folder, s).table.to_pylist()]


def examples_of(folder, name):
    columns = (open_data(folder, split).column(name) for split in ("train", "test"))
    return [example for column in columns for example in media.references(column)]


def contents(arrays):
    return sorted(array.tobytes() for array in arrays)


@pytest.mark.parametrize(
    ("shape", "wanted"),
    [
        ((1, 1, 3, 1), ["number"] * 3),
        ((1, 2, 1, 1), ["number"] * 2),
        ((1, 6, 5, 3), ["image"]),
        ((1, 6, 5, 7), ["video"]),
        ((4, 6, 5, 1), ["video"]),
        ((5000, 1, 1, 1), ["audio"]),
        ((30, 1, 1, 1), ["series"]),
        ((30, 1, 30, 1), ["series"]),
        ((5000, 1, 1, 6), ["series"]),
    ],
)
def test_the_kind_follows_from_the_shape(tmp_path, shape, wanted):
    random = np.random.default_rng(0)
    examples = [(random.random(shape), np.eye(2)[row % 2]) for row in range(8)]
    metadata = Metadata((MatrixSpec(shape[2], shape[1], shape[3]),), 2, shape[0])
    write_dataset(tmp_path / "set", metadata, examples, examples)
    assert kinds(tmp_path / "set") == wanted


def test_a_table_keeps_its_rows_labels_and_missing_values(tmp_path):
    train = pd.DataFrame({"n": [1.5, None, 3, 4], "c": ["x", "y", "y", ""], "label": list("abab")})
    test = pd.DataFrame({"c": ["new", "y", "y", "y"], "label": ["b", "other", None, "a"]})
    test["n"] = [7, 8, 9, "ten"]
    train.to_csv(tmp_path / "train.csv", index=False)
    test.to_csv(tmp_path / "test.csv", index=False)
    converted = convert(tmp_path / "train.csv", tmp_path / "set", tmp_path / "test.csv")
    rows = {"{n} {c} {label}".format(**row) for row in rows_of(tmp_path / "set")}
    assert rows == {"1.5 1.0 a", "nan 0.0 b", "3.0 0.0 a", "4.0 nan b", "7.0 2.0 b", "nan 0.0 a"}
    assert "Left out 2 test rows" in converted.notes[-2]
    assert "count as missing: 'ten'" in converted.notes[-1]


@pytest.mark.parametrize(
    "texts",
    [
        sentences(20)[0] + ["", "it's a \\ {"],
        [f"今天天气很好 我们去公园散步吧{'好' * n}" * 2 for n in range(22)],
    ],
)
def test_texts_come_back_as_they_were(tmp_path, texts):
    convert((texts, np.arange(22) % 2), tmp_path / "set")
    assert kinds(tmp_path / "set") == ["text"]
    assert sorted(row["text"] for row in rows_of(tmp_path / "set")) == sorted(texts)


def test_image_files_are_kept_or_made_plain_and_damaged_ones_named(tmp_path):
    folder = write_images(tmp_path / "images", 10)
    plain = sorted(file.read_bytes() for file in folder.glob("*/*"))
    Image.new("RGBA", (5, 3), (0, 0, 0, 0)).save(folder / "down" / "clear.webp", lossless=True)
    (folder / "down" / "broken.png").write_bytes(plain[0][:99])
    converted = convert(folder, tmp_path / "set")
    assert Split(converted.layout.train).metadata.shape() == (1, -1, -1, 3)
    [made] = set(examples_of(tmp_path / "set", "image")) - set(plain)
    assert np.asarray(Image.open(media.as_file(made))).tolist() == [[[255] * 3] * 5] * 3
    assert len(rows_of(tmp_path / "set")) == 11
    assert "broken.png" in converted.notes[-1]


def test_an_npz_keeps_its_own_split_and_its_test_rows_are_shuffled(tmp_path):
    pixels, labels = stripes(60, side=10)[0], np.arange(30) // 15
    arrays = {"x_train": pixels[:30], "x_test": pixels[30:], "y_train": labels, "y_test": labels}
    np.savez(tmp_path / "a.npz", **arrays)
    layout = convert(tmp_path / "a.npz", tmp_path / "set").layout
    found = examples_of(tmp_path / "set", "image")
    assert contents(found[:30]) == contents(pixels[:30])
    truth = dict(zip(map(bytes, pixels[30:]), labels, strict=True))
    solution = read_solution(layout.solution).argmax(axis=1).tolist()
    assert solution == [truth[image.tobytes()] for image in found[30:]] != sorted(solution)


def test_sound_becomes_whole_samples_at_one_rate(tmp_path):
    sounds, labels = chirps(8, rate=8000)
    files = [write_sound(tmp_path / f"{n}.wav", sound, 8000) for n, sound in enumerate(sounds)]
    layout = convert((files, labels), tmp_path / "set").layout
    assert Split(layout.train).metadata.modality() == "speech"
    assert kinds(tmp_path / "set") == ["audio"]
    originals = np.array([audio.decode(file) for file in files])
    for example in examples_of(tmp_path / "set", "audio"):
        assert np.abs(originals - audio.decode(example)).max(axis=1).min() < 1e-4


def test_a_video_becomes_its_upright_frames(tmp_path):
    clips, labels = moving_squares(8)
    files = [write_clip(tmp_path / f"{n}.mp4", c[:8], rotation=90) for n, c in enumerate(clips)]
    layout = convert((files, labels), tmp_path / "set").layout
    assert {example.shape for example, _ in Split(layout.train)} == {(8, 32, 32, 3)}
    originals = np.array([video.decode(file, 8, 32) for file in files], float)
    for example in examples_of(tmp_path / "set", "video"):
        assert np.abs(originals - video.decode(example, 8, 32)).mean(axis=(1, 2, 3, 4)).min() < 10


def test_series_keep_their_lengths_and_channels(tmp_path):
    series, labels = ramps(10)
    convert((series, labels), tmp_path / "set")
    assert kinds(tmp_path / "set") == ["series"]
    shapes = [example.shape for example in examples_of(tmp_path / "set", "series")]
    assert sorted(shapes) == sorted(example.shape for example in series)


@pytest.mark.parametrize("test_lengths", [[60, 60], [40, 60]])
def test_the_test_series_may_be_of_other_lengths(tmp_path, test_lengths):
    random = np.random.default_rng(0)
    test = [random.normal(size=(length, 3)) for length in test_lengths]
    convert((random.normal(size=(10, 50, 3)), [0, 1] * 5), tmp_path / "set", (test, [0, 1]))
    found = references(open_data(tmp_path / "set", "test").table[0])
    assert sorted(map(len, found)) == test_lengths


def test_a_sparse_matrix_stays_sparse(tmp_path):
    matrix = sparse.csr_array((np.arange(1.0, 11), (np.arange(10), 10**8 * np.arange(10))))
    convert((matrix, np.arange(10) % 2), tmp_path / "set")
    found = [vectors.to_matrix(open_data(tmp_path / "set", s).table[0]) for s in ("train", "test")]
    entries = sparse.vstack(found)
    assert dict(zip(entries.indices, entries.data, strict=True)) == {
        10**8 * row: row + 1 for row in range(10)
    }


def test_mixed_columns_become_bundles(tmp_path):
    texts, labels = sentences(12)
    columns = {
        "sound": [write_sound(tmp_path / f"{n}.wav", s) for n, s in enumerate(chirps(12)[0])],
        "note": texts,
        "size": np.linspace(0, 1, 12),
        "photo": sorted(write_images(tmp_path / "images", 12).glob("*/*")),
    }
    convert((columns, labels), tmp_path / "set")
    assert kinds(tmp_path / "set") == ["number", "audio", "text", "image"]
    assert sorted(row["text"] for row in rows_of(tmp_path / "set")) == sorted(texts)


def test_rows_with_several_labels_or_none_are_kept(tmp_path):
    sets = [{"a"}, {"a", "b"}, set(), {"b"}] * 3
    x = np.linspace(0, 1, 12)[:, None]
    convert((x, sets), tmp_path / "set", (x[:1], sets[:1]))
    dataset = prepared(tmp_path / "set").dataset
    assert (dataset.schema.target.task, dataset.y.sum(axis=0).tolist()) == ("multilabel", [6, 6])
    assert len(dataset.y) == 12


def test_a_group_is_held_out_whole(tmp_path):
    table = people(60).assign(clinic=np.arange(60) // 6, age=np.arange(60) // 6)
    table.to_csv(tmp_path / "people.csv", index=False)
    convert(tmp_path / "people.csv", tmp_path / "set", reading=Reading(group="clinic"))
    train, test = (set(open_data(tmp_path / "set", s).table["age"]) for s in ("train", "test"))
    assert (len(train), len(test), train & test) == (8, 2, set())


def test_a_number_cannot_be_the_target(tmp_path):
    with pytest.raises(InputError, match="holds classes and labels"):
        convert((np.eye(8), np.linspace(0, 1, 8)), tmp_path / "set")


def test_fit_predict_and_evaluate_take_a_dataset(tmp_path):
    folder = tmp_path / "set"
    layout = convert(sentences(200), folder).layout
    truth = np.array(["animal", "food"])[read_solution(layout.solution).argmax(axis=1)].tolist()
    first_model(folder, out=tmp_path / "run")
    predictions = csv_rows(run("predict", tmp_path / "run", folder).stdout)
    assert [row["prediction"] for row in predictions] == truth
    scores = json.loads(run("evaluate", tmp_path / "run", folder, "--json").stdout)
    assert (scores["accuracy"], scores["rows"]) == (1, 40)

    model = upcurve.load(tmp_path / "run")
    assert model.evaluate(layout.test)["rows"] == 40
    assert model.evaluate(layout.train)["rows"] == 160
    layout.solution.write_text("1 0\n")
    with pytest.raises(InputError, match="has 1 rows of 2 labels, where the test split has 40"):
        model.evaluate(folder)
    layout.solution.unlink()
    assert model.predict(layout.data).tolist() == truth
    with pytest.raises(InputError, match="no label"):
        model.evaluate(folder)
