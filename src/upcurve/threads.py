"""Working on many things at once."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_threads(work: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """BLAS is held to one thread meanwhile: its idle ones spin, and take a third of the cores."""
    if min(threads, len(items)) < 2:
        return list(map(work, items))
    with _blas_limit.held(), ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))


class _BlasLimit:
    """The limit is the whole process's, so the first holder sets it and the last lifts it."""

    def __init__(self) -> None:
        self._lock, self._holders, self._lifting = threading.Lock(), 0, ExitStack()

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._lifting.enter_context(_blas().limit(limits=1))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._lifting.close()


_blas_limit = _BlasLimit()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
