import io

import numpy as np
import pyarrow as pa
import pytest
from helpers import csv_rows, first_model, fit, moving_squares, prepared, run, write_clip
from PIL import Image

from upcurve.allowance import Cores
from upcurve.context import Context
from upcurve.data import video
from upcurve.data.media import pack, pack_frames, references
from upcurve.views.specs import Embedding, Frames, Motion


def fading(frames):
    return np.linspace(0, 240, frames).astype(np.uint8)[:, None, None, None] + np.zeros(
        (32, 48, 3), np.uint8
    )


@pytest.mark.parametrize(
    ("name", "codec", "frames"),
    [
        ("a.mp4", "libx264", 40),
        ("a.avi", "mpeg4", 40),
        ("a.mov", "libx264", 40),
        ("a.webm", "libvpx", 40),
        ("a.mkv", "libx264", 40),
        ("long.mp4", "libx264", 1200),
    ],
)
def test_frames_are_evenly_spaced(tmp_path, name, codec, frames):
    decoded = video.decode(write_clip(tmp_path / name, fading(frames), codec), 4, 8)
    assert decoded.mean(axis=(1, 2, 3)) == pytest.approx([30, 90, 150, 210], abs=9)


def test_a_single_frame_is_repeated(tmp_path):
    decoded = video.decode(write_clip(tmp_path / "a.mp4", fading(9)[4:5]), 3, 8)
    assert decoded.mean(axis=(1, 2, 3)) == pytest.approx([120] * 3, abs=4)


def test_rotation_metadata_is_applied(tmp_path):
    [clip], _ = moving_squares(1)
    plain = video.decode(write_clip(tmp_path / "a.mp4", clip), 2, 16)
    turned = write_clip(tmp_path / "b.mp4", np.rot90(clip, -1, (1, 2)), rotation=90)
    assert np.abs(video.decode(turned, 2, 16).astype(int) - plain).mean() < 8


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_cut_file_decodes_to_nothing(tmp_path, name):
    write_clip(tmp_path / name, np.concatenate(moving_squares(30)[0]))
    whole = (tmp_path / name).read_bytes()
    assert video.decode(whole, 4, 8) is not None
    assert video.decode(whole[: len(whole) // 3], 4, 8) is None


def test_a_codec_that_ffmpeg_lacks_decodes_to_nothing(tmp_path):
    write_clip(path := tmp_path / "a.avi", fading(9), "mpeg4")
    unknown = path.read_bytes().replace(b"FMP4", b"QQQQ")
    assert (video.decode(unknown, 2, 8), video.frame_pixels(unknown)) == (None, 0)


def seen(spec, encoders=None):
    """A clip that moves up, and its reverse."""
    clip = moving_squares(2)[0][1][:8]
    table = pa.table({"a": [pack(clip), pack(clip[::-1])]})
    return spec.open(Context(encoders, Cores(1))).extract(table).values.astype(float)


def test_motion_has_a_direction():
    up, down = seen(Motion("a"))[..., 3].mean(axis=1)
    assert up < -0.3 and down > 0.3


def test_an_encoder_tells_a_clip_from_its_reverse(encoders):
    means, trends = np.hsplit(seen(Embedding(Frames("a", 8, 64), "mobilenet"), encoders), 2)
    np.testing.assert_allclose(means[0], means[1], atol=0.01)
    np.testing.assert_allclose(trends[0], -trends[1], atol=0.01)
    assert np.abs(trends).max() > 0.1


@pytest.mark.parametrize("clips", [1, 2, 5])
def test_an_encoder_sees_the_same_on_any_number_of_cores(encoders, clips):
    table = pa.table({"a": [pack(clip) for clip in moving_squares(clips)[0]]})
    spec = Embedding(Frames("a", 3, 64), "mobilenet")
    one, four = (spec.open(Context(encoders, Cores(n))).extract(table).values for n in (1, 4))
    np.testing.assert_array_equal(one, four, strict=True)


def test_clips_of_one_scene_stay_together():
    random = np.random.default_rng(0)
    scenes = random.integers(0, 200, (12, 1, 16, 16, 3))
    clips = (scenes.repeat(4, axis=0) + random.integers(0, 20, (48, 3, 16, 16, 3))).astype(np.uint8)
    dataset = prepared(clips, np.arange(48) // 16).dataset
    groups = np.split(dataset.origins // 4, dataset.boundaries[1:-1])
    assert sum(len(set(group)) for group in groups) == 12


def test_a_folder_of_clips_learns_the_order_of_frames(tmp_path):
    for split, rows, seed in (("train", 60, 0), ("test", 10, 1)):
        for number, (clip, label) in enumerate(zip(*moving_squares(rows, seed), strict=True)):
            larger = clip.repeat(1 + number % 3, axis=1).repeat(1 + number % 3, axis=2)
            write_clip(
                tmp_path / "clips" / split / label / f"{number}.mp4", larger, rate=5 + number
            )
    out = fit(tmp_path / "clips", tmp_path / "run", "--no-pretrained", seconds=4)
    rows = csv_rows(run("predict", out, tmp_path / "clips").stdout)
    assert [row["prediction"] for row in rows] == ["down"] * 5 + ["up"] * 5


def test_multi_label_on_arrays():
    clips, ways = moving_squares(100)
    is_red = np.arange(100) % 3 == 0
    clips = [
        clip * np.array([1, 1 - red, 1 - red], np.uint8)
        for clip, red in zip(clips, is_red, strict=True)
    ]
    y = np.c_[ways == "up", is_red]
    assert first_model(clips[:80], y[:80]).evaluate(clips[80:], y[80:])["f1"] > 0.9


def test_a_video_may_be_an_image_file_for_each_frame():
    def encoded(frame):
        Image.fromarray(frame).save(file := io.BytesIO(), "BMP")
        return file.getvalue()

    clips, labels = moving_squares(6)
    packed = [pack_frames([encoded(frame) for frame in clip]) for clip in clips]
    dataset = prepared(packed, labels).dataset
    assert dataset.schema.fields[0].kind == "video"
    [first], plain = references(dataset.table["0"][:1]), clips[dataset.origins[0]]
    assert np.array_equal(video.decode(first, 4, 16), video.decode(plain, 4, 16))
