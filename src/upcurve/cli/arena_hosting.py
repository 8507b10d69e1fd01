"""The commands `arena serve`, `arena team`, `arena close` and `arena submit`."""

import logging
import time
from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory
from types import FrameType

from upcurve import extras
from upcurve.arena.hosting.challenge import Challenge, log
from upcurve.arena.hosting.config import Config
from upcurve.arena.hosting.database import Database, State
from upcurve.arena.submission import Submission
from upcurve.cli.arena_results import print_table
from upcurve.cli.listening import Saying, listen, url_of
from upcurve.cli.terminal import printable, say
from upcurve.errors import UpcurveError


def serve(arguments: Namespace) -> None:
    extras.require("arena")
    config = Config.read(arguments.config)
    with listen(arguments.host, arguments.port) as listener:
        challenge = Challenge(config)
        import uvicorn

        from upcurve.arena.hosting.app import create_app

        log.setLevel(logging.INFO)
        log.addHandler(Saying())
        app = create_app(challenge)
        print(f"Serving on {url_of(listener)}", flush=True)
        say(f"Add a team with: upcurve arena team {arguments.config} NAME")
        settings = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=5)

        class Server(uvicorn.Server):
            def handle_exit(self, sig: int, frame: FrameType | None) -> None:
                challenge.stop()  # Or a run that the same signal ends would count as crashed.
                super().handle_exit(sig, frame)

        with challenge.working():
            Server(settings).run([listener])


def team(arguments: Namespace) -> None:
    token = Database(Config.read(arguments.config)).issue_token(arguments.name, arguments.renew)
    say(f"The token of {arguments.name!r}, which is shown only this once:")
    print(token)


def close(arguments: Namespace) -> None:
    Database(Config.read(arguments.config)).close()
    print("The feed-back phase is over. The server runs each team's last submission once more.")


def submit(arguments: Namespace) -> None:
    extras.require("arena")
    from upcurve.arena.hosting.client import Client

    client = Client(arguments.server, arguments.token)
    with TemporaryDirectory() as scratch:
        number = client.submit(Submission.find(arguments.submission).as_zip(Path(scratch)))
    address = f"{client.server}/submissions/{number}"
    print(printable(f"Submission {number} is queued: {address}"), flush=True)
    if not arguments.wait:
        return
    while not (report := client.report(number)).is_done:
        if any(run.status == State.HELD for run in report.runs):
            raise UpcurveError("The server had a fault, and holds the run. Tell the organiser.")
        time.sleep(1)
    rows = [(run.dataset, run.status, f"{run.alc:.4f}") for run in report.runs]
    print_table([("dataset", "status", "ALC"), *rows])
