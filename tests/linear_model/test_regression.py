import pickle
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.optimize import nnls
from sklearn.exceptions import ConvergenceWarning

from fastml._core import memory
from fastml._core.rows import as_sparse
from fastml._core.storage import Stored
from fastml.linear_model import ElasticNet, Lasso, LinearRegression, Ridge, RidgeCV
from fastml.linear_model._conjugate import Conjugate
from fastml.linear_model._net_solvers import _Excerpt

SHAPES = {"tall": (200, 9), "squat": (12, 30), "wide": (30, 150), "many columns": (500, 240)}
EVERY_SHAPE = pytest.mark.parametrize("shape", SHAPES)
STORES = pytest.mark.parametrize("store", [np.array, sp.csr_array])
CENTRED = pytest.mark.parametrize("fit_intercept", [True, False])


def data(shape, n_targets=2):
    random, (n_rows, width) = np.random.default_rng(0), SHAPES[shape]
    X = (random.normal(size=(n_rows, width)) + 1) * (random.random((n_rows, width)) < 12 / width)
    Y = X[:, :8] @ random.normal(size=(8, n_targets)) + random.normal(size=(n_rows, n_targets))
    return X, Y, random.integers(4, size=n_rows)


def centred(X, Y, weights, fit_intercept):
    means = (np.average(A, 0, weights) * fit_intercept for A in (X, Y))
    return [(A - mean) * np.sqrt(weights)[:, None] for A, mean in zip((X, Y), means, strict=True)]


@EVERY_SHAPE
@STORES
@CENTRED
@pytest.mark.parametrize("alpha", [0, 0.5])
def test_the_shortest_least_squares_weights(shape, store, fit_intercept, alpha):
    X, Y, weights = data(shape)
    A, B = centred(X, Y, weights, fit_intercept)
    A, B = np.r_[A, alpha**0.5 * np.eye(X.shape[1])], np.r_[B, np.zeros((X.shape[1], 2))]
    model = (Ridge(alpha) if alpha else LinearRegression()).set_params(tol=1e-10)
    model.set_params(fit_intercept=fit_intercept).fit(store(X), Y, weights)
    assert_allclose(model.coef_.T, np.linalg.lstsq(A, B, 1e-10)[0], atol=1e-7)
    assert not fit_intercept or abs(weights @ (model.predict(X) - Y)).max() < 1e-9
    if not alpha and model.rank_ is not None:
        assert model.rank_ == np.linalg.matrix_rank(A)
        assert_allclose(model.singular_, np.linalg.svdvals(A)[: min(X.shape)], atol=1e-7)


@EVERY_SHAPE
@STORES
def test_positive_weights(shape, store):
    X, Y, weights = data(shape, 1)
    A, B = centred(X, Y, weights, True)
    found = Ridge(positive=True, tol=1e-10).fit(store(X), Y, weights).coef_
    assert_allclose(
        found, nnls(np.r_[A, np.eye(len(found))], np.append(B, 0 * found))[0], atol=1e-5
    )
    found = LinearRegression(positive=True).fit(store(X), Y[:, 0], weights).coef_
    assert found.min() >= 0
    assert np.linalg.norm(A @ found - B[:, 0]) <= nnls(A, B[:, 0])[1] + 1e-4


def test_an_alpha_for_each_target():
    X, Y, _ = data("tall")
    found = Ridge([1, 50]).fit(X, Y).predict(X).T
    assert_allclose(
        found, [Ridge(a).fit(X, y).predict(X) for a, y in zip([1, 50], Y.T, strict=True)]
    )


def test_a_small_column_beside_a_huge_one_is_kept():
    a, b = np.tile([1.0, -1, 1, -1], 25), np.tile([1.0, 1, -1, -1], 25)
    assert_allclose(LinearRegression().fit(np.c_[a * 1e7, b], a + b).coef_, [1e-7, 1])


@pytest.mark.parametrize(("dtype", "n_rows"), [("f8", 300), ("f4", 300), ("f4", 30_000)])
def test_dependent_columns_share_their_weight(dtype, n_rows):
    random = np.random.default_rng(0)
    t, groups = random.normal(size=(n_rows, 2)) + 50, np.eye(3)[np.arange(n_rows) % 3]
    X = np.c_[t, t.sum(axis=1), groups, np.full(n_rows, 7)].astype(dtype)
    model = LinearRegression().fit(X, 3 * t[:, 0] + 3 * groups[:, 0])
    assert model.rank_ == 4
    assert_allclose(model.coef_, [2, -1, 1, 2, -1, -1, 0], atol=1e-4 if dtype == "f4" else 1e-11)


def exact_fit(X, y):
    """Solve the normal equations in fractions."""
    A = np.vectorize(Fraction, otypes=[object])(np.c_[np.ones(len(X)), X, y].astype(float))
    system = A[:, :-1].T @ A
    for k in range(len(system)):
        system[k] /= system[k, k]
        others = np.arange(len(system)) != k
        system[others] -= system[others, k, None] * system[k]
    return system[:, -1].astype(float)


@pytest.mark.parametrize("degree", [2, 4, 6, 8, 10])
def test_polynomials_keep_their_digits(degree):
    random = np.random.default_rng(0)
    x = random.uniform(-9, -3, 80)
    X, y = x[:, None] ** np.arange(1, degree + 1), np.sin(x) + random.normal(size=80) / 100
    model = LinearRegression().fit(X, y)
    assert_allclose(np.append(model.intercept_, model.coef_), exact_fit(X, y), rtol=1e-7)


@pytest.mark.parametrize("gap", [1, 1e-1, 1e-2, 1e-4])
@pytest.mark.parametrize("unit", [1, 1e-24, 1e20])
def test_float32_is_as_accurate_as_its_own_rounding(gap, unit):
    random = np.random.default_rng(0)
    X = random.normal(size=(20_000, 1)) + gap * random.normal(size=(20_000, 4)) + 3
    X, y = (X * unit).astype("f4"), X @ [1, 2, 3, 4] + gap * random.normal(size=20_000)
    expected = LinearRegression().fit(X.astype(float), y).coef_
    assert_allclose(LinearRegression().fit(X, y).coef_, expected, rtol=1e-5)


@EVERY_SHAPE
@STORES
@CENTRED
@pytest.mark.parametrize(("l1_ratio", "positive"), [(1, False), (0.5, True), (0, False)])
def test_the_elastic_net_meets_its_optimality_conditions(
    shape, store, fit_intercept, l1_ratio, positive
):
    X, Y, weights = data(shape)
    options = {"l1_ratio": l1_ratio, "positive": positive, "fit_intercept": fit_intercept}
    model = ElasticNet(0.02, tol=1e-9, **options).fit(store(X), Y, weights)
    forces = (Y - model.predict(X)).T * weights @ X / weights.sum() / 0.02
    forces, is_used = forces - (1 - l1_ratio) * model.coef_, model.coef_ != 0
    assert_allclose(forces[is_used], l1_ratio * np.sign(model.coef_[is_used]), atol=1e-3)
    assert (forces if positive else abs(forces))[~is_used].max(initial=0) <= l1_ratio + 1e-3
    assert model.dual_gap_.max() < 1e-9 * Y.var()


def test_the_lasso_on_nearly_equal_unscaled_columns():
    random = np.random.default_rng(0)
    t = random.normal(size=(100, 3))
    X = np.c_[t[:, 0], t[:, 0] + 1e-3 * t[:, 1], 1e9 * t[:, 2]]
    assert_allclose(Lasso(1e-12).fit(X, t[:, 1] + t[:, 2]).coef_, [-1e3, 1e3, 1e-9], rtol=1e-4)


def test_warm_starts_and_warnings():
    X, Y, _ = data("wide", 1)
    model = Lasso(0.01, warm_start=True).fit(X, Y)
    assert model.n_iter_ > 1 > model.fit(X, Y).n_iter_
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        Lasso(0.001, max_iter=1).fit(X, Y)


@pytest.mark.parametrize("model", [LinearRegression(), Ridge(), Lasso(0.1)])
@pytest.mark.parametrize("shape", [(100_000, 30), (50, 100_000)])
def test_x_is_not_copied(model, shape):
    X = np.random.default_rng(0).normal(size=shape)
    model.fit(X, X[:, 0])
    tracemalloc.start()
    model.fit(X, X[:, 0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 3


@pytest.mark.parametrize("model", [LinearRegression(), Ridge(0.01)])
@pytest.mark.parametrize("trend", [0, 1e6])
def test_sparse_words_beside_a_start_and_an_end_time(model, trend):
    random, words = np.random.default_rng(0), sp.random_array((1000, 300), density=0.02, rng=0)
    start, length = random.random((2, 1000))
    X = np.c_[words.toarray(), np.c_[3e7 * start, 3e7 * start + 10 * length] + 1.7e9]
    y = words @ random.normal(size=300) + length + trend * start + random.normal(size=1000) / 10
    assert_allclose(model.fit(sp.csr_array(X), y).predict(X), model.fit(X, y).predict(X), 0, 1e-3)


@pytest.mark.parametrize("model", [LinearRegression(), Ridge()])
def test_wide_data_beside_nanoseconds(model):
    X = np.random.default_rng(0).normal(size=(40, 300))
    y, times = X[:, 1:4].sum(axis=1), np.linspace(0, 1, 40)
    # Beyond a million, the column's own weight costs nothing.
    mild, wild = (model.fit(np.c_[size * times, X], y).coef_[1:] for size in (1e6, 3e16))
    assert_allclose(wild, mild, atol=1e-9)


@pytest.mark.parametrize(("size", "spread"), [(1, 1), (1, 1e4), (1e-25, 1), (1e20, 1)])
def test_wide_float32_ridge_has_the_weights_of_float64(size, spread):
    random = np.random.default_rng(0)
    X = (random.normal(size=(150, 900)) * np.r_[spread, np.ones(899)] * size).astype("f4")
    y = random.normal(size=150).astype("f4")
    found, exact = (Ridge(size**2).fit(own, y).coef_ for own in (X, X.astype(float)))
    assert_allclose(found, exact, rtol=0, atol=1e-6 * np.abs(exact).max())


def test_an_excerpt_of_separate_columns_may_gain_lose_or_keep_its_features():
    X = np.random.default_rng(0).normal(size=(7, 5))
    stored, excerpt = Stored(list(X.T)), _Excerpt.none(7)
    for features in map(np.array, ([1, 2], [0, 2, 4], [0, 4], [0, 4], [3])):
        excerpt = excerpt.moved_to(features, lambda own: stored[:, own].T)
        assert_allclose(excerpt.products, X[:, features].T @ X[:, features])


@pytest.mark.parametrize("spread", [1, 1e6])
def test_many_features_with_few_more_rows(spread):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(150, 120)) * np.geomspace(1, spread, 120), random.normal(size=150)
    centred, goals = X - X.mean(axis=0), y - y.mean()
    found = LinearRegression().fit(X, y).singular_
    assert_allclose(found, np.linalg.svd(centred, compute_uv=False), 1e-8)
    ridge = RidgeCV([3.0], store_cv_results=True).fit(X, y)
    design = np.r_[centred, 3**0.5 * np.eye(120)]
    assert_allclose(ridge.coef_, np.linalg.lstsq(design, np.r_[goals, np.zeros(120)])[0], 1e-6)
    left_out = Ridge(3.0).fit(X[1:], y[1:]).predict(X[:1]) - y[0]
    assert_allclose(ridge.cv_results_[0], left_out**2, 1e-6)


def test_sparse_ridge_gives_empty_columns_no_weight():
    X, y = sp.random_array((80, 20_000), density=2e-3, format="csr", rng=0), np.arange(80.0)
    found, expected = Ridge(tol=1e-8).fit(X, y), Ridge().fit(X.toarray(), y)
    assert_allclose(found.coef_, expected.coef_, atol=1e-6)
    assert_allclose(found.predict(X), expected.predict(X.toarray()), 1e-6)


@pytest.mark.parametrize("unit", [1, 1e4, 1e9, 1e18])
@pytest.mark.parametrize("seed", range(4))
def test_dependencies_in_unlike_units_stay_apart(unit, seed):
    random = np.random.default_rng(seed)
    dummies, (time, other, y) = (
        np.eye(4)[random.integers(4, size=300)],
        random.normal(size=(3, 300)),
    )
    X = np.c_[dummies, time * unit, time * unit, np.zeros(300), other, 2 * other]
    model, design = LinearRegression().fit(X, y), np.c_[dummies, time, other]
    exact = np.linalg.lstsq(design, y)[0]
    assert_allclose(model.predict(X), design @ exact, atol=1e-12)
    shortest = np.r_[exact[:4] - exact[:4].mean(), exact[[4, 4]] / 2, 0, exact[5] * np.r_[0.2, 0.4]]
    assert_allclose(model.coef_ * np.r_[[1] * 4, unit, unit, [1] * 3], shortest, atol=1e-12)


def one_hot(n_rows=1500, n_levels=(40, 25, 3)):
    random = np.random.default_rng(0)
    X = np.hstack([np.eye(count)[random.integers(count, size=n_rows)] for count in n_levels])
    return X, X @ random.normal(size=X.shape[1]) + random.normal(size=n_rows)


@STORES
@CENTRED
def test_one_hot_columns_get_the_shortest_weights(store, fit_intercept):
    (X, y), weights = one_hot(), np.arange(1500) % 3
    X = np.c_[X, np.zeros(1500), 1e3 * X[:, 0]]
    A, B = centred(X, y[:, None], weights, fit_intercept)
    model = LinearRegression(fit_intercept=fit_intercept).fit(store(X), y, weights)
    assert model.rank_ == 66 - fit_intercept
    assert_allclose(model.coef_, np.linalg.lstsq(A, B, 1e-10)[0][:, 0], atol=1e-10)


@STORES
@pytest.mark.parametrize("gap", [1e-4, 1e-8, 1e-11])
def test_a_column_that_is_nearly_a_sum_of_others_is_kept(store, gap):
    (X, y), signal = one_hot(), np.random.default_rng(1).normal(size=1500)
    X, y = np.c_[X, X[:, 0] + X[:, 50] + gap * signal], y + 10 * signal
    model = LinearRegression().fit(store(X), y)
    assert model.rank_ == 66 and model.score(X, y) > 0.98


@EVERY_SHAPE
def test_singular_values_are_saved_and_follow_each_fit(shape):
    (X, Y, _), model = data(shape), LinearRegression()
    assert not hasattr(model, "singular_")
    saved = pickle.loads(pickle.dumps(model.fit(X, Y)))
    assert_allclose(vars(saved)["singular_"], np.linalg.svdvals(X - X.mean(axis=0)), atol=1e-7)
    for own in (model, saved):
        before = own.singular_
        assert_allclose(own.fit(2 * X, Y).singular_, 2 * before, atol=1e-7)


@pytest.mark.parametrize("flaw", ["none", "repeated row", "timestamps"])
def test_few_sparse_rows(flaw):
    X, Y, _ = data("wide")
    X[0] = X[int(flaw == "repeated row")]
    X[:, 0] += 1.7e9 * (flaw == "timestamps")
    model, dense = (LinearRegression().fit(store(X), Y) for store in (sp.csr_array, np.array))
    assert_allclose(model.predict(X), dense.predict(X), atol=1e-4)


@STORES
@CENTRED
def test_few_alphas_leave_rows_out_as_many_do(store, fit_intercept):
    (X, Y, weights), alphas = data("wide"), np.logspace(-4, 3, 8)
    few, many = (
        RidgeCV(own, fit_intercept=fit_intercept, store_cv_results=True).fit(store(X), Y, weights)
        for own in (alphas[::3], alphas)
    )
    assert_allclose(few.cv_results_, many.cv_results_[..., ::3], 1e-7)


@pytest.mark.parametrize("positive", [False, True])
def test_a_lasso_with_about_as_many_weights_as_rows(positive):
    random = np.random.default_rng(0)
    X, y = (
        random.normal(size=(80, 400)) + random.normal(size=(80, 1)) * (not positive),
        random.normal(size=80),
    )
    model = Lasso(1e-4, positive=positive, tol=1e-8).fit(X, y)
    forces, is_used = (y - model.predict(X)) @ X / 80, model.coef_ != 0
    assert_allclose(forces[is_used], 1e-4 * np.sign(model.coef_[is_used]), 1e-5)
    assert (forces if positive else abs(forces)).max() < 1.0001e-4 and 70 < is_used.sum() < 80


@pytest.mark.parametrize("model", [Lasso(1e-3), ElasticNet(1e-2)], ids=["lasso", "net"])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_timestamp_beside_sparse_columns(model, is_weighted):
    (X, y), seconds = one_hot(300, (200, 100)), np.random.default_rng(1).normal(size=300)
    y, weights = y + seconds, np.arange(300) % 3 if is_weighted else np.ones(300)
    late = sp.csr_array(np.c_[X, (1.7e9 + seconds) * (weights > 0)])
    wanted = (
        model.set_params(tol=1e-6).fit(np.c_[X, seconds], y, weights).predict(np.c_[X, seconds])
    )
    found = model.set_params(tol=1e-4).fit(late, y, weights).predict(late)
    assert_allclose(found[weights > 0], wanted[weights > 0], atol=2e-3)


@CENTRED
@pytest.mark.parametrize(("gap", "unit"), [(1e-5, 1), (1e-7, 1), (1e-9, 1e9), (1e-11, 1e-9)])
def test_a_near_dependency_beside_exact_ones(fit_intercept, gap, unit):
    for seed in range(12):
        random = np.random.default_rng(seed)
        levels, Z = random.integers([20, 5], size=(40, 2)), random.normal(size=(40, 3))
        X = np.c_[np.eye(20)[levels[:, 0]], np.eye(5)[levels[:, 1]], Z]
        y = Z.sum(axis=1) + random.normal(size=40)
        near = np.c_[X[:, :-1], Z[:, 0] + Z[:, 1] + gap * Z[:, 2]]
        near[:, -3:] *= unit
        found = LinearRegression(fit_intercept=fit_intercept).fit(near, y).predict(near)
        assert_allclose(found, X @ np.linalg.lstsq(X, y)[0], atol=1e-13 / gap)


@pytest.mark.parametrize("n_rows", [50, 1500])
def test_leaving_rows_out_beside_a_column_of_nanoseconds(n_rows):
    (X, y), moments = one_hot(n_rows), np.random.default_rng(1).normal(size=n_rows)
    found, wanted = (
        RidgeCV().fit(A := np.c_[X, column], y + moments).predict(A)
        for column in (1.7e18 + 1e16 * moments, 1e4 * moments)
    )
    assert_allclose(found, wanted, atol=1e-5)


def test_many_long_sparse_rows_need_no_matrix_of_their_products():
    X = sp.random_array((4500, 20_000), density=0.008, format="csr", rng=0)
    y = np.random.default_rng(0).normal(size=4500)
    LinearRegression().fit(X[:50], y[:50])
    tracemalloc.start()
    try:
        model, peak = LinearRegression().fit(X, y), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * 4500**2 and model.score(X, y) > 1 - 1e-9


@pytest.mark.kernel
@pytest.mark.parametrize("shape", [(1, 1), (5, 7), (9, 8), (40, 17), (30, 150), (40_000, 41)])
@pytest.mark.parametrize("ridge", [0.0, 1e-9, 0.5])
def test_conjugate_gradients(shape, ridge):
    random = np.random.default_rng(0)
    X = random.normal(size=shape) * (random.random(shape) < 0.3) * random.uniform(1, 3, shape[1])
    roots, goals, mean = random.random(shape[0]), random.normal(size=shape[0]), X.mean(axis=0)
    A = (X - mean) * roots[:, None]
    solver = Conjugate(as_sparse(X), roots, mean, (A**2).sum(axis=0), ridge, 2)
    left, values, right = np.linalg.svd(A, full_matrices=False)
    slopes = np.divide(values, values**2 + ridge, 0 * values, where=values > 1e-10)
    found, n_iter = solver.solve(goals, 1e-11, 1000)
    assert_allclose(found, (goals @ left * slopes) @ right, atol=1e-7)
    assert n_iter < 1000


@pytest.mark.parametrize("alpha", [1e-12, 1e-6, 1e-2, 1e3])
def test_sparse_ridge_keeps_to_the_span_of_the_rows(alpha):
    X, Y, weights = data("wide")
    X = X[:, X[weights > 0].any(axis=0)]
    X *= np.geomspace(1, 20, X.shape[1])
    found, dense = (Ridge(alpha).fit(store(X), Y, weights) for store in (sp.csr_array, np.array))
    assert found.solver_ == "sparse_cg"
    assert_allclose(found.coef_, dense.coef_, atol=1e-4 * np.abs(dense.coef_).max())


def test_sparse_rows_are_left_to_iteration_without_room_for_their_products(monkeypatch):
    X, Y, _ = data("wide")
    expected = LinearRegression().fit(sp.csr_array(X), Y).coef_
    monkeypatch.setattr(memory, "_WORTH_CHECKING", 0)
    monkeypatch.setattr(memory, "_total_memory", lambda: 20_000)
    assert_allclose(LinearRegression().fit(sp.csr_array(X), Y).coef_, expected, atol=1e-6)


def test_sparse_columns_get_new_units_where_iteration_crawls():
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 400)) * (random.random((300, 400)) < 0.01)
    X, y = X * np.geomspace(0.01, 100, 400), random.normal(size=300)
    found, dense = (LinearRegression().fit(store(X), y) for store in (sp.csr_array, np.array))
    assert_allclose(found.predict(X), dense.predict(X), atol=1e-4)


@pytest.mark.parametrize("spread", [1e2, 1e5, 1e7])
def test_a_sparse_lasso_with_a_start_and_an_end_time(spread):
    (X, y), (start, length) = (
        one_hot(300, (200, 100)),
        np.random.default_rng(1).normal(size=(2, 300)),
    )
    X, y = np.c_[X, 1.7e9 + spread * start, 1.7e9 + spread * start + length], y + start + length
    found, dense = (Lasso(0.003).fit(store(X), y) for store in (sp.csr_array, np.array))
    assert_allclose(found.predict(X), dense.predict(X), atol=5e-3)


@pytest.mark.parametrize(("alpha", "unit"), [(1e12, 1), (1, 1e-170)])
def test_tiny_sparse_ridge_weights_keep_their_digits(alpha, unit):
    X, Y, _ = data("wide")
    found = Ridge(alpha).fit(sp.csr_array(X), unit * Y).coef_ / unit
    expected = Ridge(alpha).fit(X, Y).coef_
    assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize("seed", range(4))
def test_repeated_wide_rows_add_no_rank(seed):
    half = sp.random_array((150, 1500), density=0.005, rng=seed).toarray()
    X, y = np.vstack([half, half]), np.random.default_rng(seed).normal(size=300)
    expected = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean(), 1e-10)[0]
    assert_allclose(LinearRegression().fit(X, y).coef_, expected, atol=1e-8)
