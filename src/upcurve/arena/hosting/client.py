"""A participant's calls to a challenge's server."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
import msgspec

from upcurve.arena.hosting.disclosure import Report
from upcurve.arena.repository import Card
from upcurve.errors import InputError, UpcurveError

T = TypeVar("T")


class _Receipt(msgspec.Struct):
    id: int


class _Refusal(msgspec.Struct):
    detail: str


class Client:
    def __init__(self, server: str, token: str | None = None) -> None:
        self.server = (server if "://" in server else f"http://{server}").rstrip("/")
        self._token = (token or "").strip()

    def submit(self, archive: Path) -> int:
        return self._decode(self._upload("submissions", archive), _Receipt).id

    def offer(self, archive: Path) -> None:
        self._upload("offers", archive)

    def report(self, number: int) -> Report:
        with self._request("GET", f"submissions/{number}") as response:
            return self._decode(response.read(), Report)

    def cards(self) -> list[Card]:
        with self._request("GET", "datasets") as response:
            return self._decode(response.read(), list[Card])

    def download(self, name: str, path: Path) -> None:
        address = f"datasets/{quote(name, safe='')}.zip"
        with self._request("GET", address) as response, path.open("wb") as file:
            file.writelines(response.iter_bytes())

    def _upload(self, address: str, archive: Path) -> bytes:
        if not (self._token.isascii() and self._token.isalnum()):
            raise InputError("Give your team's token, in UPCURVE_ARENA_TOKEN or with --token.")
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/zip"}
        with (
            archive.open("rb") as file,
            self._request("POST", address, content=file, headers=headers) as response,
        ):
            return response.read()

    @contextmanager
    def _request(self, method: str, address: str, **options: Any) -> Iterator[httpx.Response]:
        url = f"{self.server}/api/{address}"
        try:
            with httpx.stream(method, url, timeout=120, **options) as response:
                if response.is_client_error:
                    reason = self._decode(response.read(), _Refusal).detail
                    raise InputError(f"The server refused: {reason}")
                if not response.is_success:
                    raise UpcurveError(f"{self.server} answered with {response.status_code}.")
                yield response
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise InputError(f"Cannot reach {self.server}: {error}") from error

    def _decode(self, content: bytes, type: type[T]) -> T:
        try:
            return msgspec.json.decode(content, type=type)
        except msgspec.DecodeError as error:
            raise InputError(f"{self.server} does not answer as an Upcurve arena does.") from error
