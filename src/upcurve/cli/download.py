"""The command `download`."""

from argparse import Namespace

from upcurve.cli.terminal import say
from upcurve.errors import InputError, some
from upcurve.pretrained import store
from upcurve.pretrained.catalogue import ENCODERS, GRAPH


def download(arguments: Namespace) -> None:
    if unknown := [name for name in arguments.encoders if name not in ENCODERS]:
        raise InputError(f"There is no encoder {some(unknown)}. Choose from {', '.join(ENCODERS)}.")
    folder = store.store_folder()
    for name in arguments.encoders or ENCODERS:
        say(f"{name}: {ENCODERS[name].hub_name} ({ENCODERS[name].licence})")
        store.download(name, folder)
        if not (folder / name / GRAPH).exists():
            from upcurve.pretrained.convert import convert

            convert(name, folder)
    print(f"The encoders are in {folder}")
