import numpy as np
import pytest
from helpers import first_model, prepared
from scipy import sparse

from upcurve import InputError
from upcurve.data.columns import typed_table
from upcurve.data.dataset import Dataset
from upcurve.data.sources import open_data
from upcurve.data.vectors import to_matrix
from upcurve.views.specs import Vectors

RANDOM = np.random.default_rng(0)
DENSE = np.where(RANDOM.random((60, 9)) < 0.3, RANDOM.integers(-4, 9, (60, 9)), 0).astype(float)
DENSE[:, 0], DENSE[7], DENSE[3, 2] = 2000 + RANDOM.integers(0, 9, 60), 0, np.nan
LABELS = np.arange(60) % 2


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
def test_every_sparse_format_is_stored_exactly(tmp_path, form):
    prepared(sparse.coo_array(DENSE).asformat(form), LABELS).dataset.save(tmp_path / "data")
    dataset = Dataset.load(tmp_path / "data")
    assert [(field.kind, field.width) for field in dataset.schema.fields] == [("vector", 9)]
    stored = to_matrix(dataset.table[5:]["0"])
    np.testing.assert_array_equal(stored.toarray(), DENSE[dataset.origins[5:]])


def test_sparse_and_dense_stand_for_each_other():
    forms = DENSE, sparse.csr_matrix(DENSE)
    for trained in forms:
        fields = prepared(trained, LABELS).dataset.schema.fields
        one, other = (typed_table(open_data(x, "test"), fields)[0] for x in forms)
        np.testing.assert_equal(one.to_pydict(), other.to_pydict())
    with pytest.raises(InputError, match="9 numbers a row"):
        typed_table(open_data(forms[1][:, :8], "test"), fields)


def test_a_matrix_too_wide_to_be_dense_is_learnt_from():
    random = np.random.default_rng(0)
    columns, labels = random.integers(2, 10**9, (400, 5)), np.arange(400) % 2
    columns[:, 0] = labels
    x = sparse.csr_array((np.ones(2000), columns.ravel(), range(0, 2001, 5)), (400, 10**9))
    assert first_model(x[:300], labels[:300]).predict(x[300:]).tolist() == labels[300:].tolist()


def test_equal_rows_are_copies():
    rows = sparse.random_array((30, 1000), density=0.02, rng=0)
    assert len(prepared(sparse.vstack([rows, rows]), LABELS).dataset.boundaries) == 31


@pytest.mark.parametrize("encoding", ["raw", "scaled", "tfidf"])
def test_a_view_stays_sparse_and_sees_each_row_alone(encoding):
    wide = sparse.hstack([sparse.csr_array(DENSE), sparse.csr_array((60, 10**9))], "csr")
    table, view = prepared(wide, LABELS).dataset.table, Vectors("0", encoding).open(None)
    values = view.extract(table).values
    state, training = view.fit(values[:40])
    batch = view.transform(state, values)
    alone = [view.transform(state, view.extract(table[i : i + 1]).values) for i in range(60)]
    assert (batch.format, batch.dtype) == ("csr", np.float32) and batch.shape[1] <= 10
    assert np.isfinite(batch.data).all() == (encoding != "raw")
    np.testing.assert_array_equal(sparse.vstack(alone).toarray(), batch.toarray())
    np.testing.assert_array_equal(training.toarray(), batch[:40].toarray())
    assert view.transform(state, values[:0]).shape == (0, batch.shape[1])
