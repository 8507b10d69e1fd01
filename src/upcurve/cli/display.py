"""The live display of a run on a terminal."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from upcurve.cli.terminal import printable
from upcurve.engine.messages import describe_score
from upcurve.engine.supervisor import Supervisor


@contextmanager
def live_display(supervisor: Supervisor) -> Iterator[None]:
    """Lines written to standard error meanwhile appear above it."""
    console = Console(stderr=True, markup=False, emoji=False, highlight=False)
    with Live(console=console, get_renderable=lambda: _status(supervisor), transient=True):
        yield


def _status(supervisor: Supervisor) -> Table:
    total = supervisor.end - supervisor.began
    left = max(0, supervisor.end - time.monotonic())
    minutes, seconds = divmod(round(left), 60)
    blend = supervisor.history.blend
    clock = Table.grid(padding=(0, 2))
    clock.add_row(f"{minutes}:{seconds:02}", ProgressBar(total, total - left, width=30))
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim")
    table.add_row()
    table.add_row("Time left", clock)
    table.add_row("Best so far", Text(describe_score(blend.score) if blend else "none yet", "bold"))
    for index, activity in enumerate(supervisor.activities()):
        table.add_row("" if index else "Working on", Text(printable(activity)))
    return table
