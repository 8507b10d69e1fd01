"""The arguments of `upcurve arena`. Each command's module is imported when it is called."""

import argparse
import os
from pathlib import Path

from upcurve.cli.options import add_command, add_reading_options

_SUBMISSION = "a folder or zip with model.py, or the name of a ready one such as upcurve"


def add_commands(commands: argparse._SubParsersAction) -> None:
    arena = _group(
        commands, "arena", "Measure AutoML solutions by their curves, or host a contest."
    )
    _add_running(arena)
    _add_hosting(arena)
    _add_datasets(_group(arena, "datasets", "Convert, check and share datasets."))


def _add_running(arena: argparse._SubParsersAction) -> None:
    kit = add_command(
        arena, "kit", "arena_runs", "Write example submissions, a guide and a dataset."
    )
    kit.add_argument("folder", type=Path, metavar="FOLDER")

    run = add_command(arena, "run", "arena_runs", "Run a submission on a dataset, and score it.")
    run.add_argument("submission", metavar="SUBMISSION", help=_SUBMISSION)
    run.add_argument("dataset", metavar="DATASET", help="a folder in the AutoDL format")
    _add_limits(run)

    score = add_command(arena, "score", "arena_results", "Score a folder of predictions.")
    score.add_argument("dataset", metavar="DATASET")
    score.add_argument("folder", type=Path, metavar="DIR")
    score.add_argument("--plot", type=Path, metavar="FILE", help="draw the curve to a .png")

    summary = "Run submissions on datasets in parallel, and rank them."
    compare = add_command(arena, "compare", "arena_runs", summary)
    compare.add_argument("submissions", nargs="+", metavar="SUBMISSION", help=_SUBMISSION)
    compare.add_argument("--on", nargs="+", required=True, dest="datasets", metavar="DATASET")
    _add_limits(compare)

    rank = add_command(arena, "rank", "arena_results", "Rank finished runs by their average rank.")
    summary = "Write one table of dataset traits, solutions and curves."
    export = add_command(arena, "export", "arena_results", summary)
    for parser in (rank, export):
        parser.add_argument(
            "folders", nargs="+", type=Path, metavar="DIR", help="runs, or folders that hold runs"
        )
    export.add_argument(
        "--out", type=Path, metavar="FILE", help="a .csv or .parquet (default: standard output)"
    )
    for parser in (compare, rank):
        parser.add_argument("--paper", action="store_true", help="rank by the paper's measure")
    for parser in (run, score, compare, rank):
        parser.add_argument("--json", action="store_true", help="print the result as JSON")


def _add_hosting(arena: argparse._SubParsersAction) -> None:
    serve = add_command(arena, "serve", "arena_hosting", "Host a blind challenge.")
    team = add_command(arena, "team", "arena_hosting", "Add a team, and print its token.")
    summary = "End the feed-back phase for good, and queue the final runs."
    for parser in (serve, team, add_command(arena, "close", "arena_hosting", summary)):
        parser.add_argument("config", type=Path, metavar="CONFIG", help="the challenge's .toml")
    serve.add_argument("--host", default="127.0.0.1", help="default: this machine only")
    serve.add_argument("--port", type=int, default=8100, help="default: 8100; 0 takes a free one")
    team.add_argument("name", metavar="NAME")
    team.add_argument("--renew", action="store_true", help="replace the team's token")

    submit = add_command(arena, "submit", "arena_hosting", "Send a submission to a challenge.")
    submit.add_argument("submission", metavar="SUBMISSION", help=_SUBMISSION)
    server = os.environ.get("UPCURVE_ARENA_SERVER")
    submit.add_argument(
        "--server",
        default=server,
        required=not server,
        metavar="URL",
        help="default: $UPCURVE_ARENA_SERVER",
    )
    _add_token(submit)
    submit.add_argument("--wait", action="store_true", help="wait for the scores, and print them")


def _add_datasets(datasets: argparse._SubParsersAction) -> None:
    def command(name: str, summary: str) -> argparse.ArgumentParser:
        parser = add_command(datasets, name, "arena_datasets", summary)
        parser.set_defaults(handler=f"arena_datasets:{name}_command")
        return parser

    convert = command("convert", "Write anything that `fit` reads in the AutoDL format.")
    convert.add_argument("data", metavar="DATA")
    convert.add_argument("out", type=Path, metavar="FOLDER", help="new; it names the dataset")
    convert.add_argument("--test", metavar="DATA", help="default: DATA's own test split, if any")
    convert.add_argument(
        "--test-share", type=float, default=0.2, metavar="X", help="else, hold out this (0.2)"
    )
    convert.add_argument("--seed", type=int, metavar="N", help="repeat the test rows' order")
    add_reading_options(convert)

    validate = command("validate", "Read all of a dataset, and say what it holds.")
    add = command("add", "Validate a dataset, and add it to a repository.")
    for parser in (validate, add):
        parser.add_argument("dataset", type=Path, metavar="DATASET", help="a folder or a zip")
    add.add_argument("--licence", "--license", default="", help="its terms, such as CC-BY-4.0")
    add.add_argument("--credit", default="", help="who made and labelled it")
    add.add_argument("--description", default="")
    add.add_argument("--name", default="", help="default: the dataset's own")
    _add_token(add)

    listing = command("list", "List a repository's datasets.")
    listing.add_argument("--json", action="store_true", help="print the result as JSON")
    get = command("get", "Download a dataset from a repository.")
    get.add_argument("name", metavar="NAME")
    get.add_argument("--out", type=Path, metavar="FOLDER", help="a new folder (default: NAME)")
    for parser in (add, listing, get):
        place = parser.add_mutually_exclusive_group()
        place.add_argument("--repository", type=Path, metavar="FOLDER", help="default: your own")
        place.add_argument("--server", metavar="URL", help="use a challenge's public datasets")


def _add_token(parser: argparse.ArgumentParser) -> None:
    token = os.environ.get("UPCURVE_ARENA_TOKEN")
    parser.add_argument("--token", default=token, help="default: $UPCURVE_ARENA_TOKEN")


def _add_limits(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="a new folder for the results")
    add("--time", default="20m", metavar="T", help="each run's budget (default: 20m)")
    add("--stop-after", metavar="T", help="stop early, without telling the submission")
    add("--setup-time", metavar="T", help="for building the model (default: the budget, 1m to 20m)")
    add("--cpus", type=int, metavar="N", help="cores for each run (default: an equal share)")
    add("--memory", metavar="SIZE", help="for each run, such as 8G")
    add("--disk", metavar="SIZE", help="for each run's scratch files (default: up to 4G)")
    add("--gpu", action="store_true", help="let submissions use the NVIDIA GPUs")
    add("--no-sandbox", dest="sandbox", action="store_false", help="only for code that you trust")


def _group(
    commands: argparse._SubParsersAction, name: str, summary: str
) -> argparse._SubParsersAction:
    parser = commands.add_parser(name, help=summary, description=summary)
    return parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
