"""Process-wide settings that save start-up time. Only for processes that Upcurve owns."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

# PyArrow and LightGBM import these if they are installed, for conversions that we never ask for.
# That costs 1.5 s, which is more than the first model takes.
_OPTIONAL = ("pandas", "sklearn")
_owned = False


def own_process() -> None:
    """Declare that no user code runs in this process."""
    global _owned
    _owned = True


class _Hider:
    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if _owned and name in _OPTIONAL:
            raise ModuleNotFoundError(name, name=name)


@contextmanager
def without_optional_imports() -> Iterator[None]:
    """Let a library that is imported in the block believe that pandas and scikit-learn are absent."""
    finder = _Hider()
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)


def import_arrow() -> None:
    """Import PyArrow, and have it look for pandas while that is hidden: it looks only once."""
    with without_optional_imports():
        import pyarrow

        pyarrow.array([0]).to_numpy()
