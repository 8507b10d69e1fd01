"""Floors well under the benchmark's figures: these catch a broken path, and time nothing."""

import subprocess
import sys
from pathlib import Path

import pytest

BENCHMARK = Path(__file__).parents[1] / "benchmarks" / "run.py"


@pytest.mark.parametrize(
    ("run", "floor"),
    [
        ("shelter:6", 0.65),
        ("yeast:5", 0.33),
        ("thucnews:5", 0.83),
        ("goemotions:8", 0.3),
        ("flowers:8", 0.75),
        ("fsdd:8", 0.6),
        ("ucf9:10", 0.7),
        ("japanese_vowels:3", 0.94),
    ],
)
def test_the_benchmark_reaches_a_floor(data_folder, encoders, run, floor):
    table = subprocess.check_output(
        [sys.executable, BENCHMARK, "--data", data_folder, run], text=True
    )
    header, _, row = ([cell.strip() for cell in line.split("|")] for line in table.splitlines())
    assert float(row[header.index("Test score")]) > floor
