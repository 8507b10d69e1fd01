import numpy as np
import pytest
from helpers import prepared

from upcurve.data.objectives import objective_of
from upcurve.engine.blend import Blender
from upcurve.engine.events import Trial
from upcurve.engine.tasks import ChooseBlend
from upcurve.engine.weights import calibrate
from upcurve.learners.specs import Ridge
from upcurve.model.candidate import Candidate
from upcurve.views.specs import Table

ROWS = 4000
random = np.random.default_rng(0)
DATASET = prepared(random.normal(size=(ROWS, 1)), random.integers(0, 2, ROWS)).dataset


def scores(strength, rows=ROWS):
    """Calibrated logits with noise of their own."""
    evidence = strength * (2 * DATASET.y[:rows, 1] - 1) + random.normal(size=rows)
    return np.c_[-evidence, evidence].astype(np.float32) * strength


def choose(held_out, published=None, candidates=None, costs=None):
    trials = [
        Trial(
            number, Candidate((Table(),), Ridge((candidates or {}).get(number, number))), None,
            ROWS, len(array), False, 1, 0, 1, 1, (costs or {}).get(number, 0),
        )
        for number, array in held_out.items()
    ]  # fmt: skip
    task = ChooseBlend("", tuple(trials), published, len(trials), frozenset())
    return Blender(DATASET, task, held_out).choose()


def test_calibration_undoes_overconfidence():
    honest = scores(1)
    scale, _ = calibrate(objective_of(DATASET.schema.target), 7 * honest, DATASET.y)
    assert 7 * scale[0] == pytest.approx(1, abs=0.08)


def test_independent_members_are_blended_and_noise_is_not():
    blend = choose({1: scores(1), 2: scores(1), 3: scores(0)}).blend
    assert blend.weights == pytest.approx({1: 1, 2: 1}, abs=0.15)
    assert blend.score.value > 0.9 and blend.score.beats_guessing
    assert blend.score.guessing == pytest.approx(0.5, abs=0.03)


def test_a_rival_must_win_by_more_than_noise():
    holder = scores(1)
    published = choose({1: holder}).blend
    twin = holder + 0.01 * random.normal(size=holder.shape).astype(np.float32)
    assert choose({1: holder, 2: twin}, published).blend is None
    assert 2 in choose({1: holder, 2: scores(1.5)}, published).blend.weights


def test_more_training_replaces_a_member_unless_clearly_worse():
    first = scores(1)
    published = choose({1: first}).blend
    same = choose({1: first, 2: first.copy()}, published, candidates={2: 1})
    assert (list(same.blend.weights), same.dropped) == ([2], (1,))
    assert choose({1: first, 2: scores(0.5)}, published, candidates={2: 1}).blend is None


def test_a_slow_member_must_earn_its_place():
    held_out = {1: scores(1.5), 2: scores(0.3)}
    assert set(choose(held_out).blend.weights) == {1, 2}
    assert set(choose(held_out, costs={2: 1.0}).blend.weights) == {1}


def test_a_new_setting_cannot_win_on_a_handful_of_rows():
    holder = scores(1)
    assert choose({1: holder, 2: scores(2, rows=60)}, choose({1: holder}).blend).blend is None


def test_noise_does_not_beat_guessing():
    noise = {n: 0.05 * random.normal(size=(ROWS, 2)).astype(np.float32) for n in range(1, 30)}
    blended = choose(noise)
    assert not blended.blend.score.beats_guessing
    assert not blended.is_solved


def test_unreadable_rows_are_left_out_of_the_score():
    held_out = scores(1)
    held_out[:10] = np.nan
    assert choose({1: held_out}).blend.score.rows == ROWS - 10
