import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
from helpers import people, prepared, ramps, sentences, stripes
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from threadpoolctl import threadpool_info, threadpool_limits

from upcurve.allowance import Cores
from upcurve.context import Context
from upcurve.learners.specs import Ridge
from upcurve.model.blended import Batch, OpenBlend
from upcurve.model.candidate import Candidate
from upcurve.model.manifest import FORMAT, Blend, Manifest
from upcurve.model.member import Fit, Member
from upcurve.model.parts import Parts
from upcurve.threads import in_threads
from upcurve.views.cache import ViewCache
from upcurve.views.sequences import SeriesView
from upcurve.views.specs import (
    Convolutions,
    Embedding,
    Intervals,
    NGrams,
    Pixels,
    Series,
    Table,
    Thumbnail,
    Tokens,
    Words,
)

COLUMNS = ("age", "income"), ("city",), ("joined",)
VIEWS = [
    Table(*COLUMNS, "codes"),
    Table(*COLUMNS, "scaled"),
    NGrams("text"),
    NGrams("text", "character", (2, 4)),
    Tokens("text", "minilm"),
    Words("text"),
    Pixels("0", 16),
    Thumbnail(Pixels("0", 8)),
    Embedding(Tokens("text", "minilm"), "minilm"),
    Embedding(Pixels("0", 64), "mobilenet"),
    Embedding(Pixels("0", 56), "dino-small"),
]


@pytest.fixture(scope="module")
def table():
    texts = [*sentences(27)[0], "", "🙂 中文没有空格", "word " * 200_000]
    table = prepared(people(30).assign(text=texts), kinds={"text": "text"}).dataset.table
    return table.append_column("0", prepared(*stripes(30)).dataset.table["0"])


@pytest.fixture
def context(encoders):
    return Context(encoders, Cores(2))


def dense(features):
    return features.toarray() if sparse.issparse(features) else features.astype(float)


@pytest.mark.parametrize("spec", VIEWS, ids=lambda spec: spec.describe())
def test_a_row_looks_the_same_alone_as_in_a_batch(spec, table, context):
    view = spec.open(context)
    values, readable = view.extract(table)
    state, _ = view.fit(values[:20])
    batch = dense(view.transform(state, values))
    alone = [dense(view.transform(state, view.extract(table[i : i + 1]).values)) for i in range(30)]
    assert readable.all()
    assert np.isfinite(batch).all() and np.ptp(batch, axis=0).any()
    np.testing.assert_allclose(np.concatenate(alone), batch, atol=1e-6)
    assert view.transform(state, values[:0]).shape == (0, *batch.shape[1:])


@pytest.mark.parametrize("spec", VIEWS[-3:], ids=lambda spec: spec.describe())
def test_the_onnx_graph_agrees_with_pytorch(spec, table, context):
    graph, module = (
        dense(Embedding(spec.grid, spec.encoder, runtime).open(context).extract(table).values)
        for runtime in ("onnx", "torch")
    )
    cosines = (
        (graph * module).sum(axis=1)
        / np.linalg.norm(graph, axis=1)
        / np.linalg.norm(module, axis=1)
    )
    assert cosines.mean() > 0.93


def test_the_sentence_encoder_knows_meanings(context):
    texts = pa.table({"text": ["a small puppy", "a young dog", "the tax return"]})
    puppy, dog, tax = dense(VIEWS[-3].open(context).extract(texts).values)
    assert puppy @ dog > 2 * abs(puppy @ tax)


def tfidf(spec, texts):
    view = spec.open(None)
    return view.fit(view.extract(pa.table({"text": texts})).values)[1]


def test_word_ngrams_agree_with_scikit_learn():
    texts = [f"{text}, {text.upper()}." for text in sentences(50)[0]]
    reference = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, token_pattern=r"\w+")
    ours, theirs = tfidf(NGrams("text"), texts), reference.fit_transform(texts)
    np.testing.assert_allclose(dense(ours @ ours.T), dense(theirs @ theirs.T), atol=1e-5)


def test_words_are_found_in_any_script():
    features = tfidf(NGrams("text", sizes=(1,)), ["北京大学", "हिन्दी भाषा", "good🙂", "", "..."])
    assert np.diff(features.indptr).tolist() == [4, 2, 2, 0, 0]


def test_words_are_numbered_in_order_and_padded():
    table = pa.table({"text": ["Dog bites man, hard", "", "man bites dog", "dog"]})
    first, empty, second, short = Words("text", 3).open(None).extract(table).values[..., 0].tolist()
    assert first == second[::-1] and len(set(first) - {0}) == 3
    assert (empty, short) == ([0, 0, 0], [first[0], 0, 0])


def test_a_training_row_does_not_count_itself():
    view = Table(dates=("when",)).open(None)
    values = view.extract(pa.table({"when": [5.0, 5.0, 9.0]})).values
    state, training = view.fit(values)
    assert training[:, 0].tolist() == [1, 1, 0]
    assert view.transform(state, values)[:, 0].tolist() == [2, 2, 1]


def test_the_cache_recovers_from_half_a_record(tmp_path, table, context):
    spec = Pixels("0", 8)
    view = spec.open(context)
    cache = ViewCache(tmp_path, spec, view)
    cache.extend(table, 10)
    [file] = tmp_path.glob("*/*")
    file.write_bytes(file.read_bytes()[:-50])
    assert len(cache) == 9
    cache.extend(table, 30)
    assert np.array_equal(cache.first(30).values, view.extract(table).values)


def test_views_of_one_sequence_decode_it_once_and_resume_where_they_stopped(tmp_path):
    table, grid = prepared(*ramps(12)).dataset.table, Series("0", 24, 3)

    def cache(spec):
        return ViewCache(tmp_path, spec, spec.open(Context(tmp_path, Cores(1))))

    cache(Intervals(grid)).extend(table, 8)
    assert len(cache(grid)) == 8
    shutil.rmtree(tmp_path / "scratch")
    cache(Intervals(grid)).extend(table, 12)
    assert len(cache(grid)) == 0
    direct = Intervals(grid).open(Context(tmp_path, Cores(1))).extract(table).values
    np.testing.assert_allclose(cache(Intervals(grid)).first(12).values, direct, rtol=1e-5)


def test_a_model_decodes_a_sequence_once_for_all_its_views(tmp_path, monkeypatch):
    dataset, grid = prepared(*ramps(12)).dataset, Series("0", 24, 3)
    members, expected, context = {}, 0, Context(tmp_path, Cores(1))
    for trial, spec in enumerate([Intervals(grid), Convolutions(grid, kernels=64)]):
        view = spec.open(context)
        state, x = view.fit(view.extract(dataset.table).values)
        weights = np.random.default_rng(trial).normal(size=(x.shape[1], 2))
        fit = Fit([state], {"weights": weights, "bias": np.zeros(2)})
        members[trial] = Member(Candidate((spec,), Ridge()), [fit], np.ones(2), np.zeros(2))
        expected += x @ weights
    manifest = Manifest(FORMAT, dataset.schema, Blend({0: 1, 1: 1}, (0.0, 0.0), (), None))
    blend, batch = OpenBlend(Parts(manifest, members, {})), Batch(dataset.table)
    calls, extract = [], SeriesView.extract
    monkeypatch.setattr(SeriesView, "extract", lambda *given: calls.append(1) or extract(*given))
    np.testing.assert_allclose(blend.scores(batch), expected, atol=1e-4)
    batch.extracted.clear()  # Members that have scored the batch need no features again.
    blend.scores(batch)
    assert len(calls) == 1


def test_threads_keep_their_order_and_leave_blas_as_it_was():
    def blas_threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        results = in_threads(lambda item: (item, min(blas_threads())), range(5), 2)
        assert results == [(item, 1) for item in range(5)]
        assert blas_threads() == {2}
        # Two callers at once: each waits for the other, so neither may be kept out.
        meeting = threading.Barrier(4, timeout=10)
        with ThreadPoolExecutor(2) as callers:
            met = callers.map(lambda _: in_threads(lambda _: meeting.wait(), "ab", 2), "ab")
            assert sorted(sum(met, [])) == [0, 1, 2, 3]
        assert blas_threads() == {2}
