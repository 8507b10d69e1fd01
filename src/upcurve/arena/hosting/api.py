"""What `arena submit` and `arena datasets` call."""

import hashlib
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated

import msgspec
from fastapi import APIRouter, Depends, Header, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse

from upcurve.arena.hosting.challenge import Challenge, log
from upcurve.arena.hosting.config import Phase
from upcurve.arena.hosting.database import ClosedError, Entry, QuotaError
from upcurve.arena.hosting.disclosure import Disclosure
from upcurve.arena.limits import size_text
from upcurve.arena.repository import read_card
from upcurve.arena.submission import MOST_BYTES, Submission
from upcurve.errors import InputError

_MOST_OFFERS, _MOST_OFFER_BYTES = 3, 2 << 30


def api_routes(challenge: Challenge, disclosure: Disclosure) -> APIRouter:
    router, database = APIRouter(prefix="/api"), challenge.database
    uploading: set[str] = set()

    def team_of(authorization: Annotated[str, Header()] = "") -> str:
        if team := database.team_of(authorization.removeprefix("Bearer ").strip()):
            return team
        raise HTTPException(401, "This is no team's token.", {"WWW-Authenticate": "Bearer"})

    @asynccontextmanager
    async def upload(request: Request, team: str, most_bytes: int) -> AsyncIterator[Path]:
        """The request's body as a file. A team sends one at a time."""
        if team in uploading:
            raise HTTPException(429, "Your team has another upload under way.")
        too_large = HTTPException(413, f"The zip is larger than {size_text(most_bytes)}.")
        if int(request.headers.get("content-length", 0)) > most_bytes:
            raise too_large
        uploading.add(team)
        path = challenge.uploads / f"{uuid.uuid4().hex}.zip"
        try:
            with path.open("wb") as file:
                async for chunk in request.stream():
                    if file.tell() + len(chunk) > most_bytes:
                        raise too_large
                    file.write(chunk)
            yield path
        finally:
            uploading.discard(team)
            path.unlink(missing_ok=True)

    @router.post("/submissions")
    async def submit(request: Request, team: Annotated[str, Depends(team_of)]) -> Response:
        # Only these errors are passed on: they speak of the upload and the quota, and of no run.
        try:
            await run_in_threadpool(database.check_may_submit, team)
            async with upload(request, team, MOST_BYTES) as path:
                await run_in_threadpool(Submission("that was sent", path).check)
                number = await run_in_threadpool(database.submit, team, path)
        except InputError as error:
            code = {ClosedError: 403, QuotaError: 429}.get(type(error), 400)
            raise HTTPException(code, str(error)) from error
        return _json({"id": number, "team": team}, 201)

    @router.get("/submissions/{number}")
    def submission(number: int) -> Response:
        return _json(disclosure.report(entry_of(disclosure, number)))

    @router.get("/leaderboard")
    def leaderboard(phase: Phase = "practice") -> Response:
        return _json({"stage": disclosure.stage(), "places": disclosure.leaderboard(phase)})

    @router.get("/datasets")
    def datasets() -> Response:
        return _json(challenge.cards)

    @router.get("/datasets/{name}.zip")
    def download(name: str) -> Response:
        if name not in (card.name for card in challenge.cards):
            raise HTTPException(404, "There is no such public dataset.")
        return FileResponse(challenge.repository.archive(name), filename=f"{name}.zip")

    @router.post("/offers")
    async def offer(request: Request, team: Annotated[str, Depends(team_of)]) -> Response:
        """A dataset for the others, which waits until the organiser lists it as public."""
        prefix = hashlib.sha256(team.encode()).hexdigest()[:8]
        if len(list(challenge.offers.glob(f"{prefix}-*"))) >= _MOST_OFFERS:
            raise HTTPException(429, f"Your team has offered {_MOST_OFFERS} datasets already.")
        async with upload(request, team, _MOST_OFFER_BYTES) as path:
            try:
                card = await run_in_threadpool(read_card, path)
            except InputError:
                card = None
            if card is None:
                raise HTTPException(400, "This is not a zip that `arena datasets add` has made.")
            challenge.offers.mkdir(exist_ok=True)
            kept = path.rename(challenge.offers / f"{prefix}-{path.name}")
        log.info(f"{team} offers the dataset {card.name[:60]!r}, which is in {kept}")
        return _json({"name": card.name}, 201)

    return router


def entry_of(disclosure: Disclosure, number: int) -> Entry:
    if entry := next((entry for entry in disclosure.entries() if entry.id == number), None):
        return entry
    raise HTTPException(404, "There is no such submission.")


def _json(content: object, code: int = 200) -> Response:
    return Response(msgspec.json.encode(content), code, media_type="application/json")
