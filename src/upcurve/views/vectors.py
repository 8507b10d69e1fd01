"""A column of vectors as a sparse matrix. Time and memory go by its entries, not by its width."""

import numpy as np
import pyarrow as pa
from scipy import sparse

from upcurve.context import Context, Rows, State
from upcurve.data.vectors import to_matrix
from upcurve.views.base import Extracted, View, join
from upcurve.views.specs import Vectors

_MOST_SPREADS = 8


class VectorView(View):
    def __init__(self, spec: Vectors, context: Context) -> None:
        self._spec = spec

    def extract(self, table: pa.Table) -> Extracted:
        return Extracted(to_matrix(table[self._spec.column]), np.ones(table.num_rows, bool))

    def fit(self, values: Rows) -> tuple[State, Rows]:
        columns, counts = np.unique(values.indices if values.nnz else [0], return_counts=True)
        kept = np.sort(np.argsort(-counts, kind="stable")[: self._spec.most_features])
        state, counts = {"columns": columns[kept].astype(np.int32)}, counts[kept]
        features = _narrowed(values, state["columns"])
        if self._spec.encoding == "tfidf":
            state["factors"] = 1 + np.log((1 + values.shape[0]) / (1 + counts), dtype=np.float32)
        elif self._spec.encoding == "scaled":
            state |= _scaling(features, counts)
        return state, self._encoded(state, features)

    def transform(self, state: State, values: Rows) -> Rows:
        return self._encoded(state, _narrowed(values, state["columns"]))

    def _encoded(self, state: State, features: Rows) -> Rows:
        if self._spec.encoding == "raw":
            return features
        if self._spec.encoding == "tfidf":
            counts = np.nan_to_num(features.data)
            features.data = np.copysign(np.log1p(np.abs(counts)), counts)
            features.data *= state["factors"][features.indices]
            lengths = np.sqrt(np.asarray(features.power(2).sum(axis=1)).ravel())
            features.data /= np.repeat(lengths + 1e-20, np.diff(features.indptr))
            return features
        full = (features[:, state["full"]].toarray() - state["centres"]) / state["spreads"]
        features.data *= state["factors"][features.indices]
        features.eliminate_zeros()
        features = join([features, full])
        features.data = np.nan_to_num(features.data).clip(-_MOST_SPREADS, _MOST_SPREADS)
        return features * state["shrink"][0]


def _narrowed(values: Rows, columns: np.ndarray) -> Rows:
    """A copy with only these columns. SciPy's own indexing would allocate the whole width."""
    places = np.minimum(np.searchsorted(columns, values.indices), len(columns) - 1)
    is_kept = columns[places] == values.indices
    pointers = np.r_[0, is_kept.cumsum()][values.indptr]
    shape = values.shape[0], len(columns)
    return sparse.csr_matrix((values.data[is_kept], places[is_kept], pointers), shape)


def _scaling(features: Rows, counts: np.ndarray) -> State:
    """Standardise the columns that most rows fill. The others keep their zeros, and get size 1."""
    is_full = counts > features.shape[0] / 2
    full = np.ma.masked_invalid(features[:4096, is_full].toarray().astype(np.float64))
    centres, spreads = full.mean(axis=0).filled(0), full.std(axis=0).filled(0)
    squares = np.square(np.nan_to_num(features.data), dtype=np.float64)
    sizes = np.sqrt(np.bincount(features.indices, squares, len(counts)) / counts)
    typical_length = np.sqrt(max(1, features.nnz / features.shape[0]))
    scaling = {
        "centres": centres,
        "spreads": spreads + (spreads == 0),
        "factors": ~is_full / (sizes + (sizes == 0)),
        "shrink": np.array([1 / typical_length]),
    }
    return {"full": np.flatnonzero(is_full)} | {n: a.astype(np.float32) for n, a in scaling.items()}
