"""Working on many examples at once."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")
#: The limit on BLAS is the whole process's, and two that overlapped would not be undone.
_limiting = threading.Lock()


def in_threads(work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> list[Result]:
    """BLAS is held to one thread meanwhile: its idle ones spin, and take a third of the cores."""
    if threads < 2:
        return list(map(work, items))
    with _limiting, _blas().limit(limits=1), ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
