"""The command line: arguments in, exit code out. Each command imports its own libraries."""

import argparse
import io
import sys
import time
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

from upcurve import startup
from upcurve.cli import arena
from upcurve.cli.options import add_command, add_reading_options
from upcurve.cli.terminal import say, silence
from upcurve.data.schema import ALL_METRICS
from upcurve.errors import InputError, UpcurveError
from upcurve.pretrained.catalogue import ENCODERS

_MODEL_HELP = "a run folder or an exported model"


def main() -> int:
    # The interpreter has been computing without pause since the command began.
    began = time.monotonic() - min(time.process_time(), 0.5)
    arguments = _parser().parse_args(namespace=argparse.Namespace(began=began))
    startup.own_process()
    if isinstance(sys.stdout, io.TextIOWrapper):  # Results are UTF-8 in every locale.
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        resolve_name(f"upcurve.cli.{arguments.handler}")(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # As after `| head`.
        silence(sys.stdout)
    except (UpcurveError, OSError) as error:
        say(f"upcurve: {' '.join(str(error).splitlines())}")
        return 2 if isinstance(error, InputError | OSError) else 1
    except KeyboardInterrupt:
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("upcurve", description="Any-time AutoML for raw data.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    command = partial(add_command, commands)

    command("demo", "demo", "Train and test on handwritten digits, with nothing to download.")

    fit = command("fit", "train", "Train until the time is up. Ctrl-C keeps the best model so far.")
    add = fit.add_argument
    add(
        "data",
        metavar="DATA",
        help="a table, a folder of class folders, an .npz or an AutoDL dataset",
    )
    add_reading_options(fit)
    add(
        "--time", default="60s", help="wall time for the whole command: 90s, 10m, 2h (default: 60s)"
    )
    add("--out", type=Path, metavar="RUN", help="a new folder for the run (default: upcurve-run)")
    add("--metric", choices=ALL_METRICS, metavar="NAME", help=", ".join(ALL_METRICS))
    add("--seed", type=int, default=0, metavar="N", help="for the split and the learners")
    add("--cpus", type=int, metavar="N", help="cores to use (default: all)")
    add("--gpus", type=int, metavar="N", help="GPUs to use (default: all)")
    add("--memory", metavar="SIZE", help="a limit such as 8G (default: 80%% of the machine's)")
    add(
        "--no-pretrained", dest="pretrained", action="store_false", help="use no downloaded weights"
    )
    add(
        "--searcher",
        metavar="NAME",
        help="how to search for networks: cost-aware (default), ucb, ucb-pe, bucb, greedy, "
        "greedy-best, random, or MODULE:CLASS",
    )
    add("--ray", metavar="ADDRESS", help="train on this Ray cluster")
    add("--predict-time", metavar="TIME", help="the most time to predict one example, such as 5ms")

    resume = command("resume", "train", "Go on training a run.")
    resume.add_argument("run", type=Path, metavar="RUN")
    resume.add_argument(
        "--time", metavar="EXTRA", help="default: the rest of the last budget, or all of it again"
    )
    resume.add_argument("--data", metavar="MOVED", help="where the training data is now")
    resume.add_argument("--ray", metavar="ADDRESS", help="train on this Ray cluster")

    predict = command("predict", "apply", "Write a run's predictions as CSV.")
    evaluate = command("evaluate", "apply", "Score a run on labelled data.")
    for subparser in (predict, evaluate):
        subparser.add_argument("run", type=Path, metavar="RUN", help=_MODEL_HELP)
        subparser.add_argument("data", metavar="DATA")
    predict.add_argument(
        "--out",
        type=Path,
        metavar="FILE",
        help="a .csv or .parquet file (default: standard output)",
    )
    evaluate.add_argument("--json", action="store_true", help="print one JSON object")

    add = command("report", "report", "Write one HTML page that explains a run.").add_argument
    add("run", type=Path, metavar="RUN")
    add("--out", type=Path, metavar="FILE", help="default: RUN.html")
    add("--data", metavar="MOVED", help="where the training data is now")

    export = command("export", "export", "Write one file with just what predicting needs.")
    export.add_argument("run", type=Path, metavar="RUN")
    export.add_argument("file", type=Path, metavar="FILE", help="such as model.upcurve")

    add = command("serve", "serve", "Answer HTTP requests with a run's latest model.").add_argument
    add("run", type=Path, metavar="RUN", help=_MODEL_HELP)
    add("--host", default="127.0.0.1", help="where to listen (default: this machine only)")
    add("--port", type=int, default=8000, help="default: 8000; 0 takes any that is free")
    add("--max-size", default="32M", metavar="SIZE", help="of one request (default: 32M)")
    add(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="a name that requests may use, as through a proxy",
    )

    download = command("download", "download", "Get the pretrained encoders ready ahead of time.")
    download.add_argument(
        "encoders", nargs="*", metavar="NAME", help=f"any of {', '.join(ENCODERS)} (default: all)"
    )
    arena.add_commands(commands)
    return parser
