import json
import pickle
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import onnx
import pytest
from helpers import first_model, people, run, sentences
from msgspec.structs import replace

import upcurve
from upcurve.learners.specs import Ridge
from upcurve.model.candidate import Candidate
from upcurve.model.member import Fit, Member
from upcurve.model.parts import Parts
from upcurve.model.vetting import vetted
from upcurve.views.specs import Embedding, Tokens


@pytest.fixture(scope="module")
def exported(table_run, tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "people.upcurve"
    run("export", table_run, path)
    return path


@pytest.fixture(scope="module")
def private():
    """Training data whose every value is unmistakable, and a model of it."""
    texts, topics = sentences(300)
    frame = people(300).assign(
        label=topics,
        note=[f"{text} secret{n}" for n, text in enumerate(texts)],
        email=[f"private{n % 100}@example.org" for n in range(300)],
    )
    return frame, first_model(frame, cpus=1)


def with_encoder(model, name, files):
    """The model's parts, with a member that reads these encoder files."""
    candidate = Candidate((Embedding(Tokens("note", name), name),), Ridge())
    state = {"weights": np.eye(384, 2, dtype=np.float32), "bias": np.zeros(2, np.float32)}
    centre = {"mean": np.zeros(384, np.float32), "factor": np.ones(1, np.float32)}
    member = Member(candidate, [Fit([centre], state)], np.ones(1), np.zeros(2))
    manifest = model.parts.manifest
    return Parts(
        replace(manifest, blend=replace(manifest.blend, weights={1: 1})), {1: member}, files
    )


def test_an_export_predicts_as_its_run_does(exported, table_run, table_file):
    new = people(50, seed=1)
    np.testing.assert_array_equal(
        upcurve.load(exported).predict_proba(new), upcurve.load(table_run).predict_proba(new)
    )
    assert json.loads(run("evaluate", exported, table_file, "--json").stdout)["accuracy"] > 0.8


def test_it_holds_the_blend_and_nothing_else(exported, table_run):
    trials = json.loads((table_run / "manifest.json").read_text())["blend"]["weights"]
    names = ["manifest.json", *(f"models/{trial}.safetensors" for trial in trials)]
    assert zipfile.ZipFile(exported).namelist() == names


def test_no_training_example_is_in_an_export_or_a_pickle(private, tmp_path):
    frame, model = private
    model.export(tmp_path / "model")
    for content in ((tmp_path / "model").read_bytes(), pickle.dumps(model)):
        assert b"secret" not in content and b"private" not in content and b"/tmp" not in content
        # Only the quantiles of a column of numbers are kept.
        assert 0 < sum(value.tobytes() in content for value in frame.income.to_numpy()) < 100


def test_a_table_and_text_model_predicts_without_pytorch(private, encoders, tmp_path):
    frame, model = private
    names = ("minilm/model.onnx", "minilm/tokenizer.json")
    files = {name: (encoders / name).read_bytes() for name in names}
    model.export(tmp_path / "plain")
    with_encoder(model, "minilm", files).export(tmp_path / "encoded")
    frame[:3].to_csv(tmp_path / "new.csv", index=False)
    script = (
        "import sys, upcurve\n"
        "print([len(upcurve.load(name).predict('new.csv')) for name in ('plain', 'encoded')])\n"
        "print('torch' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert output == "[3, 3]\nFalse\n"


def test_export_replaces_only_an_export(exported, tmp_path):
    model, data = upcurve.load(exported), tmp_path / "data.csv"
    data.write_text("a,b\n")
    for path in (data, tmp_path):
        with pytest.raises(upcurve.InputError, match="Name a new file"):
            model.export(path)
    assert data.read_text() == "a,b\n"
    model.export(shutil.copy(exported, tmp_path / "again"))
    assert (tmp_path / "again").read_bytes() == exported.read_bytes()


def test_a_damaged_foreign_or_newer_file_is_named(exported, tmp_path):
    content, path = exported.read_bytes(), tmp_path / "model"
    middle = len(content) // 2
    flipped = content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]
    for damaged in (b"", content[:middle], flipped, pickle.dumps([1])):
        path.write_bytes(damaged)
        with pytest.raises(upcurve.InputError, match="is damaged"):
            upcurve.load(path)
    for compression, message in ((zipfile.ZIP_STORED, "format 99"), (zipfile.ZIP_LZMA, "compress")):
        with zipfile.ZipFile(path, "w", compression) as archive:
            archive.writestr("manifest.json", '{"format": 99}')
        with pytest.raises(upcurve.InputError, match=message):
            upcurve.load(path)


def test_a_model_cannot_name_a_file_outside_itself(private, tmp_path):
    _, model = private
    with_encoder(model, "../..", {}).export(tmp_path / "model")
    with pytest.raises(upcurve.InputError, match="encoder that this Upcurve lacks"):
        upcurve.load(tmp_path / "model")

    tensor = onnx.numpy_helper.from_array(np.zeros(4, np.uint8), "stolen")
    onnx.external_data_helper.set_external_data(tensor, "other-file")
    graph = onnx.helper.make_model(onnx.helper.make_graph([], "g", [], [], [tensor]))
    files = {"minilm/model.onnx": graph.SerializeToString(), "minilm/tokenizer.json": b"{}"}
    with_encoder(model, "minilm", files).export(tmp_path / "model")
    with pytest.raises(upcurve.InputError, match="refers to other files"):
        upcurve.load(tmp_path / "model")


def test_a_link_out_of_a_run_folder_is_not_followed(table_run, tmp_path):
    shutil.copy(table_run / "manifest.json", tmp_path)
    (tmp_path / "models").symlink_to(table_run / "models")
    with pytest.raises(upcurve.InputError, match="not a plain file within"):
        upcurve.load(tmp_path)


def test_an_encoders_settings_cannot_name_code():
    sizes = {"hidden_size": 384, "hidden_act": "gelu", "model_type": "bert"}
    code = {
        "auto_map": {"AutoModel": "stranger/repo--model.Model"},
        "_attn_implementation_internal": "stranger/kernel",
        "transformers_weights": "weights.bin",
        "model_args": {"checkpoint_path": "/some/pickle"},
        "architecture": "hf-hub:stranger/repo",
    }
    content = json.dumps(sizes | code).encode()
    assert json.loads(vetted("minilm/config.json", content)) == sizes
    assert b"stranger" not in vetted("mobilenet/config.json", content)
    with pytest.raises(upcurve.InputError, match="unknown type 'detr'"):
        vetted("minilm/config.json", b'{"model_type": "detr"}')
