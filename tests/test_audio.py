import numpy as np
import pyarrow as pa
import pytest
from helpers import chirps, csv_rows, first_model, fit, run, write_sound

import upcurve
from upcurve.allowance import Cores
from upcurve.context import Context
from upcurve.data import audio
from upcurve.views.specs import Embedding, Prosody, Spectrogram


@pytest.fixture(scope="module")
def model():
    sounds, labels = chirps(80)
    return first_model(np.array(sounds), labels)


@pytest.mark.parametrize(
    ("name", "codec", "rate", "is_one_sided"),
    [
        ("a.wav", "pcm_s16le", 8000, False),
        ("a.WAV", "pcm_s24le", 44_100, True),
        ("a.wav", "pcm_f32le", 48_000, False),
        ("a.flac", "flac", 22_050, True),
        ("a.ogg", "libopus", 48_000, False),
        ("a.mp3", "mp3", 44_100, False),
        ("a.m4a", "aac", 44_100, True),
        ("a.wav", "mp3", 44_100, False),
        ("a.mpg", "mp2", 44_100, False),
    ],
)
def test_every_format_sounds_like_its_plain_copy(model, tmp_path, name, codec, rate, is_one_sided):
    plain, labels = chirps(2, seed=1)
    for sound, original, label in zip(chirps(2, 1, rate)[0], plain, labels, strict=True):
        path = write_sound(
            tmp_path / name, [sound, 0 * sound] if is_one_sided else sound, rate, codec
        )
        assert np.linalg.norm(audio.decode(path)) == pytest.approx(
            np.linalg.norm(original), rel=0.1
        )
        assert model.predict([path]).tolist() == [label]


def test_a_long_clip_is_heard_beyond_its_start(model, tmp_path):
    sounds, labels = chirps(2, seed=1)
    silence = np.zeros(300 * 16_000, np.float32)
    paths = [
        write_sound(tmp_path / f"{n}.wav", np.r_[silence, s, silence]) for n, s in enumerate(sounds)
    ]
    assert model.predict(paths).tolist() == labels.tolist()


def test_silence_and_a_click_work(model):
    probabilities = model.predict_proba([np.zeros(16_000), np.ones(160), np.ones(1, np.int16)])
    assert probabilities.sum(axis=1) == pytest.approx(1)


def test_damaged_files_and_playlists_decode_to_nothing(tmp_path):
    path = write_sound(tmp_path / "whole.flac", np.concatenate(chirps(20)[0]), codec="flac")
    whole = (tmp_path / "whole.flac").read_bytes()
    (tmp_path / "list.wav").write_text("ffconcat version 1.0\nfile whole.flac\n")
    assert len(audio.decode(path)) == 128_000
    for reference in (b"", whole[: len(whole) // 2], str(tmp_path / "list.wav")):
        assert audio.decode(reference) is None


def test_a_codec_that_ffmpeg_lacks_decodes_to_nothing(tmp_path):
    write_sound(path := tmp_path / "a.wav", chirps(1)[0][0])
    whole = path.read_bytes()
    assert audio.decode(whole[:20] + b"\x34\x12" + whole[22:]) is None


def test_a_tag_in_an_old_encoding_does_not_spoil_a_file(tmp_path):
    write_sound(path := tmp_path / "a.wav", chirps(1)[0][0])
    before, _, after = path.read_bytes().partition(b"Lavf")  # The encoder's name, in a tag.
    assert after
    tagged = before + "Café".encode("latin-1") + after
    np.testing.assert_array_equal(audio.decode(tagged), audio.decode(str(path)), strict=True)


@pytest.mark.parametrize("name", ["10:30.wav", "file:a.wav", "take%d.wav"])
def test_a_name_is_never_taken_for_an_address_or_a_pattern(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    sound = chirps(1)[0][0]
    write_sound(tmp_path / name, sound)
    assert audio.decode(name) == pytest.approx(sound, abs=1e-4)


def seen(spec, paths, encoders=None):
    return (
        spec.open(Context(encoders, Cores(1))).extract(pa.table({"a": paths})).values.astype(float)
    )


def test_mels_are_the_ones_that_whisper_was_trained_on(tmp_path):
    from transformers import WhisperFeatureExtractor

    sound = chirps(1)[0][0]
    [ours] = seen(Spectrogram("a", 40), [write_sound(tmp_path / "a.wav", sound, codec="pcm_f32le")])
    theirs = WhisperFeatureExtractor()(sound, sampling_rate=16_000).input_features[0].T
    np.testing.assert_allclose(ours[:38], theirs[:38], atol=0.01)


def test_whispers_graph_agrees_with_pytorch(tmp_path, encoders):
    paths = [write_sound(tmp_path / "a.wav", chirps(1)[0][0])]
    specs = (
        Embedding(Spectrogram("a", 60), "whisper-tiny", runtime) for runtime in ("onnx", "torch")
    )
    assert np.corrcoef([seen(spec, paths, encoders)[0] for spec in specs])[0, 1] > 0.97


def test_pitch_is_measured_in_octaves(tmp_path):
    tones = [0.3 * np.sin(2 * np.pi * hertz * np.arange(8000) / 16_000) for hertz in (150, 300)]
    paths = [write_sound(tmp_path / f"{n}.wav", tone) for n, tone in enumerate(tones)]
    assert np.median(seen(Prosody("a", 25), paths)[..., 1], axis=1) / 2 == pytest.approx(
        [0, 1], abs=0.05
    )


def test_a_folder_of_sounds_trains_around_a_damaged_one(tmp_path, encoders):
    for number, (sound, label) in enumerate(zip(*chirps(40), strict=True)):
        write_sound(tmp_path / "sounds" / label / f"{number:02}.wav", sound)
    (tmp_path / "sounds" / "up" / "empty.wav").touch()
    out = fit(tmp_path / "sounds", tmp_path / "run", seconds=4)
    rows = csv_rows(run("predict", out, tmp_path / "sounds").stdout)
    assert [row["prediction"] for row in rows] == ["down"] * 20 + ["up"] * 20 + [""]


def test_regression_on_sounds_of_unequal_length():
    random = np.random.default_rng(0)
    hertz = random.uniform(300, 900, 150)
    tones = [
        0.3 * np.sin(2 * np.pi * h * np.arange(random.integers(6000, 9000)) / 16_000) for h in hertz
    ]
    model = first_model(tones[:120], hertz[:120], upcurve.Regressor)
    assert model.evaluate(tones[120:], hertz[120:])["r2"] > 0.9
