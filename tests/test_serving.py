import base64
import io
import re
import shutil
import socket
import sys
import threading
from contextlib import contextmanager

import httpx
import numpy as np
import pandas as pd
import pytest
from chromium import browser_page
from fastapi.testclient import TestClient
from first_fit import Classifier
from helpers import first_model, launch, people, ramps, run, sentences, stripes, until
from PIL import Image
from playwright.sync_api import expect

import upcurve
from upcurve import extras
from upcurve.data.columns import typed_table
from upcurve.data.schema import Field, Schema, Target
from upcurve.serving.app import create_app
from upcurve.serving.examples import from_rows
from upcurve.serving.latest import Latest


@contextmanager
def serving(path, *options):
    process = launch("serve", path, "--port", 0, *options)
    try:
        url = re.search(r"http://\S+", process.stdout.readline())[0]
        with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
            yield client
    finally:
        process.terminate()
        assert "Traceback" not in process.communicate()[1]


def client_of(model, path):
    model.export(path)
    return TestClient(create_app(Latest(path), 1 << 20, ["*"]))


def png(image):
    file = io.BytesIO()
    Image.fromarray(image).save(file, "PNG")
    return file.getvalue()


def post(client, *rows):
    return client.post("/predict", json={"rows": rows})


def upload(client, **files):
    parts = [("files", (name.replace("_", "."), content)) for name, content in files.items()]
    return client.post("/predict/files", files=parts)


def answers(response, key="prediction"):
    assert response.status_code == 200, response.text
    return [answer.get(key) for answer in response.json()["predictions"]]


def refusal(response, status=422):
    assert response.status_code == status, response.text
    return response.json()["detail"]


@pytest.fixture(scope="module")
def server(table_run):
    with serving(table_run, "--max-size", "1M") as client:
        yield client


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    model = first_model(*stripes(100), cpus=1)
    return client_of(model, tmp_path_factory.mktemp("served") / "model")


ROW = {"age": 30, "income": 2500.5, "city": "Köln", "joined": "2021-03-04"}


def test_every_form_of_a_table_gets_the_models_own_predictions(server, table_run):
    new, model = people(20, seed=1).drop(columns="label"), upcurve.load(table_run)
    for response in (
        post(server, *new.to_dict("records")),
        post(server, *new.to_numpy().tolist()),
        upload(server, new_csv=new.to_csv(index=False).encode()),
    ):
        assert answers(response) == model.predict(new).tolist()
        probabilities = pd.DataFrame(answers(response, "probabilities"))
        assert list(probabilities) == ["no", "yes"]
        np.testing.assert_allclose(probabilities, model.predict_proba(new), atol=1e-6)


def test_it_describes_its_model_and_listens_on_this_machine_only(server):
    description = server.get("/model").json()
    kinds = {"age": "number", "income": "number", "city": "category", "joined": "date"}
    assert (description["columns"], description["classes"]) == (kinds, ["no", "yes"])
    assert server.base_url.host == "127.0.0.1"
    assert server.get("/model", headers={"Host": "stranger.example"}).status_code == 400


def test_a_value_that_counts_as_missing_is_noted(server):
    assert post(server, dict.fromkeys(ROW)).json()["notes"] == []
    assert "'old'" in post(server, ROW | {"age": "old"}).json()["notes"][0]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"", "Send JSON"),
        (b'{"rows": ["\xff"]}', "Send JSON"),
        (b'{"rows": []}', "length >= 1"),
        (b'{"age": 3}', "unknown field `age`"),
        (b'{"rows": ' + b"[" * 100_000, "Send JSON"),
        (b'{"rows": [{"age": 3}]}', "Row 1 lacks the columns 'income', 'city', 'joined'"),
        (b'{"rows": ["/some/file.csv"]}', "a list of 4 values"),
        (b'{"rows": [[[1], 2, 3, 4]]}', "'age' takes one number"),
    ],
    ids=range(8),
)
def test_a_bad_request_is_told_why(server, body, message):
    assert message in refusal(server.post("/predict", content=body))


def test_a_bad_upload_is_told_why(server):
    assert "named `files`" in refusal(server.post("/predict/files", data={"files": "text"}))
    assert "Upload one table" in refusal(upload(server, a_csv_gz=b"1"))
    assert "'age'" in refusal(upload(server, a_csv=b"x,y\n1,2\n"))
    assert "/upcurve-" not in refusal(upload(server, a_csv=b""))


def test_a_request_has_limits(server):
    assert server.post("/predict", content=b" " * (2**20 + 1)).status_code == 413
    assert server.post("/predict", content=iter([b" " * 2**19] * 3)).status_code == 413
    assert "at most 100,000" in refusal(post(server, *[0] * 100_001), 413)


def test_the_documentation_page_works_offline(server):
    with browser_page() as page:
        page.goto(str(server.base_url))
        page.get_by_text("Predict Rows").click()
        page.get_by_role("button", name="Try it out").click()
        page.get_by_role("button", name="Execute").click()
        expect(page.locator(".live-responses-table")).to_contain_text('"yes":', timeout=30_000)


def test_pictures_come_as_files_base64_or_arrays(pictures):
    images, labels = stripes(2, seed=1)
    files = {"a_png": png(images[0]), "b_png": png(images[1])}
    responses = (
        upload(pictures, **files),
        upload(pictures, table_csv=b"0,n\nsome/a.png,1\nb.png,2\n", **files),
        post(pictures, *(base64.b64encode(file).decode() for file in files.values())),
        post(pictures, *images.tolist()),
    )
    for response in responses:
        assert answers(response) == labels.tolist()
        assert answers(response, "probabilities") == answers(responses[0], "probabilities")
    assert answers(responses[0], "file") == ["a.png", "b.png"]


def test_an_unreadable_picture_costs_only_its_own_answer(pictures):
    response = upload(pictures, a_png=b"junk", b_png=png(stripes(1)[0][0]))
    assert answers(response) == [None, "across"] and answers(response, "error")[0]
    assert "No example can be read: 'a.png'" in refusal(upload(pictures, a_png=b"junk"))
    for value in ([1, 2], [[1], [2, 3]], [], 7, {"0": {}}, "k05VTVBZ"):
        assert refusal(post(pictures, value))


def test_a_request_cannot_make_it_read_a_file(pictures, tmp_path):
    (path := tmp_path / "private.png").write_bytes(png(stripes(1)[0][0]))
    for row in (str(path), {"0": str(path)}, path.as_uri()):
        assert "opens no path" in refusal(post(pictures, row))
    assert "not uploaded" in refusal(upload(pictures, a_csv=f"0,n\n{path},1\n".encode()))
    named = pictures.post("/predict/files", files={"files": (str(path), b"")})
    assert "No example can be read" in refusal(named)


def test_a_path_in_a_text_is_not_opened_to_name_an_unreadable_row(tmp_path, monkeypatch):
    images, labels = stripes(60)
    columns = {"photo": list(map(png, images)), "caption": sentences(60)[0]}
    client = client_of(first_model(columns, labels, cpus=1), tmp_path / "model")
    (path := tmp_path / "private.png").write_bytes(columns["photo"][0])
    opened, open_image = [], Image.open
    monkeypatch.setattr(Image, "open", lambda f, **k: opened.append(f) or open_image(f, **k))
    response = post(client, {"photo": "AAAA", "caption": str(path)})
    assert refusal(response) == "No example can be read: 'row 1'."
    assert opened and all(isinstance(file, io.BytesIO) for file in opened)


@pytest.mark.parametrize("decimal_comma", [False, True])
@pytest.mark.parametrize("texts", [[""], ["1,5", "2,5", "3,5"], ["1.5", "2.5", "3.5"]])
def test_a_number_stays_itself_beside_text(decimal_comma, texts):
    fields = (Field("x", "number", decimal_comma=decimal_comma),)
    raw = from_rows([1.234, -1000, *texts], Schema(fields, Target("regression", "rmse", ("y",))))
    values = typed_table(raw, fields)[0]["x"].to_pylist()
    assert values[:2] == [1.234, -1000] and values[3:] == [2.5, 3.5][: len(texts) - 1]


def test_a_picture_of_floats_runs_from_zero_to_one(pictures):
    masks = stripes(2, seed=1)[0] > 128
    as_floats, as_bytes = (post(pictures, *(masks * white).tolist()) for white in (1.0, 255))
    assert answers(as_floats, "probabilities") == answers(as_bytes, "probabilities")


def test_texts_get_lists_of_labels(tmp_path):
    texts, topics = sentences(200)
    model = first_model(texts, [{topic, "any"} for topic in topics.tolist()], cpus=1)
    response = post(client_of(model, tmp_path / "model"), "we saw a dog", "the soup here")
    assert answers(response) == [["animal", "any"], ["any", "food"]]


def test_a_long_table_gets_a_number_for_each_series(tmp_path):
    frame = pd.concat(
        pd.DataFrame(values, columns=list("abc")).assign(id=f"s{n}", label=10.5 * (way == "up"))
        for n, (values, way) in enumerate(zip(*ramps(60), strict=True))
    )
    model = first_model(frame, estimator=upcurve.Regressor, series="id", cpus=1)
    new = frame[frame.id.isin(["s0", "s1"])]
    response = post(client_of(model, tmp_path / "model"), *new.to_dict("records"))
    assert answers(response, "series") == ["s0", "s1"]
    assert answers(response) == pytest.approx(model.predict(new))


def test_it_follows_a_run_that_is_training(tmp_path):
    # No line fits these labels, so the first model is sure to be replaced.
    frame = people(2000).assign(label=lambda frame: frame.age // 10 % 2)
    folder = Classifier(out=tmp_path / "run", cpus=1).start(frame).folder
    with TestClient(create_app(Latest(folder), 1 << 20, ["*"])) as client:
        resumed = upcurve.resume(folder)
        until(lambda: client.get("/model").json()["version"] > 1)
        resumed.stop()
        last = pytest.approx(upcurve.load(folder).predict_proba([ROW])[0, 1])
        until(lambda: answers(post(client, ROW), "probabilities")[0]["1"] == last)


def test_a_damaged_update_leaves_the_last_model_in_place(table_run, tmp_path, caplog):
    path, stop = tmp_path / "model", threading.Event()
    upcurve.load(table_run).export(path)
    latest, whole = Latest(path), shutil.copy(path, tmp_path / "copy")
    threading.Thread(target=latest.follow, args=(stop,), daemon=True).start()
    path.write_bytes(b"junk")
    until(lambda: "Still serving version 1" in caplog.text)
    whole.replace(path)
    until(lambda: latest.version.number == 2)
    stop.set()


def test_a_port_in_use_is_named(table_run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = run("serve", table_run, "--port", taken.getsockname()[1], code=2)
    assert "Cannot listen on 127.0.0.1" in result.stderr


def test_a_missing_extra_names_itself(monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    with pytest.raises(upcurve.InputError, match=r"needs uvicorn.*\[serve\]"):
        extras.require("serve")
