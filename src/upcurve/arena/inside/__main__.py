"""The keeper: parent of the submission's process, and of every orphan that it leaves.

In a sandbox this is process 1, so the kernel ends all the others when it exits.
"""

import ctypes
import os
import sys
import threading
from typing import NoReturn

import msgspec

from upcurve.arena.inside.confinement import confine
from upcurve.arena.protocol import Order

_PR_SET_CHILD_SUBREAPER = 36


def main() -> NoReturn:
    order = msgspec.json.decode(sys.argv.pop(), type=Order)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    if not (child := os.fork()):
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        confine(order)
        from upcurve.arena.inside.ingestion import ingest

        ingest(order)
    os.close(order.channel)
    threading.Thread(target=_leave_with_arena, args=(order,), daemon=True).start()
    while (ended := os.wait())[0] != child:
        pass
    code = os.waitstatus_to_exitcode(ended[1])
    _leave(order, code if code >= 0 else 128 - code)


def _leave_with_arena(order: Order) -> NoReturn:
    os.read(0, 1)  # Nothing is ever written: this returns when the arena has died.
    _leave(order, 1)


def _leave(order: Order, code: int) -> NoReturn:
    if not order.sandboxed:
        from upcurve.arena.processes import end_descendants

        end_descendants(os.getpid())
    os._exit(code)


if __name__ == "__main__":
    main()
