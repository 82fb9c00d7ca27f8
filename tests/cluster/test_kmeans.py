import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import cluster as reference
from sklearn.callback import ScoringMonitor
from sklearn.exceptions import ConvergenceWarning

from fastml._core.inputs import read_matrix
from fastml._core.memory import frozen
from fastml._distance.tiles import WORD_LANES
from fastml.cluster import KMeans
from fastml.cluster._screens import BATCH, prepare_for
from fastml.cluster._seeding import kmeans_plusplus

from .. import naive
from ..helpers import AWKWARD_KINDS, awkward_rows, blobs

STORES = pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
MAY_NOT_CONVERGE = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
SHAPES = [
    (5, 1, 1),
    (WORD_LANES - 1, 2, 2),
    (WORD_LANES, 3, 5),
    (WORD_LANES + 1, 15, 6),
    (300, 16, 7),
    (300, 33, 17),
    (BATCH + 1, 5, 50),
]


@pytest.fixture(autouse=True, params=[0, 2**23], ids=["screened", "turned"])
def each_kind_of_points(request, monkeypatch):
    monkeypatch.setattr("fastml.cluster._few._MOST_TURNED", request.param)


@pytest.mark.kernel
@MAY_NOT_CONVERGE
@STORES
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(("n_rows", "n_features", "k"), SHAPES)
def test_follows_lloyds_path(n_rows, n_features, k, dtype, store):
    X = blobs(n_rows, n_features, dtype)[0]
    weights = np.random.default_rng(0).uniform(0.5, 2, n_rows)
    for n_iter in (1, 2, 15):
        model = KMeans(k, init=X[:k], max_iter=n_iter, tol=0).fit(store(X), None, weights)
        centres, labels = naive.lloyd(X, X[:k], weights, n_iter)
        assert_array_equal(model.labels_, labels)
        assert_allclose(model.cluster_centers_, centres, rtol=4 * np.finfo(dtype).eps, atol=1e-12)
        expected = naive.distances(X, centres, "sqeuclidean").min(1) @ weights
        assert model.inertia_ == pytest.approx(expected, rel=1e-9)


@pytest.mark.kernel
@STORES
@pytest.mark.parametrize(("n_rows", "n_features", "k"), SHAPES)
@pytest.mark.parametrize("most_direct", [0, 99])
def test_seeding_matches_its_twin(n_rows, n_features, k, store, most_direct, monkeypatch):
    monkeypatch.setattr("fastml.cluster._seeding._MOST_DIRECT", most_direct)
    X = blobs(n_rows, n_features)[0]
    weights = frozen(np.resize([1.0, 0, 3, 2, 1], n_rows))
    points = prepare_for(k, read_matrix(store(X)).rows, 1)
    ours = kmeans_plusplus(points, weights, k, np.random.RandomState(0), 2)
    assert_array_equal(ours, naive.kmeans_plusplus(X, weights, k, np.random.RandomState(0)))


@pytest.mark.kernel
@STORES
@pytest.mark.parametrize("kind", AWKWARD_KINDS)
def test_awkward_data_ends_at_a_fixed_point(kind, store):
    for seed, n_features in enumerate([2, 7, 40]):
        X = awkward_rows(kind, 3000, n_features, seed)
        for init in ("k-means++", "random"):
            model = KMeans(9, init=init, n_init=1, tol=0, random_state=seed).fit(store(X))
            squared = naive.distances(X, model.cluster_centers_, "sqeuclidean")
            assert_allclose(squared[np.arange(3000), model.labels_], squared.min(1), rtol=1e-14)
            assert_array_equal(model.predict(store(X)), model.labels_)
            assert model.inertia_ == pytest.approx(squared.min(1).sum(), rel=1e-9)
            for c, centre in enumerate(model.cluster_centers_):
                members = X[model.labels_ == c]
                mean = members[0] + (members - members[0]).mean(0)
                assert_allclose(centre, mean, rtol=1e-13, atol=1e-9 * np.median(abs(X)))


@pytest.mark.parametrize("parameters", [{}, {"init": "random"}, {"n_init": 3}, {"tol": 0.05}])
def test_matches_scikit_learn_for_the_same_seed(parameters):
    X = blobs(20_000, 8)[0]
    ours = KMeans(7, random_state=1, **parameters).fit(X)
    theirs = reference.KMeans(7, random_state=1, **parameters).fit(X)
    assert ours.n_iter_ == theirs.n_iter_
    assert_array_equal(ours.labels_, theirs.labels_, strict=True)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_)
    for rows in (X, X[:3]):
        assert_array_equal(ours.predict(rows), theirs.predict(rows), strict=True)
        assert_allclose(ours.transform(rows), theirs.transform(rows))
        assert ours.score(rows) == pytest.approx(theirs.score(rows))


@STORES
@pytest.mark.parametrize("init", ["k-means++", "random"])
@pytest.mark.parametrize("tol", [0, 1e-4])
def test_more_clusters_than_distinct_points(init, tol, store):
    X = np.repeat([[0.1, 0.7], [0.3, 0.2], [0.9, 0.6]], 7, axis=0)
    for seed in range(10):
        with pytest.warns(ConvergenceWarning, match=r"distinct clusters \(3\)"):
            model = KMeans(5, init=init, n_init=1, tol=tol, random_state=seed).fit(store(X))
        assert model.n_iter_ <= 6
        assert model.inertia_ < 1e-28
        assert np.isfinite(model.cluster_centers_).all()


@STORES
def test_an_empty_cluster_ignores_rows_without_weight(store):
    X, weights = store(np.array([[0.0], [1], [10], [11], [500]])), [2, 2, 2, 2, 0]
    model = KMeans(2, init=[[5.0], [-900.0]]).fit(X, sample_weight=weights)
    assert_allclose(model.cluster_centers_, [[0.5], [10.5]])
    assert model.inertia_ == pytest.approx(2)


def test_empty_clusters_treat_weights_as_repeats():
    X, counts = blobs(40, 2)[0], np.resize([3, 1, 2], 40)
    model = KMeans(4, init=np.r_[X[:1], np.full((3, 2), 1e3)])
    weighted = model.fit(X, sample_weight=counts).cluster_centers_
    assert_allclose(model.fit(np.repeat(X, counts, axis=0)).cluster_centers_, weighted)


def test_float32_sums_do_not_drift():
    X = np.full((1_000_000, 1), 0.1, "f4")
    X[::2] = 100.1
    model = KMeans(2, init=np.array([[0], [100]], "f4")).fit(X)
    assert_array_equal(model.cluster_centers_, np.array([[0.1], [100.1]], "f4"), strict=True)
    assert model.inertia_ == 0


def test_a_heavy_row_leaves_no_trace_in_the_cluster_that_it_left():
    X, weights = np.array([[0.1], [0.3], [4.0], [10.0]]), [1, 1, 1e18, 1e30]
    model = KMeans(3, init=[[3.0], [11.0], [-50.0]], tol=0).fit(X, sample_weight=weights)
    assert_allclose(np.sort(model.cluster_centers_.ravel()), [0.2, 4, 10])


def test_squares_beyond_the_range_of_floats():
    X = np.array([[-2.0], [-1], [1], [2]])
    for scale in (1e170, 1e-170):
        with pytest.raises(ValueError, match="Rescale"):
            KMeans(2).fit(X * scale)
    model = KMeans(2, random_state=0).fit((X * 1e20).astype("f4"))
    assert_allclose(np.sort(model.cluster_centers_.ravel()), [-1.5e20, 1.5e20], rtol=1e-6)


def test_a_sparse_shape_beyond_32_bits():
    n, ends = 70_000, np.array([0, 69_999], "i4")
    model = KMeans(1).fit(sp.csr_array(([1.0, 1], (ends, ends)), shape=(n, n)))
    assert_allclose(model.cluster_centers_[0], np.r_[1, np.zeros(n - 2), 1] / n)


def test_not_converging_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=1 "):
        KMeans(20, max_iter=1).fit(blobs(500, 2)[0])


def test_edited_centres_take_effect_or_raise():
    model = KMeans(2, init=[[0], [9]]).fit([[0], [9]])
    model.cluster_centers_[0] = 20
    assert model.predict([[19]]) == [0]
    model.cluster_centers_ = np.zeros((2, 3))
    with pytest.raises(ValueError, match="the model has 3 features"):
        model.predict([[19]])
    by_hand = KMeans()
    by_hand.cluster_centers_ = np.array([[0], [9]])
    assert by_hand.predict([[7]]) == [1]


@pytest.mark.kernel
@STORES
@pytest.mark.parametrize("origin", [1.7e12, 1.7e15])
def test_timestamps_beside_zeros(origin, store):
    days = np.arange(70_000) % 7
    X = np.r_[origin + days, origin + 100 + days, np.zeros(20_000)][:, None]
    model = KMeans(3, init=X[[0, 70_000, -1]], tol=0).fit(store(X))
    assert_array_equal(model.cluster_centers_.ravel(), [origin + 3, origin + 103, 0])
    assert model.inertia_ == 4 * 140_000


@STORES
@pytest.mark.parametrize("fill", [1e17, 9.96921e36])
def test_fill_values_do_not_swamp_small_rows(fill, store):
    X = store(np.r_[0, 1, 10, 11, np.full(5000, fill)][:, None])
    model = KMeans(3, tol=0, random_state=0).fit(X)
    assert sorted(model.cluster_centers_.ravel()) == [0.5, 10.5, fill]
    model = KMeans(2, random_state=0).fit(X, sample_weight=np.arange(5004) < 4)
    assert sorted(model.cluster_centers_.ravel()) == [0.5, 10.5]


def test_huge_rows_leave_no_trace_in_the_cluster_that_they_left():
    huge = 1e40 * np.random.default_rng(0).uniform(1, 1.1, 50)
    X = np.r_[0.1, 0.3, huge, 1.5e40][:, None]
    model = KMeans(2, init=[[1e40], [1.6e40]], tol=0).fit(
        X, sample_weight=np.r_[999, 999, [1] * 51]
    )
    assert model.cluster_centers_[0] == pytest.approx(0.2)


def test_storage_does_not_tip_ties():
    for seed in range(250, 400):
        X = np.random.default_rng(seed).integers(0, 5, (30, 3)) * 0.1 + [0, 0, 1e5]
        dense, sparse = (KMeans(5, random_state=seed).fit(A) for A in (X, sp.csr_array(X)))
        assert_array_equal(dense.cluster_centers_, sparse.cluster_centers_)


def test_queries_keep_their_own_precision():
    model = KMeans(2, init=[[0], [1]]).fit(np.array([[0], [1]], "f4"))
    for copies in (1, 50_000):
        queries = np.tile([[0.5 - 1e-12], [0.5], [0.5 + 1e-12]], (copies, 1))
        assert_array_equal(model.predict(queries), [0, 0, 1] * copies)


def test_callable_init_and_feature_names():
    X = blobs(100, 3)[0]
    model = KMeans(2, init=lambda X, k, random_state: X[:k]).set_output(transform="pandas")
    assert list(model.fit_transform(X).columns) == ["kmeans0", "kmeans1"]
    assert_array_equal(model.labels_, KMeans(2, init=X[:2]).fit_predict(X))


@pytest.mark.parametrize(
    "init", [np.zeros((3, 3)), np.zeros((2, 2)), [[np.nan] * 3] * 2, "x", 5, [[1], []]]
)
def test_bad_init(init):
    with pytest.raises(ValueError, match="init"):
        KMeans(2, init=init).fit(np.eye(3))


class StopAtSecondIteration:
    def setup(self, estimator, context):
        self.scores = []

    def teardown(self, estimator, context):
        pass

    def on_fit_task_begin(self, estimator, context):
        pass

    def on_fit_task_end(self, estimator, context, *, X=None, fitted_estimator=None):
        if context.task_name == "iteration":
            self.scores.append(fitted_estimator.score(X))
        return context.task_name == "iteration" and len(self.scores) == 2


def test_callbacks_see_each_iteration_and_can_stop():
    callback, monitor = (StopAtSecondIteration(), ScoringMonitor(scoring="adjusted_rand_score"))
    model = KMeans(20, random_state=0).set_callbacks(callback, monitor).fit(*blobs(500, 2))
    assert model.n_iter_ == 2
    assert callback.scores[0] < callback.scores[1] == pytest.approx(-model.inertia_)


def test_verbose_draws_a_bar(capsys):
    KMeans(3, verbose=1).fit(blobs(100, 2)[0])
    assert "KMeans: 100%" in capsys.readouterr().err
