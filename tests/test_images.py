import numpy as np
import pytest
from helpers import csv_rows, events, first_model, fit, prepared, run, stripes, write_images
from PIL import Image

import upcurve
from upcurve.data.images import decode, decode_all
from upcurve.data.sources import open_data
from upcurve.views.specs import Pixels

GREY = Image.fromarray(np.add.outer(4 * np.arange(32), 3 * np.arange(32)).astype(np.uint8))
ROTATED = Image.Exif()
ROTATED[0x0112] = 6
COPIES = {
    "palette.png": (GREY.convert("P"), {}),
    "alpha.png": (GREY.convert("RGBA"), {}),
    "cmyk.JPG": (GREY.convert("CMYK"), {"quality": 98}),
    "deep.png": (Image.fromarray(np.asarray(GREY).astype(np.uint16) * 257), {}),
    "rotated.jpg": (GREY.rotate(90), {"exif": ROTATED, "quality": 98}),
    "plain.webp": (GREY, {"lossless": True}),
    "plain.tiff": (GREY, {}),
}


@pytest.mark.parametrize("name", COPIES)
def test_every_mode_decodes_like_its_plain_copy(tmp_path, name):
    image, options = COPIES[name]
    image.save(tmp_path / name, **options)
    difference = decode(str(tmp_path / name), 32).astype(int) - np.asarray(GREY.convert("RGB"))
    assert np.abs(difference).max() <= 3


@pytest.mark.parametrize("shape", [(28, 28), (20, 33, 3), (14, 9, 1), (14, 14, 3)])
def test_an_array_decodes_at_once_as_it_does_one_by_one(shape):
    pictures = np.random.default_rng(0).integers(0, 256, (5, *shape), np.uint8)
    assert np.array_equal(decode_all(pictures, 14, 3), [decode(p, 14, 3) for p in pictures])


def test_every_mode_in_one_folder(tmp_path):
    copies = COPIES | {"dot.png": (GREY.resize((1, 1)), {})}
    for number, (name, (image, options)) in enumerate(copies.items()):
        (tmp_path / str(number % 2)).mkdir(exist_ok=True)
        image.save(tmp_path / str(number % 2) / name, **options)
    pixels, readable = Pixels("image", 32).open(None).extract(prepared(tmp_path).dataset.table)
    assert readable.tolist() == [True] * 8
    assert (np.abs(pixels[..., 0].astype(int) - GREY).max(axis=(1, 2)) <= 3).sum() == 7


def test_damaged_files_decode_to_nothing(tmp_path):
    Image.fromarray(stripes(1, 64)[0][0]).save(tmp_path / "whole.jpg")
    whole = (tmp_path / "whole.jpg").read_bytes()
    assert decode(whole, 8).shape == (8, 8, 3)
    assert [decode(content, 8) for content in (b"", whole[: len(whole) // 2])] == [None, None]


def test_clutter_is_ignored_and_splits_are_not_classes(tmp_path):
    write_images(tmp_path / "train", 8)
    write_images(tmp_path / "test", 4)
    write_images(tmp_path / "train" / ".ipynb_checkpoints", 2)
    write_images(tmp_path / "__MACOSX", 2)
    for name in ("README.md", "train/down/._000.png", "train/down/Thumbs.db", "train/.DS_Store"):
        (tmp_path / name).write_text("clutter")
    dataset = prepared(tmp_path).dataset
    assert (dataset.profile.rows, dataset.schema.target.classes) == (8, ("across", "down"))
    assert open_data(tmp_path, "test").files[0] == "test/across/000.png"


def test_a_train_folder_of_class_folders_is_a_split(tmp_path):
    write_images(tmp_path / "train", 8)
    write_images(tmp_path / "unlabelled", 2)
    assert prepared(tmp_path).dataset.schema.target.classes == ("across", "down")


def test_a_class_may_be_called_train(tmp_path):
    (write_images(tmp_path, 8) / "down").rename(tmp_path / "train")
    assert prepared(tmp_path).dataset.schema.target.classes == ("across", "train")


def test_paths_in_a_table_are_found_from_its_folder(tmp_path):
    files = sorted(write_images(tmp_path / "photos", 8).glob("*/*"))
    rows = "".join(f"photos\\{f.parent.name}\\{f.name},{f.parent.name}\n" for f in files)
    (tmp_path / "list.csv").write_text(f"photo,label\n{rows}")
    assert sorted(prepared(tmp_path / "list.csv").dataset.table["photo"].to_pylist()) == list(
        map(str, files)
    )


def test_a_folder_trains_and_predicts_around_damaged_files(tmp_path):
    train, test = write_images(tmp_path / "photos", 120), write_images(tmp_path / "new", 20, seed=1)
    (train / "down" / "empty.png").touch()
    (test / "down" / "000-cut.png").write_bytes((test / "down" / "001.png").read_bytes()[:200])
    out = fit(train, tmp_path / "run", "--no-pretrained")
    assert "empty.png" in events(out, "noted")[0]["text"]

    result = run("predict", out, test)
    rows = csv_rows(result.stdout)
    assert "000-cut.png" in result.stderr
    assert rows.pop(10) == {
        "file": "down/000-cut.png",
        "prediction": "",
        "p_across": "",
        "p_down": "",
    }
    assert [row["prediction"] for row in rows] == ["across"] * 10 + ["down"] * 10

    model = upcurve.load(out)
    with pytest.raises(upcurve.InputError, match="000-cut.png"):
        model.predict(test)
    assert model.predict(test, unreadable="skip")[9:12].tolist() == ["across", None, "down"]
    assert model.predict([test / "down" / "001.png"]).tolist() == ["down"]


def test_mostly_unreadable_files_are_an_error(tmp_path):
    for path in list(write_images(tmp_path, 10).glob("*/*"))[:7]:
        path.write_text("not a picture")
    with pytest.raises(upcurve.InputError, match="Most .* cannot be read"):
        prepared(tmp_path)


def test_images_in_memory_may_take_any_form():
    images, labels = stripes(100)
    model = first_model(images / 255, labels)
    new = stripes(6, seed=1)[0]
    expected = model.predict_proba(new / 255)
    assert model.predict(new / 255).tolist() == ["across", "down"] * 3
    for form in (new, list(new), [Image.fromarray(i) for i in new], new.transpose(0, 3, 1, 2)):
        np.testing.assert_allclose(model.predict_proba(form), expected, atol=1e-5)
    assert len(model.predict([np.zeros((1, 1), np.uint8), new[0]])) == 2
