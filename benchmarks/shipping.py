"""Time what users do with a finished run: load, predict, export, report and serve.

    python benchmarks/shipping.py RUN DATA

DATA is a table, arrays or a folder of media that RUN can predict. Run nothing else meanwhile.
"""

import base64
import compileall
import http.client
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import upcurve
from upcurve.data.columns import typed_table
from upcurve.data.media import references
from upcurve.data.sources import open_data

UPCURVE = [sys.executable, "-m", "upcurve"]
SINGLES, BATCH = 300, 1000
#: What was timed, and the result.
Figure = tuple[str, str]


def timed(calls: Iterable[Callable[[], object]]) -> list[float]:
    seconds = []
    for call in calls:
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    return seconds


def command(*arguments: object, times: int = 1) -> float:
    words = [*UPCURVE, *map(str, arguments)]
    call = partial(subprocess.run, words, check=True, capture_output=True)
    return statistics.median(timed([call] * times))


def latency(name: str, calls: Iterable[Callable[[], object]]) -> Figure:
    seconds = timed(calls)
    median, slow = statistics.median(seconds), statistics.quantiles(seconds, n=100)[-1]
    return f"{name}, median and 99th percentile", f"{1e3 * median:.1f} ms, {1e3 * slow:.1f} ms"


def time_server(run: Path, rows: list[Any]) -> Iterator[Figure]:
    with subprocess.Popen([*UPCURVE, "serve", run, "--port=0"], stdout=subprocess.PIPE) as server:
        try:
            port = int(re.search(rb":(\d+)", server.stdout.readline())[1])
            connection = http.client.HTTPConnection("127.0.0.1", port)

            def post(rows: list[Any]) -> None:
                connection.request("POST", "/predict", json.dumps({"rows": rows}).encode())
                assert len(json.load(connection.getresponse())["predictions"]) == len(rows)

            post(rows[:1])
            yield latency("`serve`, one row", (partial(post, [row]) for row in rows[:SINGLES]))
            [seconds] = timed([partial(post, rows)])
            yield "`serve`, many rows", f"{len(rows) / seconds:,.0f} a second"
        finally:
            server.terminate()


def figures(run: Path, data: Path) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "model.upcurve")
        seconds = command("export", run, file)
        yield "`upcurve export`", f"{seconds:.2f} s, {file.stat().st_size / 1e6:.1f} MB"
        yield "`upcurve report`", f"{command('report', run, '--out', Path(folder, 'page')):.1f} s"
        model = upcurve.load(file)
        seconds = statistics.median(timed([partial(upcurve.load, file)] * 3))
        yield "`load`, after imports", f"{seconds:.2f} s"

    raw = open_data(data, "test")
    if raw.files:
        given = [raw.base / name for name in raw.files[:100]]
        rows = [base64.b64encode(path.read_bytes()).decode() for path in given]
    elif data.suffix == ".npz":
        given = list(references(raw.table.column(0)[:BATCH]))
        rows = [array.tolist() for array in given]
    else:
        table, _ = typed_table(raw.part(0, BATCH), model.schema.fields)
        rows = [{n: v if v == v else None for n, v in row.items()} for row in table.to_pylist()]
        given = rows
    yield latency("`predict`, one row", (partial(model.predict, [x]) for x in given[:SINGLES]))
    [seconds] = timed([partial(model.predict, given)])
    yield "`predict`, many rows", f"{len(given) / seconds:,.0f} a second"
    yield from time_server(run, rows)
    yield "Members", ", ".join(name for _, name in model.describe())


def main(run: Path, data: Path) -> None:
    compileall.compile_dir(Path(upcurve.__file__).parent, quiet=1)
    print(f"| `upcurve --help` | {command('--help', times=9):.2f} s |")
    for name, value in figures(run, data):
        print(f"| {name} | {value} |", flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
