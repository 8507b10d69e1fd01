"""The child's end of `process.Child`."""

import os
import pickle
import threading
from collections.abc import Callable


class Parent:
    def __init__(self, on_message: Callable[[object], object]) -> None:
        """`on_message` is called in another thread."""
        # Libraries print. Keep the pipe for messages, and send their output to the log.
        self._outbox = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)
        threading.Thread(target=_listen, args=(on_message,), daemon=True).start()

    def announce(self) -> None:
        """Say that loading is over. This comes before any other message."""
        self.send(True)

    def send(self, message: object) -> None:
        self._outbox.write(pickle.dumps(message))
        self._outbox.flush()


def _listen(on_message: Callable[[object], object]) -> None:
    try:
        inbox = os.fdopen(0, "rb")
        with open(pickle.load(inbox), "ab") as log:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
        while True:
            on_message(pickle.load(inbox))
    finally:
        os._exit(0)
