"""The control for `search.py`: the network that Upcurve would start with, and nothing else.

It trains on every row, on all cores, in one schedule that ends at the deadline. There is no
validation, no saving and no early model. It prints its test accuracy, which is off the clock.
"""

import math
import sys
from pathlib import Path

import numpy as np

from upcurve.allowance import Allowance, Cores
from upcurve.context import Context
from upcurve.data import labels
from upcurve.data.columns import typed_table
from upcurve.data.prepare import prepare
from upcurve.data.schema import Reading
from upcurve.data.sources import open_data
from upcurve.hardware import available_cores
from upcurve.learners.base import Lesson
from upcurve.learners.specs import ConvNet
from upcurve.search.entry import Means
from upcurve.search.portfolio import portfolio


def main(data: str, deadline: float, seconds: float, seed: int) -> None:
    context = Context(Path(), Cores(available_cores()))
    dataset = prepare(open_data(data, "train"), Reading(seed=seed)).dataset
    entries = portfolio(dataset.profile, Means(seconds * context.cores.count, False, False))
    candidate = next(e.candidate for e in entries if isinstance(e.candidate.learner, ConvNet))
    view, target = candidate.views[0].open(context), dataset.schema.target
    learner = candidate.learner.open(target, context)
    state, x = view.fit(view.extract(dataset.table).values)
    lesson = Lesson(x, dataset.y, x[:0], dataset.y[:0], seed=seed)
    fitted = learner.fit(lesson, Allowance(context.cores, math.inf, deadline))

    test = open_data(data, "test")
    values = view.extract(typed_table(test, dataset.schema.fields)[0]).values
    scores = learner.predictor(fitted.state)(view.transform(state, values))
    print(np.mean(scores.argmax(axis=1) == labels.encode(test, target)[0].argmax(axis=1)))


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]), float(sys.argv[3]), int(sys.argv[4]))
