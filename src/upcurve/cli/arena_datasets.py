"""The commands under `arena datasets`."""

from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import msgspec

from upcurve import extras, startup
from upcurve.arena.limits import size_text
from upcurve.arena.repository import Repository, Terms, opened_dataset, read_card, unpack_dataset
from upcurve.arena.task import Task, Traits
from upcurve.cli.arena_results import print_table
from upcurve.cli.terminal import printable, say
from upcurve.files import check_is_new

if TYPE_CHECKING:
    from upcurve.arena.hosting.client import Client


def convert_command(arguments: Namespace) -> None:
    startup.import_arrow()
    from upcurve.cli.train import reading_of
    from upcurve.data.autodl.convert import convert

    reading = reading_of(
        Namespace(**vars(arguments) | {"metric": None, "seed": arguments.seed or 0})
    )
    converted = convert(
        arguments.data, arguments.out, arguments.test, reading, arguments.test_share, arguments.seed
    )
    for note in converted.notes:
        say(note)
    _describe(Task(arguments.out))


def validate_command(arguments: Namespace) -> None:
    with opened_dataset(arguments.dataset) as task:
        task.validate()
        _describe(task)
    print("Every record is sound.")


def add_command(arguments: Namespace) -> None:
    terms = Terms(arguments.name, arguments.licence, arguments.credit, arguments.description)
    if not arguments.server:
        repository = Repository(arguments.repository)
        card = repository.add(arguments.dataset, terms)
        print(printable(f"Added {card.name} to {repository.folder}"))
        return
    with TemporaryDirectory() as scratch:
        repository = Repository(Path(scratch))
        card = repository.add(arguments.dataset, terms)
        _client(arguments.server, arguments.token).offer(repository.archive(card.name))
    print(f"Offered {card.name}. It becomes public when the organiser has reviewed it.")


def list_command(arguments: Namespace) -> None:
    server = arguments.server
    cards = (_client(server) if server else Repository(arguments.repository)).cards()
    if arguments.json:
        print(msgspec.json.encode(cards).decode())
    elif not cards:
        say("There are no datasets.")
    else:
        rows = [(card.name, *_cells(card.traits), card.licence, card.credit) for card in cards]
        header = ("name", "modality", "train", "test", "labels", "size", "licence", "credit")
        print_table([header, *rows])


def get_command(arguments: Namespace) -> None:
    out = arguments.out or Path(arguments.name)
    check_is_new(out)
    with TemporaryDirectory() as scratch:
        if arguments.server:
            _client(arguments.server).download(arguments.name, archive := Path(scratch, "got.zip"))
        else:
            archive = Repository(arguments.repository).archive(arguments.name)
        card = read_card(archive)
        unpack_dataset(archive, out)
    print(printable(f"The dataset is in {out}"))
    if card:
        print(printable(f"Licence: {card.licence}"), printable(f"Credit: {card.credit}"), sep="\n")


def _client(server: str, token: str | None = None) -> "Client":
    extras.require("arena")
    from upcurve.arena.hosting.client import Client

    return Client(server, token)


def _cells(traits: Traits) -> tuple[str, ...]:
    counts = (traits.train_examples, traits.test_examples, traits.labels)
    return traits.modality, *(f"{count:,}" for count in counts), size_text(traits.bytes)


def _describe(task: Task) -> None:
    modality, train, test, labels, size = _cells(task.traits)
    print(
        printable(
            f"{task.name}: {modality}, {train} training and {test} test examples of shape "
            f"{task.train.metadata.shape()}, {labels} labels, {size}."
        )
    )
    if reason := task.why_unscorable():
        say(reason)
