"""The command `report`."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from upcurve import startup
from upcurve.cli.terminal import printable, say

startup.import_arrow()

from upcurve.data.sources import open_data  # noqa: E402
from upcurve.model.model import Model  # noqa: E402
from upcurve.report.page import check_destination, make_report  # noqa: E402
from upcurve.report.record import read_run  # noqa: E402


def report(arguments: Namespace) -> None:
    run = arguments.run.expanduser()
    parts, record = read_run(run)
    # Beside the run and not in it: the page quotes examples, and the folder may be shared.
    out = arguments.out or Path(f"{run.resolve()}.html")
    check_destination(out)
    if record and arguments.data:
        record = replace(record, data=open_data(arguments.data, "train"))
    page = make_report(Model(parts), record)
    page.save(out)
    if page.gap:
        say(page.gap + " If it has moved, say where with --data." * bool(record))
    print(printable(f"The report is in {out}"))
