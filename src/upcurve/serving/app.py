"""The routes."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Annotated, Any

import msgspec
from fastapi import FastAPI, Request, Response, UploadFile
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from fastapi_offline import FastAPIOffline
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware

import upcurve
from upcurve.data.raw import Raw
from upcurve.data.schema import TABULAR, Schema
from upcurve.errors import InputError
from upcurve.hardware import available_cores
from upcurve.serving import examples, openapi
from upcurve.serving.answers import Refusal, answer, describe
from upcurve.serving.latest import Latest

_SMALL_BYTES = 4096


class _Rows(msgspec.Struct, forbid_unknown_fields=True):
    rows: Annotated[list[Any], msgspec.Meta(min_length=1)]


def create_app(latest: Latest, most_bytes: int, hosts: Sequence[str]) -> FastAPI:
    """`hosts` are the names that a request may call the server by."""
    # One more than the cores, so that a small request can pass large ones.
    pool = ThreadPoolExecutor(available_cores() + 1)

    @asynccontextmanager
    async def following(app: FastAPI) -> AsyncIterator[None]:
        stop = threading.Event()
        threading.Thread(target=latest.follow, args=(stop,), daemon=True).start()
        yield
        stop.set()

    async def respond(read: Callable[[Schema], Raw], is_small: bool = False) -> Response:
        version = latest.version
        schema = version.model.schema

        def work() -> Response:
            return _json(answer(version, read(schema)))

        # A few rows of a table take hardly longer than waking a thread does.
        if is_small and all(field.kind in TABULAR for field in schema.used):
            return work()
        return await asyncio.wrap_future(pool.submit(work))

    app = FastAPIOffline(
        redoc_url=None,
        title="Upcurve",
        version=upcurve.__version__,
        description=f"Predictions of one model. A request may have {most_bytes:,} bytes.",
        lifespan=following,
        exception_handlers={InputError: _refuse, RequestValidationError: _refuse},
    )
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=most_bytes)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=hosts, www_redirect=False)
    app.openapi = lambda: openapi.document(app, latest.version.model.schema)  # type: ignore[method-assign]
    outcomes: dict[int | str, dict[str, Any]] = {
        200: openapi.json_of("Answers", "The predictions"),
        413: {"description": "Too many bytes or rows"},
        422: openapi.json_of("Refusal", "The examples cannot be used"),
    }

    @app.post(
        "/predict",
        responses=outcomes,
        openapi_extra={"requestBody": openapi.json_of("Rows", "") | {"required": True}},
    )
    async def predict_rows(request: Request) -> Response:
        """Each row is an object with the model's columns. Null is a missing value."""
        body = await request.body()
        return await respond(
            lambda schema: examples.from_rows(_rows(body), schema), len(body) < _SMALL_BYTES
        )

    @app.post("/predict/files", responses=outcomes)
    async def predict_files(files: list[UploadFile]) -> Response:
        """Media files; or one CSV, TSV or JSON table, with any files that it names."""
        uploads = [examples.Upload(file.filename or "", await file.read()) for file in files]
        return await respond(lambda schema: examples.from_uploads(uploads, schema))

    @app.get("/model", responses={200: openapi.json_of("Description", "The model")})
    async def describe_model() -> Response:
        """Its columns, classes, members and held-out score."""
        return _json(describe(latest.version))

    @app.get("/", include_in_schema=False)
    async def home() -> Response:
        return RedirectResponse("docs")

    return app


def _rows(body: bytes) -> list[Any]:
    try:
        return msgspec.json.decode(body, type=_Rows).rows
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f'Send JSON of the form {{"rows": [...]}}. {error}') from error


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        return _json(Refusal("Send a multipart form with each file in a field named `files`."), 422)
    return _json(Refusal(str(error)), 413 if isinstance(error, examples.TooManyError) else 422)


def _json(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")
