"""The optional parts, which name themselves when they are missing."""

from importlib.util import find_spec

from upcurve.errors import InputError

_SERVE = ("fastapi", "fastapi_offline", "python_multipart", "uvicorn")
_MODULES = {
    "serve": _SERVE,
    "arena": (*_SERVE, "flaml", "httpx"),
    "ray": ("ray",),
}


def require(extra: str) -> None:
    if missing := [module for module in _MODULES[extra] if find_spec(module) is None]:
        raise InputError(
            f"This needs {', '.join(missing)}. Install it with: pip install 'upcurve[{extra}]'"
        )
