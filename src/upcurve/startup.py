"""Process-wide settings that save start-up time. Only for processes that Upcurve owns."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

_owned = False


def own_process() -> None:
    """Declare that no user code runs in this process."""
    global _owned
    _owned = True


class _Hider:
    def __init__(self, names: tuple[str, ...]) -> None:
        self._names = names

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if _owned and name in self._names:
            raise ModuleNotFoundError(name, name=name)


@contextmanager
def hiding(*names: str) -> Iterator[None]:
    """Let a library that is imported in the block believe that these packages are absent.

    PyArrow and LightGBM import pandas and scikit-learn if they can, for conversions that we never
    ask for. That costs 1.5 s, which is more than the first model takes.
    """
    finder = _Hider(names)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)


def import_arrow() -> None:
    """Import PyArrow, and have it look for pandas while that is hidden: it looks only once."""
    with hiding("pandas"):
        import pyarrow

        pyarrow.array([0]).to_numpy()
