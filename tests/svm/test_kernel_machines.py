import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import cross_val_score

from fastml._core.memory import frozen
from fastml._core.rows import as_sparse
from fastml._distance.kernels import Linear
from fastml.svm import SVC, SVR
from fastml.svm._gram import Computed

from ..helpers import blobs
from .naive import kernel_matrix, violation


def noisy(n_rows, width, dtype=np.float64, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, width)).astype(dtype)
    return X, X[:, 0] + np.sin(2 * X[:, -1]) + 0.5 * random.normal(size=n_rows)


def coefficients(model, n_rows):
    beta = np.zeros(n_rows)
    beta[model.support_] = sp.csr_array(model.dual_coef_).toarray()[0]
    return beta


def assert_optimal(model, X, y, weights=1.0):
    matrix = kernel_matrix(X, X, model.kernel, model.gamma, model.coef0)
    beta, bounds = coefficients(model, len(y)), model.C * weights * np.ones(len(y))
    if isinstance(model, SVR):
        found, terms = model.predict(X), (y, -bounds, bounds, model.epsilon)
    else:
        found, terms = model.decision_function(X), (2.0 * y - 1, -bounds * ~y, bounds * y)
    assert violation(matrix, beta, *terms) <= model.tol * 1.5
    assert_allclose(found, matrix @ beta + model.intercept_, atol=model.tol / 2)


@pytest.mark.kernel
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "sigmoid"])
@pytest.mark.parametrize("n_rows", [15, 16, 17, 385, 1500])
def test_the_optimality_conditions_hold_on_all_rows(kernel, n_rows):
    (X, y), weights = noisy(n_rows, 5), np.random.default_rng(1).random(n_rows) + 0.1
    options = {"kernel": kernel, "gamma": 0.1, "coef0": 0.5, "C": 3}
    assert_optimal(SVC(**options).fit(X, y > 0, weights), X, y > 0, weights)
    assert_optimal(SVR(**options).fit(X, y, weights), X, y, weights)


@pytest.mark.parametrize("cache_size", [0.001, 1, 3, 200])
@pytest.mark.parametrize("shrinking", [True, False])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_any_cache_reaches_the_optimum(cache_size, shrinking, dtype):
    X, y = noisy(900, 4, dtype)
    wide = np.tile(X, 50)
    model = SVC(gamma=0.01, C=10, cache_size=cache_size, shrinking=shrinking).fit(wide, y > 0)
    matrix, signs = kernel_matrix(X, X, "rbf", 0.5), np.sign(y)
    limits = np.minimum(10 * signs, 0), np.maximum(10 * signs, 0)
    assert violation(matrix, coefficients(model, 900), signs, *limits) <= 1.5e-3


def test_the_cache_keeps_to_its_size():
    X, y = noisy(4000, 100)

    def peak(cache_size):
        tracemalloc.start()
        SVC(cache_size=cache_size, n_jobs=1).fit(X, np.digitize(y, [-1, 1]))
        n_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return n_bytes / 2**20

    peak(1)
    assert 10 < peak(20) - peak(0.001) < 21


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize(("store", "width"), [(np.array, 4), (np.array, 90), (sp.csr_array, 4)])
def test_attributes_are_laid_out_as_scikit_learns(kernel, store, width):
    X, y = noisy(1200, width)
    X, y = store(X), np.array(list("dbca"))[np.digitize(y, [-1, 0, 1])]
    options = {"kernel": kernel, "tol": 1e-7, "class_weight": {"a": 2}, "C": 0.1}
    ours, theirs = (kind(**options).fit(X, y) for kind in (SVC, sklearn.svm.SVC))
    for name in ["support_", "n_support_", "support_vectors_", "class_weight_", "intercept_"]:
        found, expected = (getattr(model, name) for model in (ours, theirs))
        assert_allclose(
            *(a.toarray() if sp.issparse(a) else a for a in (found, expected)), atol=1e-4
        )
    assert abs(ours.dual_coef_ - theirs.dual_coef_).max() < 2e-3
    if kernel == "linear":
        assert abs(ours.coef_ - theirs.coef_).max() < 1e-4
    for options in [
        {},
        {"break_ties": True},
        {"break_ties": False, "decision_function_shape": "ovo"},
    ]:
        found, expected = (model.set_params(**options) for model in (ours, theirs))
        assert_allclose(
            found.decision_function(X * 1.1), expected.decision_function(X * 1.1), atol=1e-3
        )
        assert_array_equal(found.predict(X * 1.1), expected.predict(X * 1.1))


def test_given_and_callable_kernels_match_the_built_in_one():
    X, y = blobs(900, 3)

    def rbf(A, B):
        return kernel_matrix(A, B, "rbf", 0.3)

    expected = SVC(gamma=0.3, tol=1e-8).fit(X, y).decision_function(X[:99] + 0.1)
    given = SVC(kernel="precomputed", tol=1e-8).fit(rbf(X, X), y)
    assert_allclose(given.decision_function(rbf(X[:99] + 0.1, X)), expected, atol=1e-6)
    called = SVC(kernel=rbf, tol=1e-8).fit(X, y)
    assert_allclose(called.decision_function(X[:99] + 0.1), expected, atol=1e-6)
    assert cross_val_score(SVC(kernel="precomputed"), rbf(X, X), y, cv=2).min() > 0.8


def test_a_callable_kernel_takes_any_data():
    def shared_letters(A, B):
        return [[len(set(a) & set(b)) for b in B] for a in A]

    model = SVC(kernel=shared_letters).fit(["aab", "abc", "xyz", "xxy"], [0, 0, 1, 1])
    assert model.predict(["cab", "zzy"]).tolist() == [0, 1]


def test_large_kernel_values():
    A = np.array([[0.0, 5e4], [1, 5e4], [2, 5e4], [3, 5e4]])
    model = SVC(kernel="linear", C=10).fit(A, [0, 0, 1, 1])
    assert_allclose(model.decision_function(A), [-3, -1, 1, 3], atol=1e-6)
    model = SVC(kernel="linear").fit(1e4 * np.arange(4.0)[:, None], [0, 1, 0, 1])
    assert_allclose([model.coef_[0, 0], model.intercept_[0]], [2e-4 / 3, -1], rtol=1e-3)


@pytest.mark.parametrize("n_rows", [200, 2000, 8000])
@pytest.mark.parametrize("origin", [0, 1.7e9])
def test_a_linear_kernel_on_unscaled_columns_has_no_duality_gap(n_rows, origin):
    X, y = noisy(n_rows, 5)
    X, signs = X * [1, 1e6, 1e3, 1e-3, 10] + origin, np.sign(y)
    model = SVC(kernel="linear").fit(X, signs)
    square, hinge = (model.coef_**2).sum(), np.maximum(1 - signs * model.decision_function(X), 0)
    assert_allclose(square / 2 + hinge.sum(), abs(model.dual_coef_).sum() - square / 2, rtol=1e-4)


def test_what_cannot_be_solved_is_said():
    X, y = noisy(600, 3)
    with pytest.warns(ConvergenceWarning, match="max_iter=5"):
        assert SVC(max_iter=5).fit(X, y > 0).fit_status_ == 1
    with pytest.warns(ConvergenceWarning, match="Scaling X"):
        SVC(kernel="poly", gamma=1).fit(X[:100] * 1e4, y[:100] > 0)
    with pytest.raises(ValueError, match="overflow"):
        SVC(kernel="poly", gamma=1e100, degree=9).fit(X, y > 0)
    with pytest.raises(ValueError, match="CalibratedClassifierCV"):
        SVC(probability=True).fit(X, y > 0)


def test_calibration_gives_probabilities():
    X, y = blobs(300, 4)
    ours, theirs = (
        CalibratedClassifierCV(kind(tol=1e-7), ensemble=False).fit(X, y).predict_proba(X)
        for kind in (SVC, sklearn.svm.SVC)
    )
    assert_allclose(ours, theirs, atol=1e-3)


def test_targets_within_epsilon_need_no_support_vectors():
    for kernel in ("rbf", "linear"):
        model = SVR(kernel=kernel, epsilon=5).fit([[0], [1]], [1, 3])
        assert (len(model.support_), model.predict([[9]])[0]) == (0, 2)


def test_fitted_attributes_refuse_edits():
    model = SVC().fit(*blobs(50, 2))
    with pytest.raises(ValueError, match="read-only"):
        model.dual_coef_[0] = 0
    with pytest.raises(AttributeError):
        model.intercept_ = 0


@pytest.mark.kernel
@pytest.mark.parametrize("store", [frozen, as_sparse])
@pytest.mark.parametrize("n_members", [1, 47, 48, 49, 97, 401])
def test_a_mirrored_block_has_every_value(store, n_members):
    X = np.random.default_rng(0).normal(size=(500, 200))
    members = np.random.default_rng(1).permutation(500)[:n_members]
    block = Computed(Linear(), store(frozen(X)), members, 2).block(members)
    assert_allclose(block, -cdist(X[members], X[members], "sqeuclidean") / 2, atol=1e-10)


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
@pytest.mark.parametrize("store", [np.array, sp.csr_array])
@pytest.mark.parametrize("width", [3, 200])
def test_many_small_classes_give_the_same_machines_with_kept_values(kernel, store, width):
    random = np.random.default_rng(0)
    X = store(random.normal(size=(203, width)) * (random.random((203, width)) < 9 / width))
    y, weights = np.arange(203) % 11, random.integers(3, size=203)
    kept, fresh = (SVC(kernel=kernel, tol=1e-8, cache_size=size) for size in (200, 0.01))
    assert_allclose(*(m.fit(X, y, weights).decision_function(X) for m in (kept, fresh)), atol=1e-5)


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_sparse_rows_give_the_same_machines_with_all_values_at_hand(kernel):
    X = sp.random_array((1500, 300), density=0.03, format="csr", rng=0)
    y, weights = X[:, :3].sum(axis=1).round().clip(0, 1) + np.arange(1500) % 2, np.arange(1500) % 5
    whole, cached = (
        SVC(kernel=kernel, tol=1e-7, cache_size=size).fit(X, y, weights) for size in (200, 5)
    )
    assert_allclose(whole.decision_function(X), cached.decision_function(X), atol=1e-5)
