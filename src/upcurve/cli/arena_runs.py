"""The commands `arena kit`, `arena run` and `arena compare`."""

import signal
import threading
from argparse import Namespace
from collections import Counter
from functools import partial
from importlib import import_module
from itertools import product
from pathlib import Path

from upcurve.arena import sandbox
from upcurve.arena.limits import Limits, size_text
from upcurve.arena.results import RESULT, Result
from upcurve.arena.runner import LOG, Cores, Runner
from upcurve.arena.scoring import Curve
from upcurve.arena.submission import Submission
from upcurve.arena.submissions import write_starting_kit
from upcurve.arena.task import Task
from upcurve.cli.arena_results import describe_curve, print_ranking
from upcurve.cli.terminal import printable, say
from upcurve.errors import InputError, UpcurveError, some
from upcurve.files import check_is_new
from upcurve.hardware import available_cores
from upcurve.units import parse_duration


def kit(arguments: Namespace) -> None:
    write_starting_kit(arguments.folder)
    print(printable(f"The starting kit is in {arguments.folder}. Begin with its README.md."))


def run(arguments: Namespace) -> None:
    submission, task = Submission.find(arguments.submission), Task(arguments.dataset)
    out = arguments.out
    check_is_new(out)
    runner = _runner(arguments, arguments.cpus)
    if reason := task.why_unscorable():
        say(f"{reason} Predictions are saved all the same.")

    def report(curve: Curve) -> None:
        say(f"{curve.times[-1]:8.2f} s  NAUC {curve.nauc[-1]:7.4f}  BAC {curve.bac[-1]:7.4f}")

    # Matplotlib loads while the submission does, so that the plot is no wait at the end.
    threading.Thread(target=import_module, args=("upcurve.arena.plots",)).start()
    result = runner.run(submission, task, out, on_score=report)
    if arguments.json:
        print((out / RESULT).read_text("utf-8"), end="", flush=True)
    else:
        print(printable(f"Status: {result.status}. {result.message}"), flush=True)
        if result.curve:
            print(describe_curve(result.curve), flush=True)
    _draw(result, out)
    if not result.predictions:
        raise UpcurveError(
            f"The submission made no prediction ({result.status}). Its output is in {out / LOG}."
        )
    say(f"The predictions and the submission's output are in {out}")


def compare(arguments: Namespace) -> None:
    submissions = list(map(Submission.find, arguments.submissions))
    tasks, out = list(map(Task, arguments.datasets)), arguments.out
    for names in ([s.name for s in submissions], [task.name for task in tasks]):
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(f"The name {some(repeated)} is there twice. Each needs its own.")
    check_is_new(out)
    for submission in submissions:
        submission.check()
    for task in tasks:
        task.answers()
    pairs = list(product(submissions, tasks))
    share = None if arguments.gpu else max(1, available_cores() // len(pairs))
    runner = _runner(arguments, share if arguments.cpus is None else arguments.cpus)

    def run_pair(submission: Submission, task: Task, cores: Cores) -> Result | None:
        if runner.stop.is_set():
            return None
        result = runner.run(submission, task, out / submission.name / task.name, cores)
        assert result.curve
        say(f"{submission.name} on {task.name}: {result.status}, ALC {result.curve.alc:.4f}")
        return result

    results = list(filter(None, runner.in_parallel([partial(run_pair, *pair) for pair in pairs])))
    if runner.stop.is_set():
        raise KeyboardInterrupt
    print_ranking(results, arguments)
    _draw_together(results, out)


def _runner(arguments: Namespace, cores: int | None) -> Runner:
    sizes = arguments.memory, arguments.disk
    limits = Limits.of(arguments.time, cores, *sizes, arguments.setup_time, arguments.gpu)
    stop_after = None if arguments.stop_after is None else parse_duration(arguments.stop_after)
    obstacle = sandbox.obstacle() if arguments.sandbox else "--no-sandbox was given"
    if obstacle:
        say(
            f"Running without a sandbox, because {obstacle}. The submission can read and change "
            "your files, the solution among them, and reach the network."
        )
    say(
        f"Each run has {limits.seconds:g} s, {limits.cores} core{'s' * (limits.cores > 1)}, "
        f"{size_text(limits.memory)} of memory and {size_text(limits.disk)} of disk."
    )
    runner = Runner(limits, not obstacle, stop_after)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: runner.stop.set())
    return runner


def _draw(result: Result, out: Path) -> None:
    from upcurve.arena.plots import plot_run

    if result.curve:
        picture = plot_run(result.curve, f"{result.submission} on {result.dataset.name}")
        (out / f"learning-curve-{result.dataset.name}.png").write_bytes(picture)


def _draw_together(results: list[Result], out: Path) -> None:
    from upcurve.arena.plots import COLOURS, Line, plot

    for name in dict.fromkeys(result.dataset.name for result in results):
        curves = [(r.submission, r.curve) for r in results if r.dataset.name == name and r.curve]
        lines = [
            Line(curve, COLOURS[place % len(COLOURS)], f"{submission}: {curve.alc:.4f}")
            for place, (submission, curve) in enumerate(curves)
        ]
        picture = plot(lines, lines[0].curve.budget, "png", f"{name}: learning curves and ALC")
        (out / f"learning-curves-{name}.png").write_bytes(picture)
