"""The challenge's loop: build the model, then train and test it until it or the time is done."""

import errno
import importlib
import os
import socket
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

import numpy as np

from upcurve.arena import kit
from upcurve.arena.kit.dataset import AutoDLDataset
from upcurve.arena.protocol import GO, LONGEST_TEXT, Kind, Order, encode


class _WrongShapeError(Exception):
    pass


def ingest(order: Order) -> NoReturn:
    channel = socket.socket(fileno=order.channel)
    channel.set_inheritable(False)
    own_pid = os.getpid()

    def send(kind: Kind, payload: bytes = b"") -> None:
        if os.getpid() != own_pid:  # The submission forked, and the copy came back to this loop.
            os._exit(0)
        channel.sendall(encode(kind, payload))

    send(Kind.CONFINED)
    channel.recv(len(GO))
    try:
        _train_and_test(order, send, lambda: channel.recv(len(GO)))
        send(Kind.DONE)
    except BaseException as error:
        traceback.print_exc()
        text = traceback.format_exception_only(error)[-1].strip()
        text = str(error) if isinstance(error, _WrongShapeError) else text
        send(_kind_of(error), text.encode(errors="replace")[:LONGEST_TEXT])
    channel.recv(1)  # The arena measures what is in use, and then ends this process.
    os._exit(0)


def _train_and_test(order: Order, send: Callable[..., None], wait: Callable[[], object]) -> None:
    train_set, test_set = AutoDLDataset(order.train), AutoDLDataset(order.test)
    shape = (len(test_set), train_set.metadata.get_output_size())
    sys.path[:0] = [order.code, str(Path(kit.__file__).parent)]
    model = importlib.import_module("model").Model(train_set.metadata)
    if not hasattr(model, "done_training"):
        print("The model has no `done_training`, so it runs until the time is up.", file=sys.stderr)

    send(Kind.READY)
    wait()
    deadline = time.monotonic() + order.seconds
    while not getattr(model, "done_training", False):
        model.train(train_set, remaining_time_budget=deadline - time.monotonic())
        prediction = model.test(test_set, remaining_time_budget=deadline - time.monotonic())
        if prediction is None:
            return
        send(Kind.PREDICTION, _doubles(prediction, shape))


def _doubles(prediction: object, shape: tuple[int, int]) -> bytes:
    try:
        values = np.asarray(prediction, np.float64)
    except (TypeError, ValueError) as error:
        raise _WrongShapeError(f"`test` did not return an array of numbers: {error}") from None
    if values.shape != shape:
        raise _WrongShapeError(f"`test` returned the shape {values.shape}, and not {shape}.")
    return values.tobytes()


def _kind_of(error: BaseException) -> Kind:
    if isinstance(error, _WrongShapeError):
        return Kind.WRONG_SHAPE
    if isinstance(error, MemoryError):
        return Kind.NO_MEMORY
    if isinstance(error, OSError) and error.errno == errno.ENOSPC:
        return Kind.NO_DISK
    return Kind.CRASHED
