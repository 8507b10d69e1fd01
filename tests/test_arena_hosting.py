import re
import shutil
import sqlite3
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import httpx
import pytest
from arena_helpers import needs_sandbox, signs, submission
from chromium import browser_page
from helpers import launch, run, until
from playwright.sync_api import expect

from upcurve.arena.hosting.challenge import Challenge
from upcurve.arena.hosting.config import Config
from upcurve.arena.hosting.database import ClosedError, Database, QuotaError, Run, State
from upcurve.arena.hosting.disclosure import PARTS, Disclosure, blurred
from upcurve.arena.results import Status
from upcurve.arena.scoring import Curve
from upcurve.arena.task import Task
from upcurve.data.autodl.convert import convert
from upcurve.data.schema import Reading
from upcurve.errors import InputError

TEAM = "<img src=x onerror=alert(1)> $x$"
CONFIG = """
title = "Spring <b>cup</b>"
time = "60s"
practice = ["practice-origin"]
final = ["final-origin"]
daily_submissions = 2

[[public]]
path = "open"
licence = "CC0"
credit = "<i>Us</i>"
"""


@pytest.fixture
def config(tmp_path):
    for seed, name in enumerate(("practice-origin", "final-origin", "open")):
        signs(tmp_path / name, seed)
    (tmp_path / "cup.toml").write_text(CONFIG)
    return tmp_path / "cup.toml"


def changed(config, old, new):
    config.write_text(config.read_text().replace(old, new))
    return Config.read(config)


def zipped(folder, *code, **named_code):
    return Path(shutil.make_archive(folder, "zip", submission(folder, *code, **named_code)))


@contextmanager
def serving(config):
    with launch("arena", "serve", config, "--port", 0) as server:
        try:
            found = re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline())
            assert found, server.stderr.read()
            with httpx.Client(base_url=found[0], timeout=60, trust_env=False) as client:
                yield found[0], client
        finally:
            server.kill()


def send(client, token, content):
    headers = {"Authorization": f"Bearer {token}"}
    return client.post("/api/submissions", content=content, headers=headers)


def status_of_announcing(url, token, size):
    with closing(HTTPConnection(url.removeprefix("http://"), timeout=60)) as connection:
        headers = {"Authorization": f"Bearer {token}", "Content-Length": size}
        connection.request("POST", "/api/submissions", headers=headers)
        return connection.getresponse().status


@needs_sandbox
def test_a_challenge_from_first_token_to_final_results_across_a_crash(tmp_path, config):
    honest = run("arena", "team", config, "honest").stdout.strip()
    spy = Database(Config.read(config)).issue_token(TEAM)
    leak = """
        secret = "SECRET" + repr(next(iter(dataset))[0].ravel())
        print(secret)
        time.sleep(0.5)
        raise type("SECRET", (Exception,), {})(secret)
    """
    spying = zipped(tmp_path / "spy", leak).read_bytes()
    with serving(config) as (url, client):
        assert send(client, "0" * 40, spying).status_code == 401
        assert "Cannot read the zip" in send(client, spy, b"no zip").json()["detail"]
        assert status_of_announcing(url, spy, 301 << 20) == 413
        assert send(client, spy, zipped(tmp_path / "first").read_bytes()).json()["id"] == 1
        assert send(client, spy, spying).json()["id"] == 2
        assert send(client, spy, spying).status_code == 429
        until(lambda: client.get("/api/submissions/2").json()["runs"][0]["status"] != "queued")

    with serving(config) as (url, client):
        options = ["--server", url, "--token", honest]
        sent = run("arena", "submit", submission(tmp_path / "honest"), *options, "--wait")
        assert re.search(r"Practice 1 +finished +(0\.9|1\.0)", sent.stdout)
        places = client.get("/api/leaderboard").json()["places"]
        latest = {place["submission"]["id"]: place["submission"]["runs"] for place in places}
        assert {number: runs[0]["status"] for number, runs in latest.items()} == {
            2: "crashed",
            3: "finished",
        }
        assert not client.get("/api/leaderboard?phase=final").json()["places"]

        run("arena", "datasets", "get", "open", "--server", url, "--out", tmp_path / "got")
        run("arena", "datasets", "add", tmp_path / "got", "--name", "gift", *options)
        assert len(list((tmp_path / "cup-state/offers").iterdir())) == 1
        assert [card["name"] for card in client.get("/api/datasets").json()] == ["open"]

        Database(Config.read(config)).close()
        assert send(client, honest, spying).status_code == 403
        final = until(lambda: client.get("/api/leaderboard?phase=final").json()["places"])
        assert {place["submission"]["id"] for place in final} == {2, 3}

        pages = ["/", "/?phase=practice", "/submissions", "/submissions/2", "/datasets", "/submit"]
        pages += ["/api/leaderboard?phase=final", "/api/submissions/2", "/curves/final/0.svg"]
        for page in pages:
            text = client.get(page).raise_for_status().text
            assert not re.search(f"SECRET|-origin|{tmp_path.name}|{spy}", text), page
        for page in ("practice-origin", "..%2Fsubmissions%2F2"):
            assert client.get(f"/api/datasets/{page}.zip").status_code == 404
    runs = tmp_path / "cup-state/runs"
    assert "SECRET" in (runs / "practice/2-1/log.txt").read_text()
    assert sorted(path.name for path in (runs / "final").iterdir()) == ["2-1", "3-1"]


@needs_sandbox
def test_the_pages_in_a_browser(tmp_path, config):
    expect.set_options(timeout=60_000)
    token, problems = Database(Config.read(config)).issue_token(TEAM), []
    with browser_page() as board, serving(config) as (url, _):
        form = board.context.browser.new_page()
        board.on("console", lambda message: problems.append(message.text))
        board.on("pageerror", problems.append)
        board.goto(url)
        expect(board.get_by_role("heading", level=1)).to_have_text("Spring <b>cup</b>")
        expect(board.get_by_text("No results yet")).to_be_visible()

        form.goto(f"{url}/submit")
        form.get_by_label("A zip").set_input_files(zipped(tmp_path / "entry", answer="right.T"))
        form.get_by_label("token").fill("0" * 40)
        form.get_by_role("button", name="Submit").click()
        expect(form.get_by_role("alert")).to_have_text("This is no team's token.")
        form.get_by_label("token").fill(token)
        form.get_by_role("button", name="Submit").click()
        form.wait_for_url("**/submissions/1")
        expect(form.get_by_role("heading", level=2)).to_have_text(f"Submission 1, by {TEAM}")

        row = board.locator("#leaderboard tbody tr")  # With no reload.
        expect(row.get_by_role("link")).to_have_text(TEAM)
        expect(row).to_contain_text("wrong shape")
        assert board.locator("img").evaluate_all("all => all.map(i => i.naturalWidth)") == [480]
        board.get_by_role("link", name="Datasets").click()
        expect(board.get_by_role("article")).to_contain_text("Credit <i>Us</i>")
        with board.expect_download() as download:
            board.get_by_role("link", name="Download").click()
        assert download.value.suggested_filename == "open.zip"
    assert not problems


def test_the_server_refuses_to_start_without_bubblewrap(config, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "bubblewrap" in run("arena", "serve", config, "--port", 0, code=2).stderr


@needs_sandbox
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('path = "open"', 'path = "final-origin"', "same test split"),
        ('["final-origin"]', '["practice-origin"]', "same test split"),
        ('"60s"', '"90s"', "have changed"),
        ("daily_submissions", "daily_submission", "unknown field"),
        ('licence = "CC0"', "", "needs its licence"),
    ],
)
def test_a_configuration_that_would_spoil_the_challenge_is_refused(
    tmp_path, config, old, new, message
):
    challenge = Challenge(Config.read(config))
    with challenge.working(), pytest.raises(InputError, match="Another server"):
        Challenge(Config.read(config))
    challenge.database.issue_token("a")
    challenge.database.submit("a", zipped(tmp_path / "entry"))
    with pytest.raises(InputError, match=message):
        Challenge(changed(config, old, new))


@needs_sandbox
def test_a_fault_of_the_servers_holds_one_run_and_the_next_goes_on(tmp_path, config):
    challenge = Challenge(Config.read(config))
    database = challenge.database
    database.issue_token("a")
    for name in ("lost", "whole"):
        database.submit("a", zipped(tmp_path / name))
    database.archive(1).unlink()
    with challenge.working():
        assert until(lambda: database.finished("practice")) == {2}
    assert [run.state for run in database.runs(1, "practice")] == ["held"]
    database.requeue_unfinished()
    assert database.next_runs() == [(1, "practice", 0)]


@pytest.fixture
def submit(tmp_path):
    def submit(database, team):
        (tmp_path / "upload").touch()
        return database.submit(team, tmp_path / "upload")

    return submit


def finish(database, seconds=1, score=0.5):
    for key in database.next_runs():
        curve = Curve(60, [1], [score], [score])
        database.update(key, Run(State.DONE, Status.FINISHED, 0, curve), seconds)


def test_quotas_are_by_team_and_day(config, submit, monkeypatch):
    database = Database(changed(config, "daily_", "total_submissions = 3\ndaily_"))
    monkeypatch.setattr(time, "time", lambda: 86_400 * 20_000.9)
    for team in "ab":
        database.issue_token(team)
        submit(database, team)
    finish(database)
    finish(database, seconds=5 * 3600)
    submit(database, "a")
    for team, message in (("a", "daily limit of 2"), ("b", "its 5 h")):
        with pytest.raises(QuotaError, match=message):
            submit(database, team)
    monkeypatch.setattr(time, "time", lambda: 86_400 * 20_001.1)
    assert [submit(database, team) for team in "ab"] == [4, 5]
    with pytest.raises(QuotaError, match="3 submissions in all"):
        submit(database, "a")


def test_final_results_appear_together_and_each_is_run_once(config, submit):
    database = Database(Config.read(config))
    for team in "ab":
        database.issue_token(team)
        submit(database, team)
        finish(database)
    config = changed(config, "daily_", "deadline = 2020-01-01T00:00:00Z\ndaily_")
    database = Database(config)
    with pytest.raises(ClosedError):
        submit(database, "a")
    disclosure = Disclosure(config, database)
    database.queue_finals()
    finish(database, score=0.1)
    assert (disclosure.stage(), disclosure.leaderboard("final")) == ("final", [])
    assert disclosure.report(database.entries()[0], "final").runs == []
    finish(database, score=0.9)
    assert [place.submission.team for place in disclosure.leaderboard("final")] == ["b", "a"]
    assert [place.submission.team for place in disclosure.leaderboard("practice")] == ["a", "b"]
    database.requeue_unfinished()
    database.queue_finals()
    assert not database.next_runs()


def test_a_renewed_token_replaces_the_old_and_none_is_stored(config):
    database = Database(Config.read(config))
    old = database.issue_token("Ada")
    with pytest.raises(InputError, match="already"):
        database.issue_token("ada")
    new = database.issue_token("Ada", renew=True)
    assert (database.team_of(old), database.team_of(new)) == (None, "Ada")
    assert new.encode() not in (database.folder / "arena.sqlite").read_bytes()


def test_a_newer_database_is_refused(config):
    with closing(sqlite3.connect(Database(Config.read(config)).folder / "arena.sqlite")) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="format 2.*Upgrade"):
        Database(Config.read(config))


def test_a_shown_curve_keeps_its_area_but_not_its_details():
    curve = Curve(1200, [10, 60, 300], [0.2, 0.6, 0.8], [0, 0, 0])
    means = blurred(curve)
    assert (len(means), means[0], means[3], means[-1]) == (PARTS, 0, 0.2, 0.8)
    assert sum(means) / PARTS == pytest.approx(curve.alc, abs=0.001)
    with_a_message = Curve(1200, [10.001, 60, 100, 100.01, 300], [0.2001, 0.6, -1, 0.6, 0.8])
    assert blurred(with_a_message) == means


@pytest.mark.parametrize("column", ["number", "text"])
def test_two_conversions_of_one_table_have_one_fingerprint(tmp_path, column):
    cell = {"number": "{}", "text": "we saw word{} on the long way home today"}[column]
    rows = (f"{cell.format(n)},{'ab'[n % 2]}" for n in range(60))
    (table := tmp_path / "table.csv").write_text("\n".join(["x,label", *rows]))
    for name in "ab":
        convert(table, tmp_path / name, None, Reading(kinds={"x": column}), 0.3, None)
    one, other = Task(tmp_path / "a"), Task(tmp_path / "b")
    assert one.fingerprint() == other.fingerprint() != Task(signs(tmp_path / "c")).fingerprint()


@needs_sandbox
def test_the_server_deletes_no_file_that_it_did_not_make(tmp_path, config):
    state = Path(Config.read(config).state)
    (own := state / "public" / "own.zip").parent.mkdir(parents=True)
    own.write_bytes(b"mine")
    with pytest.raises(InputError, match="holds other files"):
        Challenge(Config.read(config))
    (state / "arena.sqlite").touch()
    with pytest.raises(InputError, match="Move 'own' out"):
        Challenge(Config.read(config))
    assert own.read_bytes() == b"mine"
