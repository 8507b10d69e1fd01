"""Race Upcurve against other AutoML tools and an expert's scripts.

    UPCURVE_DATA=folder python benchmarks/race.py RESULTS [DATASET ...]

RESULTS keeps each rival's environment and every finished run, and only what is missing is run.
docs/race.md has the method. Run nothing else meanwhile.
"""

import argparse
import compileall
import os
import shutil
import sys
from pathlib import Path

from racing import report, tools
from racing.courses import COURSES, Course
from racing.heats import PREDICTIONS, Heat, folder_of, kept_heats, run_heat
from racing.standings import Standings
from racing.tools import LONG, RIVALS, SHORT, UPCURVE

import upcurve

#: Upcurve is run at each of these until it has matched every rival.
BUDGETS = (2, 4, 6, 8, 10, SHORT, 30, 45, LONG)


def race_rivals(course: Course, folder: Path, environments: Path) -> None:
    done = {(heat.tool, heat.budget) for heat in kept_heats(folder)}
    for rival in (rival for rival in RIVALS if course.kind in rival.kinds):
        budgets = [budget for budget in rival.budgets if (rival.name, budget) not in done]
        program = tools.made_ready(rival, environments) if budgets else ()
        for budget in budgets:
            own = folder_of(folder, rival.name, budget)
            files = folder / "tables/train.csv", folder / "tables/test.csv", own / PREDICTIONS
            command = [*program, course.kind, str(budget), *map(str, files)]
            announce(course, run_heat(rival.name, budget, [command], own))


def race_upcurve(course: Course, folder: Path) -> None:
    done = {heat.budget for heat in kept_heats(folder) if heat.tool == UPCURVE}
    for budget in (budget for budget in BUDGETS if budget not in done):
        if budget in (SHORT, LONG) or not Standings(course, folder).is_won:
            own = folder_of(folder, UPCURVE, budget)
            commands = tools.upcurve_commands(budget, folder / "tables", own / PREDICTIONS)
            announce(course, run_heat(UPCURVE, budget, commands, own))


def announce(course: Course, heat: Heat) -> None:
    outcome = heat.failure or f"{heat.seconds:.1f} s"
    print(f"{course.name}: {heat.tool}, budget {heat.budget:g} s: {outcome}", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("results", type=Path, metavar="RESULTS")
    parser.add_argument("datasets", nargs="*", metavar="DATASET", default=list(COURSES))
    parser.add_argument("--data", type=Path, default=os.environ.get("UPCURVE_DATA"))
    parser.add_argument("--only", choices=("upcurve", "rivals"), help="run no one else")
    parser.add_argument("--again", action="store_true", help="discard their kept runs first")
    arguments = parser.parse_intermixed_args()
    if arguments.data is None:
        parser.error("set UPCURVE_DATA or give --data")
    if unknown := set(arguments.datasets) - COURSES.keys():
        parser.error(f"{', '.join(unknown)}: not among {', '.join(COURSES)}")
    results, courses = arguments.results.resolve(), [COURSES[name] for name in arguments.datasets]
    compileall.compile_dir(Path(upcurve.__file__).parent, quiet=1)
    for course in courses:
        folder = results / course.name
        course.lay_out(arguments.data, folder / "tables")
        for heat in kept_heats(folder) if arguments.again else ():
            if arguments.only in (None, "upcurve" if heat.tool == UPCURVE else "rivals"):
                shutil.rmtree(folder_of(folder, heat.tool, heat.budget))
        if arguments.only != "upcurve":
            race_rivals(course, folder, results / "envs")
        if arguments.only != "rivals":
            race_upcurve(course, folder)
    standings = [Standings(course, results / course.name) for course in courses]
    (results / "race.png").write_bytes(report.curves(standings))
    print(*report.tables(standings), report.versions(results / "envs"), sep="\n\n")


if __name__ == "__main__":
    main()
