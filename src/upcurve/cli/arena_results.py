"""The commands `arena score`, `arena rank` and `arena export`."""

import json
from argparse import Namespace
from collections.abc import Sequence

from msgspec import structs

from upcurve.arena.predictions import START, find_predictions, read_prediction, score_folder
from upcurve.arena.ranking import standings
from upcurve.arena.results import Result, find_results
from upcurve.arena.scoring import Curve
from upcurve.arena.task import Task
from upcurve.cli.terminal import printable, say
from upcurve.errors import InputError


def score(arguments: Namespace) -> None:
    task, folder = Task(arguments.dataset), arguments.folder
    if arguments.plot and arguments.plot.suffix.lower() != ".png":
        raise InputError(f"--plot takes a .png file, and not {str(arguments.plot)!r}.")
    if not (folder / START).exists():
        _score_untimed(task, arguments)
        return
    curve = score_folder(task, folder)
    if arguments.json:
        areas = {"alc": curve.alc, "alc_paper": curve.alc_paper}
        first = {"first_prediction": curve.first_prediction}
        print(json.dumps(areas | first | structs.asdict(curve)))
    else:
        points = zip(curve.times, curve.nauc, curve.bac, strict=True)
        rows = [(f"{seconds:.2f}", f"{nauc:.4f}", f"{bac:.4f}") for seconds, nauc, bac in points]
        print_table([("seconds", "NAUC", "BAC"), *rows])
        print(describe_curve(curve))
    if arguments.plot:
        from upcurve.arena.plots import plot_run

        arguments.plot.write_bytes(plot_run(curve, task.name))


def _score_untimed(task: Task, arguments: Namespace) -> None:
    folder, solution, curve = arguments.folder, task.answers(), Curve(0)
    if not (paths := find_predictions(folder, task.name)):
        raise InputError(f"{str(folder)!r} is not an arena run: it has no {START} or predictions.")
    for path in paths.values():
        curve.add(0, solution, read_prediction(path, solution.shape))
    say(f"{str(folder)!r} has no {START}, so its predictions have no times, no curve and no ALC.")
    if arguments.json:
        print(json.dumps({"alc": None, "alc_paper": None, "nauc": curve.nauc, "bac": curve.bac}))
    else:
        points = zip(paths, curve.nauc, curve.bac, strict=True)
        rows = [(str(number), f"{nauc:.4f}", f"{bac:.4f}") for number, nauc, bac in points]
        print_table([("prediction", "NAUC", "BAC"), *rows])


def describe_curve(curve: Curve) -> str:
    if not (count := len(curve.times)):
        return "ALC 0, with no prediction."
    return (
        f"ALC {curve.alc:.4f} ({curve.alc_paper:.4f} by the paper's measure), with {count} "
        f"prediction{'s' * (count > 1)}: the first at {curve.times[0]:.2f} s, and the last with "
        f"NAUC {curve.nauc[-1]:.4f}."
    )


def rank(arguments: Namespace) -> None:
    print_ranking(find_results(arguments.folders), arguments)


def print_ranking(results: Sequence[Result], arguments: Namespace) -> None:
    datasets = sorted({result.dataset.name for result in results})
    scores: dict[str, list[float | None]] = {}
    for result in results:
        name = result.dataset.name
        first = next(other for other in results if other.dataset.name == name)
        if (first.dataset, first.limits.seconds) != (result.dataset, result.limits.seconds):
            raise InputError(f"The runs on {name!r} differ in their data or their budget.")
        if not (curve := result.curve):
            raise InputError(f"The runs on {name!r} have no scores, so they cannot be ranked.")
        row = scores.setdefault(result.submission, [None] * len(datasets))
        if row[datasets.index(name)] is not None:
            raise InputError(f"There are two runs of {result.submission!r} on {name!r}.")
        row[datasets.index(name)] = curve.alc_paper if arguments.paper else curve.alc
    table = standings(scores)
    if arguments.json:
        entries = [
            {
                "submission": entry,
                "average_rank": average,
                "ranks": dict(zip(datasets, ranks, strict=True)),
                "alc": dict(zip(datasets, scores[entry], strict=True)),
            }
            for entry, average, ranks in table
        ]
        print(json.dumps(entries))
        return
    rows = [("submission", "average rank", *datasets)]
    for entry, average, ranks in table:
        areas = ("none" if area is None else f"{area:.4f}" for area in scores[entry])
        cells = (f"{area} ({place})" for area, place in zip(areas, ranks, strict=True))
        rows.append((entry, f"{average:.2f}", *cells))
    print_table(rows)


def export(arguments: Namespace) -> None:
    import pyarrow as pa

    from upcurve.arena.export import table_rows
    from upcurve.cli.output import write_tables

    if (out := arguments.out) and out.is_file() and out.suffix not in (".csv", ".parquet"):
        raise InputError(f"--out {str(out)!r} exists, and is not a table. Name a new file.")
    rows = [row for result in find_results(arguments.folders) for row in table_rows(result)]
    write_tables(iter([pa.Table.from_pylist(rows)]), out)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    cells = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
