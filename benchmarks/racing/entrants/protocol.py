"""What every rival's script is given and hands back. Each runs in its own environment."""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Heat:
    kind: str
    seconds: float
    #: The features and a column `label`. Text is in `text`, and the paths of media in `file`.
    train: pd.DataFrame
    test: pd.DataFrame
    out: Path

    @property
    def features(self) -> pd.DataFrame:
        return self.train.drop(columns="label")

    def answer(self, classes: list[str], probabilities: np.ndarray) -> None:
        """In the form that `upcurve predict` writes."""
        columns = [f"p_{name}" for name in classes]
        pd.DataFrame(probabilities, columns=columns).to_csv(self.out, index=False)


def read_heat() -> Heat:
    parser = argparse.ArgumentParser()
    parser.add_argument("kind")
    parser.add_argument("seconds", type=float)
    for name in ("train", "test", "out"):
        parser.add_argument(name, type=Path)
    given = parser.parse_args()
    train, test = (
        pd.read_csv(file, dtype={"label": str}, low_memory=False)
        for file in (given.train, given.test)
    )
    return Heat(given.kind, given.seconds, train, test, given.out)
