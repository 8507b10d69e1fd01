"""A challenge's web application."""

from collections.abc import Awaitable, Callable

from fastapi import FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles
from starlette.requests import ClientDisconnect

from upcurve.arena.hosting.api import api_routes
from upcurve.arena.hosting.challenge import Challenge
from upcurve.arena.hosting.disclosure import Disclosure
from upcurve.arena.hosting.pages import page_routes

_POLICY = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'"
#: Matplotlib styles each element of a plot.
_PLOT_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def create_app(challenge: Challenge) -> FastAPI:
    app = FastAPI(openapi_url=None)
    disclosure = Disclosure(challenge.config, challenge.database)
    app.include_router(api_routes(challenge, disclosure))
    app.include_router(page_routes(challenge, disclosure))
    app.mount("/static", StaticFiles(packages=[("upcurve.arena.hosting", "static")]))
    app.add_exception_handler(ClientDisconnect, lambda *_: Response(status_code=400))

    @app.middleware("http")
    async def add_policy(
        request: Request, call_next: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        response = await call_next(request)
        is_plot = response.headers.get("content-type") == "image/svg+xml"
        response.headers["Content-Security-Policy"] = _PLOT_POLICY if is_plot else _POLICY
        response.headers["X-Content-Type-Options"] = "nosniff"
        return response

    return app
