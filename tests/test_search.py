"""Real runs that search, and real runs under a cap on prediction time."""

import numpy as np
import pytest
from helpers import chirps, events, moving_squares, people, ramps, sentences, stripes, until
from msgspec.structs import replace

import upcurve
from upcurve.engine import executor
from upcurve.search.morphisms import deepen
from upcurve.search.searcher import Proposal, Searcher


class Deeper(Searcher):
    is_parallel = False

    def ask(self, question):
        if question.pending:
            return None
        parent = question.parents[-1]
        assert parent in self.results
        graph = deepen(parent.network.graph, after=0, kernel=1)
        return Proposal(parent, replace(parent.network, graph=graph), ("deeper",))


@pytest.mark.parametrize(
    ("make", "searcher"),
    [
        (stripes, "ucb-pe"),
        (chirps, "greedy"),
        (moving_squares, "bucb"),
        (sentences, "ucb"),
        (ramps, f"{__name__}:Deeper"),
    ],
)
def test_on_every_grid_a_child_goes_on_from_its_parent(make, searcher, tmp_path):
    estimator = upcurve.Classifier(time=24, out=tmp_path, searcher=searcher, pretrained=False)
    run = estimator.start(*make(120))
    try:
        until(lambda: run.done or any(trial["moves"] for trial in events(tmp_path, "trial")))
    finally:
        run.stop()
    trials = {trial["number"]: trial for trial in events(tmp_path, "trial")}
    child = next(trial for trial in trials.values() if trial["moves"])
    parent = trials[child["parent"]]
    assert child["candidate"]["learner"] != parent["candidate"]["learner"]
    assert child["training"] == pytest.approx(parent["training"] + child["work"], abs=0.1)
    assert not events(tmp_path, "failed")


def test_the_cap_on_prediction_time_holds(tmp_path):
    table, cap = people(4000), 1e-5
    model = upcurve.Classifier(time=4, out=tmp_path, predict_time=cap).fit(table)
    trials = {str(trial["number"]): trial for trial in events(tmp_path, "trial")}
    weights = [event["blend"]["weights"] for event in events(tmp_path, "blended") if event["blend"]]
    for members in weights:
        assert 0 < sum(trials[number]["prediction_cost"] for number in members) < cap
    assert np.mean(model.predict(table) == table["label"]) > 0.8


def test_a_cap_that_nothing_meets_is_named(tmp_path):
    with pytest.raises(upcurve.NoModelError, match="too long for --predict-time"):
        upcurve.Classifier(time=3, predict_time=1e-9).fit(people(100))


def test_a_run_takes_the_workers_that_were_started_ahead():
    executor.warm_up(workers=1)
    assert len(upcurve.Classifier(time=3, cpus=1).fit(people(100)).predict(people(2))) == 2
    assert not executor._spares[False]
