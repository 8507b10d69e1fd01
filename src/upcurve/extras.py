"""The optional parts, which name themselves when they are missing."""

from importlib.util import find_spec

from upcurve.errors import InputError

_MODULES = {
    "serve": ("fastapi", "python_multipart", "uvicorn"),
    "arena": ("fastapi", "python_multipart", "uvicorn", "flaml", "httpx"),
    "ray": ("ray",),
}


def require(extra: str) -> None:
    if missing := [module for module in _MODULES[extra] if find_spec(module) is None]:
        raise InputError(
            f"This needs {', '.join(missing)}. Install it with: pip install 'upcurve[{extra}]'"
        )
