"""How soon a misbehaving submission is ended: python benchmarks/arena_limits.py DATASET

Each submission predicts once, and prints the time at which it passes a limit. Each one stops by
itself, and stays small, even if nothing ends it.
"""

import argparse
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

LIMITS = ["--time", "2", "--memory", "1G", "--disk", "512M"]
MODEL = """
import os, signal, time
import numpy as np

def mark(later=0):
    os.write(1, f"{{time.time() + later}}\\n".encode())

class Model:
    done_training = has_predicted = False

    def __init__(self, metadata):
        self.labels = metadata.get_output_size()

    def train(self, dataset, remaining_time_budget):
        pass

    def test(self, dataset, remaining_time_budget):
        scores = np.zeros((len(dataset), self.labels))
        if self.has_predicted:
{case}
            time.sleep(10)
        self.has_predicted = True
        return scores
"""
CASES = {
    "sleeps, ignoring SIGTERM": """
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        mark(remaining_time_budget)""",
    "spins in 32 processes": """
        mark(remaining_time_budget)
        end = time.time() + 10
        for _ in range(5): os.fork()
        while time.time() < end: pass
        os._exit(0)""",
    "raises": "mark(); raise RuntimeError",
    "segfaults": "mark(); os.kill(os.getpid(), signal.SIGSEGV)",
    "forks 512 spinning processes": """
        mark()
        end = time.time() + 10
        for _ in range(9): os.fork()
        while time.time() < end: pass
        os._exit(0)""",
    "fills memory": """
        held = [np.ones(900 << 17)]
        mark()
        held.append(np.ones(1100 << 17))""",
    "fills the disk": """
        with open("big", "wb") as file:
            for megabytes in range(1024):
                if megabytes == 510: mark()
                file.write(b"x" * (1 << 20))""",
    "returns NaN": "mark(); return scores + np.nan",
    "returns a wrong shape": "mark(); return scores[1:]",
    "behaves": "mark(); return None",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    dataset = parser.parse_args().dataset
    print(f"{'The submission':<30}{'status':<20}{'printed':>8}{'exited':>8}  (seconds late)")
    for name, case in CASES.items():
        with tempfile.TemporaryDirectory() as scratch:
            code = textwrap.indent(textwrap.dedent(case), " " * 12)
            Path(scratch, "model.py").write_text(MODEL.format(case=code))
            out = Path(scratch, "out")
            command = [sys.executable, "-m", "upcurve", "arena", "run", scratch, dataset]
            with subprocess.Popen(
                [*command, "--out", str(out), *LIMITS],
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                text=True,
            ) as arena:
                assert arena.stdout
                status = arena.stdout.readline().removeprefix("Status: ").partition(".")[0]
                printed = time.time()
                arena.communicate()
            passed = float((out / "log.txt").read_text().split()[0])
            print(f"{name:<30}{status:<20}{printed - passed:8.2f}{time.time() - passed:8.2f}")


if __name__ == "__main__":
    main()
