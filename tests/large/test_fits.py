"""Fits on Dask collections, on its local schedulers, beside those in memory."""

import pickle

import dask
import dask.array as da
import dask.bag as db
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.pipeline import make_pipeline

import fastml
from fastml import ensemble, linear_model, naive_bayes, neighbors, preprocessing
from fastml._core.sharding import reading, shards
from fastml.cluster import KMeans
from fastml.decomposition import PCA
from fastml.mixture import GaussianMixture
from fastml.patterns import _counting, apriori

from ..helpers import AWKWARD_KINDS, awkward_rows, blobs
from .data import CHUNKS, CODES, GAPPY, LABELS, NOISY, TABLE, WEIGHTS, X, Y, assert_same_model, cut

COUNTS = np.abs(X).round()
START = {"means_init": X[:3], "weights_init": [0.2, 0.3, 0.5]}
TWINS = np.c_[X, X[:, 0] + 1e-7 * Y]
CASES = [
    (KMeans(5, init=X[:5], tol=0), X, None),
    (KMeans(5, init=X[:5]), X.astype("f4"), None),
    (KMeans(6, init=np.vstack([X[:3], 100 + X[:3]])), X.round(), None),
    (GaussianMixture(3, precisions_init=[np.eye(6)] * 3, **START), X, None),
    (GaussianMixture(3, precisions_init=[np.eye(6)] * 3, reg_covar=0, **START), GAPPY, None),
    (GaussianMixture(3, covariance_type="diag", precisions_init=np.ones((3, 6)), **START), X, None),
    (PCA(3, whiten=True), X + 1.7e9, None),
    (PCA(0.9), X.astype("f4"), None),
    (PCA(), X * 10.0 ** np.arange(-6, 6, 2), None),
    (naive_bayes.GaussianNB(), X, LABELS),
    (naive_bayes.MultinomialNB(), COUNTS.astype(int), CODES),
    (naive_bayes.BernoulliNB(), X, np.sort(LABELS)),
    (naive_bayes.CategoricalNB(), COUNTS, LABELS),
    (naive_bayes.CategoricalNB(), TABLE[["town"]], LABELS),
    (naive_bayes.MixedNB(), TABLE, LABELS),
    (linear_model.LinearRegression(), X + 1e6, Y),
    (linear_model.LinearRegression(fit_intercept=False), X[:, [0, 1, 1, 2]], X[:, 3:]),
    (linear_model.LinearRegression(positive=True), X.astype("f4"), Y),
    (linear_model.Ridge([1, 50]), X, np.c_[Y, -Y]),
    (linear_model.Lasso(0.1, tol=1e-12), X, Y),
    (linear_model.LogisticRegression(tol=1e-9), X, NOISY),
    (linear_model.LogisticRegression(tol=1e-9, class_weight={"a": 0, "b": 3}), X, NOISY),
    (linear_model.LogisticRegression(tol=1e-9, class_weight="balanced"), X, NOISY > "a"),
    (linear_model.LogisticRegression(tol=1e-9, l1_ratio=1, C=0.1), X, NOISY > "a"),
    (preprocessing.StandardScaler(), TABLE.drop(columns="town"), None),
    (preprocessing.MinMaxScaler(), GAPPY, None),
]


@pytest.fixture(autouse=True)
def on_this_thread():
    with dask.config.set(scheduler="sync"):
        yield


@pytest.fixture(params=["held", "read anew"])
def either_way(request, monkeypatch):
    if request.param != "held":
        monkeypatch.setattr(reading, "_HELD_SHARE", 0)
        monkeypatch.setattr(shards, "_FAN_IN", 2)


@pytest.mark.parametrize("case", CASES, ids=lambda case: type(case[0]).__name__)
@pytest.mark.parametrize("is_weighed", [False, True])
def test_the_model_is_the_one_in_memory(case, is_weighed, either_way, tmp_path):
    model, rows, y = case
    is_weighed &= not isinstance(model, PCA | preprocessing.MinMaxScaler)
    expected = clone(model).fit(rows, y, *[WEIGHTS] * is_weighed)
    found = clone(model).fit(cut(rows), y if y is None else cut(y), *[cut(WEIGHTS)] * is_weighed)
    is_rough = "Logistic" in repr(model) or np.asarray(rows).dtype == np.float32
    assert_same_model(
        found, expected, 1e-5 if is_rough else 1e-6 if isinstance(model, PCA) else 1e-8
    )
    fastml.save(found, tmp_path / "model")
    for again in (fastml.load(tmp_path / "model"), pickle.loads(pickle.dumps(found))):
        method = "predict" if hasattr(found, "predict") else "transform"
        assert_array_equal(getattr(again, method)(rows), getattr(found, method)(rows))


@pytest.mark.parametrize("kind", AWKWARD_KINDS)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_kmeans_has_the_same_labels_and_iterations_on_awkward_rows(kind, either_way):
    rows = awkward_rows(kind, len(X), 3, 0)
    expected, found = (KMeans(7, init=rows[-7:], max_iter=12).fit(own) for own in (rows, cut(rows)))
    assert isinstance(found.labels_, da.Array)
    assert found.n_iter_ == expected.n_iter_
    assert_same_model(found, expected)


def test_scalable_seeding_is_as_good_as_kmeans_plusplus_on_sorted_rows():
    random = np.random.default_rng(0)
    rows = np.repeat(30 * random.normal(size=(25, 4)), 60, axis=0) + random.normal(size=(1500, 4))
    found, expected = (
        np.mean([KMeans(25, random_state=seed).fit(own).inertia_ for seed in range(5)])
        for own in (cut(rows), rows)
    )
    assert found < 1.05 * expected


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_seeds_have_weight_and_may_be_too_few(init):
    weights = 1.0 * (CODES == 2)
    model = KMeans(3, init=init, n_init=2, random_state=0).fit(cut(X), sample_weight=cut(weights))
    assert (
        model.cluster_centers_.tolist()
        == clone(model).fit(cut(X), None, weights).cluster_centers_.tolist()
    )
    assert np.abs(model.cluster_centers_ - X[CODES == 2].mean(axis=0)).max() < 1.5
    with pytest.warns(Warning, match="distinct clusters"):
        assert KMeans(4, init=init, random_state=0).fit(cut(1.0 * (X[:, :1] > 0))).inertia_ == 0


@pytest.mark.parametrize("start", ["kmeans", "k-means++", "random", "random_from_data"])
@pytest.mark.parametrize("rows", [X, GAPPY], ids=["whole", "gappy"])
def test_each_start_of_a_mixture_climbs_about_as_high(start, rows):
    model = GaussianMixture(5, init_params=start, n_init=2, random_state=0, max_iter=300)
    found, expected = (clone(model).fit(own) for own in (cut(rows), rows))
    assert found.lower_bound_ > expected.lower_bound_ - 0.6
    assert found.bic(cut(rows)) == pytest.approx(found.bic(rows))


def test_logistic_regression_with_samples_dependent_columns_and_many_features(either_way):
    many, codes = blobs(40_000, 3)
    wide = sp.random_array((1500, 400), density=0.02, rng=0, format="csr")
    for rows, y, chunks in [
        (many / 4, codes > 1, (9_000, 31_000)),
        (TWINS, NOISY > "b", CHUNKS),
        (wide, NOISY, CHUNKS),
        (sp.hstack([wide, 1e5 * X[:, :1] + X[:, 1:3]], "csr"), NOISY, CHUNKS),
    ]:
        model = linear_model.LogisticRegression(tol=1e-7, C=1e12 if rows is TWINS else 1)
        found = clone(model).fit(da.from_array(rows, (chunks, -1), asarray=False), y)
        assert_allclose(
            found.predict_proba(rows), model.fit(rows, y).predict_proba(rows), atol=1e-5
        )


def test_y_may_be_in_memory_or_cut_otherwise_and_columns_may_be_cut_too():
    expected, table = linear_model.Ridge().fit(X, Y), pd.DataFrame(X)
    unknown = cut(X)[cut(Y) < np.inf]
    for rows in (da.from_array(X, (400, 4)), cut(table), unknown):
        for y in (Y.tolist(), pd.Series(Y), da.from_array(Y, 333), cut(pd.Series(Y), (1499, 1))):
            assert_same_model(linear_model.Ridge().fit(rows, y, 1.0), expected)


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_a_pipeline_on_a_folder_of_files(kind, tmp_path):
    table = pd.DataFrame(X).add_prefix("x").assign(label=NOISY, whole=CODES)
    getattr(cut(table), f"to_{kind}")(
        tmp_path / "rows", **{"index": False} if kind == "csv" else {}
    )
    if kind == "csv":
        stored = dd.read_csv(tmp_path / "rows/*", dtype=table.dtypes.to_dict())
    else:
        stored = dd.read_parquet(tmp_path / "rows")
    model = make_pipeline(
        preprocessing.StandardScaler(), PCA(4), linear_model.LogisticRegression(tol=1e-9)
    )
    found, expected = (
        clone(model).fit(own.drop(columns="label"), own["label"]) for own in (stored, table)
    )
    assert_same_model(found[0], expected[0])
    assert_same_model(found[-1], expected[-1], 1e-6)
    assert found.score(stored.drop(columns="label"), stored["label"]) == expected.score(
        table.drop(columns="label"), NOISY
    )


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_neighbours_are_exact_and_ties_go_to_the_lowest_row(metric, either_way):
    rows, queries = X.round(), X[:40].round()
    found, expected = (
        neighbors.NearestNeighbors(metric=metric).fit(own) for own in (cut(rows), rows)
    )
    for given in (queries, cut(queries, (30, 0, 10))):
        for k in (None, 800):
            for ours, theirs in zip(
                found.kneighbors(given, k), expected.kneighbors(queries, k), strict=True
            ):
                assert_array_equal(ours, theirs)
    assert (found.kneighbors_graph(queries) != expected.kneighbors_graph(queries)).nnz == 0
    for call in (
        found.kneighbors,
        lambda: pickle.dumps(found),
        lambda: found.radius_neighbors(queries),
    ):
        with pytest.raises(TypeError, match="Dask collection"):
            call()


@pytest.mark.parametrize("weights", ["uniform", "distance", np.exp])
def test_neighbours_vote_as_in_memory(weights):
    for kind, y, methods in [
        (neighbors.KNeighborsClassifier, np.sort(NOISY), ["predict", "predict_proba"]),
        (neighbors.KNeighborsRegressor, Y, ["predict"]),
        (neighbors.KNeighborsRegressor, X[:, :2], ["predict"]),
    ]:
        found, expected = kind(weights=weights).fit(cut(X), cut(y)), kind(weights=weights).fit(X, y)
        for method in methods:
            for queries in (X[:50] + 0.1, cut(X[:50] + 0.1, (0, 20, 30))):
                assert_array_equal(
                    getattr(found, method)(queries), getattr(expected, method)(X[:50] + 0.1)
                )
        assert found.score(cut(X + 0.1), cut(y)) == pytest.approx(expected.score(X + 0.1, y))


@pytest.mark.parametrize(
    ("options", "rows", "y"),
    [
        ({}, TABLE, NOISY),
        ({"class_weight": "balanced", "max_features": 0.5}, X.round(1), np.sort(NOISY) > "a"),
        (
            {"loss": "squared_error", "monotonic_cst": [0, 1, 1, 0, 0, -1], "max_bins": 20},
            X.round(1),
            Y,
        ),
        ({"loss": "poisson", "max_depth": 3}, TABLE, np.abs(Y).round()),
    ],
)
@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_boosting_grows_the_same_trees_where_its_bins_are_the_same(options, rows, y, weights):
    kind = getattr(
        ensemble, f"HistGradientBoosting{'Regressor' if 'loss' in options else 'Classifier'}"
    )
    model = kind(max_iter=3, max_leaf_nodes=9, random_state=0, **options)
    found, expected = clone(model).fit(cut(rows), cut(y), weights), model.fit(rows, y, weights)
    assert_allclose(found._raw(rows), expected._raw(rows), 1e-7, 1e-9)
    assert_allclose(found.feature_importances_, expected.feature_importances_, 1e-6)
    assert_same_model(pickle.loads(pickle.dumps(found)), expected)


def test_boosting_stops_early_and_sketches_columns_of_many_values():
    rows, codes = blobs(60_000, 3)
    y = rows[:, 0] ** 2 + codes + 9 * np.random.default_rng(0).normal(size=len(rows))
    model = ensemble.HistGradientBoostingRegressor(
        learning_rate=0.5, max_leaf_nodes=6, random_state=0
    )
    found, expected = clone(model).fit(cut(rows, (50_000, 9_999, 1)), y), model.fit(rows, y)
    assert found.n_iter_ < 100
    assert len(found.validation_score_) == found.n_iter_ + 1
    assert found.score(rows, y) == pytest.approx(expected.score(rows, y), abs=0.005)


def test_a_part_that_is_spilled_or_lost_replays_the_boosting(monkeypatch):
    model = ensemble.HistGradientBoostingClassifier(
        max_iter=3, max_leaf_nodes=5, early_stopping=True, random_state=0
    )
    expected, calls = clone(model).fit(cut(X), NOISY), []
    answer = (kind := fastml.ensemble._following.Follower).answer

    def forgetful(self, *question):
        calls.append(1)
        if len(calls) % 17 == 0:
            self.__dict__ = vars(pickle.loads(pickle.dumps(self)))
        return answer(self, *question)

    monkeypatch.setattr(kind, "answer", forgetful)
    found = model.fit(cut(X), NOISY)
    assert_array_equal(found.predict_proba(X), expected.predict_proba(X))
    assert_array_equal(found.validation_score_, expected.validation_score_)


@pytest.mark.parametrize(
    ("model", "rows"),
    [
        (ensemble.RandomForestClassifier(20, class_weight="balanced"), TABLE),
        (ensemble.RandomForestRegressor(20, max_bins=99), X),
        (ensemble.BaggingClassifier(n_estimators=20, max_features=4), GAPPY),
        (ensemble.BaggingClassifier(linear_model.LogisticRegression()), X),
        (ensemble.BaggingRegressor(linear_model.Ridge(), 2), pd.DataFrame(X).add_prefix("x")),
    ],
    ids=lambda own: type(own).__name__,
)
@pytest.mark.parametrize("is_sorted", [False, True])
def test_members_are_spread_and_about_as_good_even_on_sorted_rows(model, rows, is_sorted, tmp_path):
    y = Y if is_regressor(model) else LABELS
    order = y[:1000].argsort(kind="stable") if is_sorted else np.arange(1000)
    pick, chunks = getattr(rows, "iloc", rows), (300, 0, 1, 399, 300)
    model = clone(model).set_params(random_state=0)
    found, expected = (
        clone(model).fit(cut(pick[order], chunks), cut(y[order], chunks)),
        model.fit(pick[order], y[order]),
    )
    assert len(found.estimators_) == model.n_estimators
    assert found.score(pick[1000:], y[1000:]) > expected.score(pick[1000:], y[1000:]) - 0.04
    fastml.save(found, tmp_path / "model")
    assert_array_equal(fastml.load(tmp_path / "model").predict(rows), found.predict(rows))


def test_a_class_that_one_partition_alone_has_keeps_its_column():
    y = np.where(np.arange(len(X)) == 1400, "A", LABELS)
    model = ensemble.RandomForestClassifier(9, bootstrap=False).fit(cut(X), cut(y))
    assert is_classifier(model) and model.classes_[0] == "A"
    assert model.predict_proba(X[1400:1401])[0, 0] == pytest.approx(3 / 9)


@pytest.mark.parametrize("target", ["frequent", "closed", "maximal"])
@pytest.mark.parametrize("max_len", [None, 1, 3])
def test_itemsets_of_a_bag(target, max_len):
    holds = np.random.default_rng(0).random((700, 12)) < np.linspace(0.05, 1, 12)
    baskets = sorted(([f"i{j}" for j in row.nonzero()[0]] for row in holds), key=len) + [[]] * (
        max_len == 3
    )
    bag = db.concat([db.from_sequence(baskets, 333), db.from_sequence([1]).filter(lambda _: False)])
    found, expected = (apriori(own, 0.05, target=target, max_len=max_len) for own in (bag, baskets))
    assert (dict(found), found.items, found.n_baskets) == (
        dict(expected),
        expected.items,
        len(baskets),
    )
    if target == "frequent":
        ours, theirs = (own.rules(0.6).to_frame() for own in (found, expected))
        assert set(ours.itertuples(False)) == set(theirs.itertuples(False))
    assert len(apriori(bag, min_count=800)) == 0
    with pytest.raises(ValueError, match="max_itemsets"):
        apriori(bag, max_itemsets=50)


@pytest.mark.kernel
@pytest.mark.parametrize("n_rows", [1, 63, 64, 65, 511, 512, 513, 2**15 + 1])
def test_counting_sets_against_a_naive_twin(n_rows):
    holds = np.random.default_rng(n_rows).random((n_rows, 7)) < 0.8
    sets = np.array([[0, 1, 2], [0, 2, 6], [3, 4, 6]], np.int32)
    assert_array_equal(
        _counting.count_sets(sp.csr_array(holds), sets), holds[:, sets].all(2).sum(0)
    )


@pytest.mark.parametrize(
    "model",
    [
        KMeans(),
        PCA(),
        linear_model.Ridge(),
        linear_model.LogisticRegression(),
        naive_bayes.GaussianNB(),
    ],
    ids=repr,
)
def test_bad_input_names_its_partition(model):
    rows = X.copy()
    rows[1003, 2] = np.nan
    with pytest.raises(ValueError, match=r"partition 5: X contains NaN in row 3, column 2"):
        model.fit(cut(rows), CODES)
    with pytest.raises(ValueError, match="empty"):
        model.fit(cut(X[:0], (0, 0)), CODES[:0])
    with pytest.raises(ValueError, match="below 1e-100"):
        model.fit(cut(X * 1e-120), CODES)
    with pytest.raises(ValueError, match=r"partition \d: Column 'town' of X holds strings"):
        model.fit(cut(TABLE.fillna({"x": 0, "y": 0, "z": 0})), CODES)
    assert not model.__sklearn_is_fitted__()


def test_partitions_that_do_not_match_and_settings_that_need_all_rows():
    with pytest.raises(ValueError, match=r"Partition \d has \d+ rows of X, but \d+ of y"):
        linear_model.Ridge().fit(cut(pd.DataFrame(X)), cut(pd.Series(Y), CHUNKS[::-1]))
    with pytest.raises(ValueError, match="inconsistent numbers"):
        linear_model.Ridge().fit(cut(X), Y[1:])
    with pytest.raises(TypeError, match="y is a Dask collection"):
        linear_model.Ridge().fit(X, cut(Y))
    with pytest.raises(ValueError, match="quantiles"):
        ensemble.HistGradientBoostingRegressor("absolute_error").fit(cut(X), Y)
    with pytest.raises(ValueError, match="oob_score"):
        ensemble.RandomForestRegressor(oob_score=True).fit(cut(X), Y)
    with pytest.raises(TypeError, match="partial_fit"):
        naive_bayes.GaussianNB().partial_fit(cut(X), CODES, range(5))


def test_a_class_counts_even_if_its_whole_partition_has_no_weight():
    y = np.where(np.arange(len(X)) < 700, 9, CODES)
    found, expected = (naive_bayes.BernoulliNB().fit(own, y, 1.0 * (y < 9)) for own in (cut(X), X))
    assert_same_model(found, expected)
    with pytest.raises(TypeError, match="y is a Dask collection"):
        found.score(X, cut(y))


def test_sparse_partitions_share_an_origin_however_short():
    random = np.random.default_rng(0)
    dense = random.normal(3, size=(400, 70))
    y = dense[:, 0] + random.normal(size=400) > 3
    rows = cut(dense, (340, 60)).map_blocks(sp.csr_matrix)
    model = linear_model.LogisticRegression(tol=1e-9)
    assert_allclose(clone(model).fit(rows, y).coef_, model.fit(dense, y).coef_, atol=1e-5)
