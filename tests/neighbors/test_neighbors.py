import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn import neighbors as reference

from fastml.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors

from .. import naive
from ..helpers import blobs

ALGORITHMS = pytest.mark.parametrize("algorithm", ["brute", "kd_tree"])
WEIGHTS = pytest.mark.parametrize("weights", ["uniform", "distance", lambda d: np.exp(-d)])
X, LABELS = blobs(400, 6)
Q = blobs(500, 6)[0][400:]


@ALGORITHMS
@pytest.mark.parametrize(("offset", "dtype"), [(30000, "f4"), (1e9, "f8")])
@pytest.mark.parametrize("n_queries", [1, 20_000])
def test_distances_do_not_cancel(algorithm, offset, dtype, n_queries):
    rows = (offset + np.array([[3, 0], [2, 0], [1, 0], [9, 9]])).astype(dtype)
    model = NearestNeighbors(n_neighbors=3, algorithm=algorithm).fit(rows)
    distances, indices = model.kneighbors(np.full((n_queries, 2), offset, dtype))
    assert (indices == [2, 1, 0]).all()
    assert (distances == [1, 2, 3]).all()


@ALGORITHMS
def test_ties_and_duplicates(algorithm):
    model = NearestNeighbors(n_neighbors=3, algorithm=algorithm)
    tied = model.fit(np.tile([[1.0], [-1.0]], (50, 1))).kneighbors([[0.0]])[1]
    assert_array_equal(tied, [[0, 1, 2]])
    others = model.fit(np.r_[np.zeros((6, 2)), [[5.0, 5.0]]]).kneighbors()[1]
    assert_array_equal(others, [[1, 2, 3], [0, 2, 3], [0, 1, 3]] + [[0, 1, 2]] * 4)


@WEIGHTS
@pytest.mark.parametrize("y", [LABELS, np.c_[LABELS, LABELS % 2].astype(str)], ids=["1d", "2d"])
@pytest.mark.parametrize("queries", [np.r_[Q, X[:5]], None], ids=["given", "training"])
def test_classifier_matches_scikit_learn(weights, y, queries):
    ours = KNeighborsClassifier(4, weights=weights).fit(X, y)
    theirs = reference.KNeighborsClassifier(4, weights=weights).fit(X, y)
    assert_array_equal(ours.predict(queries), theirs.predict(queries))
    assert_allclose(
        np.hstack(ours.predict_proba(queries)), np.hstack(theirs.predict_proba(queries))
    )


@WEIGHTS
@pytest.mark.parametrize("y", [X[:, 0], X[:, :1], X[:, :3]], ids=["1d", "column", "2d"])
def test_regressor_matches_scikit_learn(weights, y):
    queries = np.r_[Q, X[:5]]
    ours = KNeighborsRegressor(weights=weights).fit(X, y).predict(queries)
    theirs = reference.KNeighborsRegressor(weights=weights).fit(X, y).predict(queries)
    assert_allclose(ours, theirs, strict=True)


@pytest.mark.parametrize("mode", ["connectivity", "distance"])
@pytest.mark.parametrize("graph", ["kneighbors_graph", "radius_neighbors_graph"])
@pytest.mark.parametrize("interface", ["spmatrix", "sparray"])
def test_graphs_match_scikit_learn(graph, mode, interface):
    for queries in (Q, None):
        with config_context(sparse_interface=interface):
            ours, theirs = (
                getattr(kind(radius=2.5).fit(X), graph)(queries, mode=mode)
                for kind in (NearestNeighbors, reference.NearestNeighbors)
            )
        assert type(ours) is type(theirs)
        assert_allclose(ours.toarray(), theirs.toarray())


def test_radius_results_are_ragged_even_if_equally_long():
    distances, indices = NearestNeighbors().fit([[0], [9]]).radius_neighbors([[1], [8]])
    assert indices.shape == distances.shape == (2,)
    assert [part.tolist() for part in indices] == [[0], [1]]


@pytest.mark.parametrize(
    "parameters",
    [
        {"p": 1},
        {"p": 3},
        {"p": np.inf},
        {"metric": "cosine"},
        {"p": None, "metric_params": {"p": 4}},
    ],
)
def test_metric_parameters(parameters):
    ours = NearestNeighbors(**parameters).fit(X)
    theirs = reference.NearestNeighbors(**parameters).fit(X)
    assert ours.effective_metric_ == theirs.effective_metric_
    assert ours.effective_metric_params_ == theirs.effective_metric_params_
    assert_allclose(ours.kneighbors(Q), theirs.kneighbors(Q))


def test_precomputed_dense_and_sparse():
    direct = NearestNeighbors().fit(X)
    model = NearestNeighbors(metric="precomputed").fit(naive.distances(X, X))
    assert_allclose(model.kneighbors(), direct.kneighbors())
    assert_allclose(model.kneighbors(naive.distances(Q, X)), direct.kneighbors(Q))
    model.fit(direct.kneighbors_graph(X, 8, "distance"))
    assert_allclose(model.kneighbors(), direct.kneighbors())
    # A stored zero is a neighbour at distance 0.
    assert_allclose(
        model.kneighbors(direct.kneighbors_graph(X, 5, "distance")), direct.kneighbors(X)
    )
    with pytest.raises(ValueError, match="stores fewer"):
        model.kneighbors(n_neighbors=8)
    with pytest.raises(ValueError, match="Negative"):
        model.kneighbors(-naive.distances(Q, X))


def test_wide_rows_are_checked_and_copied_in_one_pass():
    rows = blobs(3000, 70)[0]
    model, last = NearestNeighbors(n_neighbors=1).fit(rows), rows[-1:].copy()
    rows[-1, -1] = np.nan
    assert_array_equal(model.kneighbors(last), [[[0]], [[2999]]])
    with pytest.raises(ValueError, match="NaN in row 2999, column 69"):
        model.fit(rows)


def test_dense_and_sparse_mix():
    expected = NearestNeighbors().fit(X).kneighbors(Q)
    assert_array_equal(NearestNeighbors().fit(sp.csc_array(X)).kneighbors(Q), expected)
    assert_array_equal(NearestNeighbors().fit(X).kneighbors(sp.coo_array(Q)), expected)


def test_editing_fitted_attributes_takes_effect_or_raises():
    model = KNeighborsClassifier(1).fit([[0], [1]], [0, 1])
    model.classes_ = np.array(["no", "yes"])
    assert model.predict([[1]]) == ["yes"]
    for name in ("effective_metric_", "n_samples_fit_"):
        with pytest.raises(AttributeError):
            setattr(model, name, 7)
    model.n_features_in_ = 2
    with pytest.raises(ValueError, match="n_features_in_ is 2"):
        model.predict([[1, 1]])


def test_infinite_weights_share_the_vote():
    with np.errstate(divide="ignore"):
        found = KNeighborsRegressor(weights=lambda d: 1 / d).fit(X, LABELS).predict(np.r_[X, Q])
    assert_allclose(
        found, KNeighborsRegressor(weights="distance").fit(X, LABELS).predict(np.r_[X, Q])
    )


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_neighbors": 401}, "n_neighbors <= n_samples_fit"),
        ({"metric": "jaccard"}, "'metric'"),
        ({"metric": lambda a, b: 0}, "'metric'"),
        ({"metric_params": {"w": np.ones(6)}}, "'w'"),
        ({"metric": "precomputed"}, "Negative"),
        ({"p": 0}, "'p'"),
        ({"p": 0.001}, "overflow"),
        ({"weights": lambda d: d[:, :1]}, "weights returned shape"),
        ({"weights": lambda d: 0 * d}, "weights returned zero"),
        ({"weights": lambda d: np.nan * d}, "NaN"),
    ],
)
def test_refusals(parameters, message):
    with pytest.raises(ValueError, match=message):
        KNeighborsClassifier(**parameters).fit(X, LABELS).predict(Q)


def test_results_too_large_for_memory_are_refused():
    model = NearestNeighbors().fit(np.zeros((1_000_000, 1)))
    with pytest.raises(MemoryError, match="Lower n_neighbors"):
        model.kneighbors(n_neighbors=900_000)
    with pytest.raises(MemoryError, match="Lower radius"):
        model.radius_neighbors()


@pytest.mark.parametrize("rank", [2, 20])
def test_an_index_that_is_chosen_late_owns_its_rows_and_is_saved(rank):
    random = np.random.default_rng(0)
    rows = random.normal(size=(30_000, rank)) @ random.normal(size=(rank, 20))
    queries, y = rows[:9] + 0.1, rows[:, 0].copy()
    expected = KNeighborsRegressor(algorithm="brute").fit(rows, y).predict(queries)
    models = [KNeighborsRegressor().fit(rows, y) for _ in range(2)]
    rows[:] = 0
    for model in (models[0], pickle.loads(pickle.dumps(models[1]))):
        assert_array_equal(model.predict(queries), expected)
