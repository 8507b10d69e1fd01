"""The options that say how to read labelled data."""

from argparse import ArgumentParser

from upcurve.data.schema import KINDS, METRICS


def add_reading_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--label",
        action="append",
        default=[],
        metavar="COLUMN",
        help="the target (default: label); repeat for multi-label",
    )
    add("--task", choices=list(METRICS), help="default: inferred from the labels")
    add(
        "--kind",
        action="append",
        default=[],
        metavar="COLUMN=KIND",
        help=f"read a column as {', '.join(KINDS)}",
    )
    add("--group", metavar="COLUMN", help="keep rows with one value on one side of every split")
    add("--series", metavar="COLUMN", help="in a long table, the column that names each series")
    add(
        "--order",
        metavar="COLUMN",
        help="with --series, the time of each row (default: file order)",
    )
