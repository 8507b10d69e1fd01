"""The command `export`."""

from argparse import Namespace

from upcurve import startup
from upcurve.cli.terminal import printable

startup.import_arrow()

from upcurve.model.parts import read_parts  # noqa: E402


def export(arguments: Namespace) -> None:
    read_parts(arguments.run).export(arguments.file)
    size = arguments.file.stat().st_size
    print(printable(f"The model is in {arguments.file} ({size / 1e6:,.2f} MB)"))
