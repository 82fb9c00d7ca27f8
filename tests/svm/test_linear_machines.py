import warnings

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from fastml import svm

from ..helpers import blobs
from .naive import linear_objective

MACHINES = [
    ("LinearSVC", {}),
    ("LinearSVC", {"loss": "hinge"}),
    ("LinearSVC", {"penalty": "l1"}),
    ("LinearSVC", {"fit_intercept": False}),
    ("LinearSVC", {"intercept_scaling": 20, "C": 0.1}),
    ("LinearSVR", {"epsilon": 0.2}),
    ("LinearSVR", {"loss": "squared_epsilon_insensitive", "epsilon": 0.1}),
]


def data(shape, name):
    random = np.random.default_rng(0)
    X = {
        "tall": lambda: random.normal(size=(500, 17)),
        "taller": lambda: random.normal(size=(700, 30)),
        "wide": lambda: random.normal(size=(60, 131)),
        "wide and alike": lambda: random.normal(size=(90, 3)) @ random.random((3, 100)) + 1,
        "text": lambda: sp.random_array((400, 900), density=0.01, format="csr", rng=0),
    }[shape]()
    y = X @ random.normal(size=X.shape[1]) + random.normal(size=X.shape[0]) + 0.5
    return X, y > np.median(y) if name == "LinearSVC" else y, random.integers(3, size=len(y))


@pytest.mark.parametrize(("name", "options"), MACHINES)
@pytest.mark.parametrize("shape", ["tall", "taller", "wide", "wide and alike", "text"])
def test_the_objective_is_as_low_as_liblinear_can_bring_it(name, options, shape):
    X, y, weights = data(shape, name)
    ours = getattr(svm, name)(random_state=0, **options).fit(X, y, weights)
    theirs = getattr(sklearn.svm, name)(tol=1e-7, max_iter=20_000, random_state=0, **options)
    with warnings.catch_warnings(action="ignore"):
        theirs.fit(X, y, weights)
    found, expected = (linear_objective(model, X, y, weights) for model in (ours, theirs))
    assert found <= expected * (1 + 2e-4)


@pytest.mark.parametrize("width", [5, 100])
@pytest.mark.parametrize("store", [np.array, sp.csr_array])
def test_unscaled_columns_reach_the_optimum(width, store):
    random = np.random.default_rng(0)
    X = random.normal(size=(80, width))
    signs = np.sign(X[:, 0] + X[:, 1] + random.normal(size=80))
    X[:, :3] = X[:, :3] * [1e-3, 1e6, 1] + [0, 0, 1.7e9]
    model = svm.LinearSVC().fit(store(X), signs)
    # The optimum is the ridge regression on the rows inside the margin.
    inside = signs * model.decision_function(X) < 1
    design = np.r_[np.c_[X, np.ones(80)][inside], np.eye(width + 1) / 2**0.5]
    sizes = np.linalg.norm(design, axis=0)
    exact = np.linalg.lstsq(design / sizes, np.r_[signs[inside], np.zeros(width + 1)])[0] / sizes
    assert_allclose(model.decision_function(X), X @ exact[:-1] + exact[-1], atol=1e-4)


def test_small_targets_are_fitted_as_closely():
    X, y, _ = data("text", "LinearSVR")
    expected = svm.LinearSVR(random_state=0).fit(X, y).predict(X)
    found = svm.LinearSVR(C=1e-9, random_state=0).fit(X, y * 1e-9).predict(X)
    assert_allclose(found * 1e9, expected, atol=1e-3)


def test_class_weights_are_liblinears():
    X, y = blobs(300, 2)
    ours, theirs = (
        module.LinearSVC(class_weight={0: 5, 3: 0.2}, tol=1e-9).fit(X, y)
        for module in (svm, sklearn.svm)
    )
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-5)


@pytest.mark.parametrize("shape", ["tall", "text"])
def test_running_out_of_iterations_warns(shape):
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        svm.LinearSVC(max_iter=1).fit(*data(shape, "LinearSVC"))


def test_edits_and_sparse_weights_take_effect():
    X, y = blobs(100, 3)
    model = svm.LinearSVC().fit(X, y)
    model.coef_[:, 0] = 0
    expected = X @ model.coef_.T + model.intercept_
    assert_allclose(model.sparsify().decision_function(X), expected)
    assert_allclose(model.densify().decision_function(X), expected)


@pytest.mark.parametrize("model", [svm.LinearSVC(random_state=0), svm.SVC(kernel="linear")])
def test_empty_columns_get_no_weight(model):
    X, y, _ = data("text", "LinearSVC")
    hashed = sp.csr_array((X.data, X.indices * 200 + 7, X.indptr), (400, 2**18))
    expected, found = (sp.csr_array(model.fit(rows, y).coef_).toarray() for rows in (X, hashed))
    assert_allclose(found[:, 7::200][:, :900], expected, atol=1e-9)
    assert np.count_nonzero(found) == np.count_nonzero(expected)


@pytest.mark.parametrize("model", [svm.LinearSVC(loss="hinge"), svm.LinearSVR()])
def test_a_plain_loss_copes_with_timestamps(model):
    X, y, _ = data("tall", type(model).__name__)
    # A far column of almost one value is a free intercept, so it can only help.
    expected = linear_objective(model.fit(X, y), X, y)
    X = np.c_[X, 1.7e9 + 1e5 * np.random.default_rng(1).normal(size=len(y))]
    assert linear_objective(model.fit(X, y), X, y) <= expected * (1 + 1e-6)


@pytest.mark.parametrize("model", [svm.LinearSVC(), svm.LinearSVC(loss="hinge"), svm.LinearSVR()])
@pytest.mark.parametrize("store", [np.array, sp.csr_array])
def test_wide_unscaled_data_is_fitted_closely(model, store):
    random = np.random.default_rng(0)
    X = random.normal(size=(60, 500)) * 10 ** random.uniform(-2, 5, 500)
    y = (X[:, 0] > 0) * 1
    assert_allclose(model.fit(store(X), y).predict(X), y, atol=1e-6)


@pytest.mark.kernel
@pytest.mark.parametrize("shape", [(2, 1), (31, 3), (32, 8), (33, 9), (70, 20)])
@pytest.mark.parametrize("most_products", [0, np.inf])
def test_newtons_steps_end_on_the_ridge_solution(shape, most_products, monkeypatch):
    monkeypatch.setattr("fastml.svm._small._MOST_PRODUCTS", most_products)
    design = np.random.default_rng(0).normal(1, size=(shape[0], shape[1] + 1))
    y, design[:, -1] = design[:, -1].copy(), 1
    model = svm.LinearSVR(loss="squared_epsilon_insensitive").fit(design[:, :-1], y)
    exact = np.linalg.solve(design.T @ design + np.eye(shape[1] + 1) / 2, design.T @ y)
    assert_allclose(np.append(model.coef_, model.intercept_), exact, atol=1e-12)


@pytest.mark.parametrize("shape", [(400, 2000), (300, 200)])
def test_a_descent_that_gains_steadily_is_left_to_finish(shape, monkeypatch):
    random = np.random.default_rng(0)
    X, y = random.normal(size=shape), random.normal(size=shape[0])
    monkeypatch.setattr("fastml.svm._descent.Newton", None)
    monkeypatch.setattr("fastml.svm._linear_base.Newton", None)
    options = {"C": 1 if shape[1] > shape[0] else 0.01, "random_state": 0}
    ours = svm.LinearSVR(**options).fit(X, y)
    theirs = sklearn.svm.LinearSVR(tol=1e-7, max_iter=20_000, **options).fit(X, y)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-3)


def test_tall_one_hot_rows_reach_the_optimum():
    random = np.random.default_rng(0)
    codes = random.geometric(0.1, (1500, 4)).clip(1, 40) + 40 * np.arange(4)
    X = sp.csr_array((np.ones(6000), codes.ravel().astype("i4"), np.arange(0, 6001, 4, dtype="i4")))
    y, weights = X @ random.normal(size=X.shape[1]) + random.normal(size=1500), np.ones(1500)
    ours = svm.LinearSVR(C=10, random_state=0).fit(X, y)
    with warnings.catch_warnings(action="ignore"):
        theirs = sklearn.svm.LinearSVR(C=10, max_iter=10_000, random_state=0).fit(X, y)
    assert linear_objective(ours, X, y, weights) <= 1.0001 * linear_objective(theirs, X, y, weights)


@pytest.mark.parametrize("store", [np.array, sp.csr_array])
def test_passes_that_lead_nowhere_leave_newton_its_steps(store):
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 200))
    y = X[:, :5].sum(axis=1) > 0
    X *= X > 1
    X[:, 0] = random.random(400) * 1e5
    found, expected = (svm.LinearSVC(max_iter=n).fit(store(X), y) for n in (30, 1000))
    assert_allclose(found.decision_function(X), expected.decision_function(X), atol=1e-3)


@pytest.mark.parametrize("shape", [(30, 400), (600, 700)])
def test_a_start_and_an_end_time_among_sparse_columns(shape):
    random, found = np.random.default_rng(0), []
    X = random.normal(size=shape) * (random.random(shape) < 0.01)
    start, length, noise = random.normal(size=(3, len(X)))
    for spread in (1e3, 1e6):
        rows = sp.csr_array(np.c_[X, spread * start, spread * start + length])
        found.append(
            svm.LinearSVC().fit(rows, 3 * length + start + noise > 0).decision_function(rows)
        )
    assert_allclose(*found, atol=0.01)
