"""What passes between the supervisor and the relay, besides jobs. A job is known by its number."""

from typing import NamedTuple

from upcurve.hardware import Hardware


class Share(NamedTuple):
    """The dataset with this fingerprint is ready to be copied to the other machines."""

    data: str


class Widen(NamedTuple):
    number: int
    cores: int


class Abort(NamedTuple):
    number: int
    cause: str


class Done(NamedTuple):
    number: int
    result: object


class Roster(NamedTuple):
    """The other machines that have the data and are alive."""

    machines: dict[str, Hardware]
