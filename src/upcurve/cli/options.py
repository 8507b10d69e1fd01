"""What the parsers of the commands share."""

from argparse import ArgumentParser, _SubParsersAction

from upcurve.data.schema import KINDS, METRICS


def add_command(
    commands: _SubParsersAction, name: str, module: str, summary: str
) -> ArgumentParser:
    parser = commands.add_parser(name, help=summary, description=summary)
    parser.set_defaults(handler=f"{module}:{name}")
    return parser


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
