"""The arguments of `upcurve arena`. Each command's module is imported when it is called."""

import argparse
from pathlib import Path

_SUBMISSION = "a folder or zip with model.py, or the name of a ready one such as upcurve"


def add_commands(commands: argparse._SubParsersAction) -> None:
    arena = _group(
        commands, "arena", "Measure AutoML solutions by their curves, or host a contest."
    )
    _add_running(arena)


def _add_running(arena: argparse._SubParsersAction) -> None:
    run = _command(arena, "run", "arena_runs", "Run a submission on a dataset, and score it.")
    run.add_argument("submission", metavar="SUBMISSION", help=_SUBMISSION)
    run.add_argument("dataset", metavar="DATASET", help="a folder in the AutoDL format")
    _add_limits(run)

    score = _command(arena, "score", "arena_results", "Score a folder of predictions.")
    score.add_argument("dataset", metavar="DATASET")
    score.add_argument("folder", type=Path, metavar="DIR")
    score.add_argument("--plot", type=Path, metavar="FILE", help="draw the curve to a .png")

    summary = "Run submissions on datasets in parallel, and rank them."
    compare = _command(arena, "compare", "arena_runs", summary)
    compare.add_argument("submissions", nargs="+", metavar="SUBMISSION", help=_SUBMISSION)
    compare.add_argument("--on", nargs="+", required=True, dest="datasets", metavar="DATASET")
    _add_limits(compare)

    rank = _command(arena, "rank", "arena_results", "Rank finished runs by their average rank.")
    summary = "Write one table of dataset traits, solutions and curves."
    export = _command(arena, "export", "arena_results", summary)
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


def _command(
    commands: argparse._SubParsersAction, name: str, module: str, summary: str
) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=summary, description=summary)
    parser.set_defaults(handler=f"{module}:{name}")
    return parser
