import numpy as np
import pandas as pd
import pytest
from helpers import people, prepared

from upcurve.engine.folds import plan_folds


def test_every_prefix_of_a_sorted_file_is_stratified():
    y = np.repeat([0, 1, 2], [700, 200, 100])
    dataset = prepared(np.random.default_rng(0).normal(size=(1000, 2)), y).dataset
    for rows in (50, 200, 500):
        assert dataset.y[:rows].sum(axis=0) == pytest.approx(
            rows * np.array([0.7, 0.2, 0.1]), abs=2
        )


def straddlers(dataset, column, is_holdout):
    values = dataset.table[column].to_numpy()
    folds = plan_folds(dataset, len(values), is_holdout)
    assert all(0 < fold.stop - fold.start < len(values) for fold in folds)
    return [set(values[fold]) & set(np.delete(values, fold)) for fold in folds]


@pytest.mark.parametrize("is_holdout", [False, True])
def test_copies_never_straddle_a_split_even_with_different_ids(is_holdout):
    frame = pd.concat([people(100)] * 3).assign(id=range(300))
    assert not any(straddlers(prepared(frame).dataset, "income", is_holdout))


@pytest.mark.parametrize("sizes", [[10] * 30, [290, 10], [10, 290]])
def test_groups_never_straddle_a_split(sizes):
    groups = np.repeat(range(len(sizes)), sizes)
    dataset = prepared(people(300).assign(site=groups, twin=groups), group="site").dataset
    assert "site" not in dataset.table.column_names
    assert not any(straddlers(dataset, "twin", False))


def test_a_common_value_is_not_a_copy():
    random = np.random.default_rng(0)
    spend = np.where(random.random(1000) < 0.6, 0, random.gamma(2, 50, 1000))
    assert len(prepared(spend[:, None], spend > 60).dataset.boundaries) == 1001


def test_a_few_texts_repeated_are_copies():
    texts = [f"this is sentence number {n} of forty" for n in range(40)] * 10
    assert len(prepared(texts, [n % 2 for n in range(400)]).dataset.boundaries) == 41


def test_a_table_with_few_possible_rows_is_not_all_copies():
    x = np.random.default_rng(0).integers(0, 2, (400, 2))
    assert len(prepared(x, x[:, 0] ^ x[:, 1]).dataset.boundaries) == 401
