import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

from fastml.linear_model import Perceptron

from ..helpers import blobs

PENALTIES = [None, "l2", "l1", "elasticnet"]
X, Y = blobs(400, 17)
X = X + 3 * np.random.default_rng(1).normal(size=X.shape)


@pytest.mark.kernel
@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("width", [1, 7, 8, 9, 17])
@pytest.mark.parametrize("y", [Y, Y > 1], ids=["five", "two"])
def test_in_order_it_is_scikit_learns(penalty, width, y):
    options = {"penalty": penalty, "alpha": 0.01, "shuffle": False, "tol": None, "max_iter": 3}
    options |= {"eta0": 0.5, "class_weight": {1: 2.0}}
    found, expected = (
        kind(**options).fit(X[:, :width], y, sample_weight=1 + X[:, -1] ** 2)
        for kind in (Perceptron, linear_model.Perceptron)
    )
    assert_allclose(found.coef_, expected.coef_, atol=1e-8)
    assert_allclose(found.intercept_, expected.intercept_, atol=1e-8)
    assert (found.n_iter_, found.t_) == (expected.n_iter_, expected.t_)


@pytest.mark.parametrize("penalty", PENALTIES)
def test_sparse_and_dense_rows_give_one_model(penalty):
    rows = X * (X > 2)
    dense, stored = (
        Perceptron(penalty=penalty, alpha=0.01).fit(A, Y) for A in (rows, sp.csr_array(rows))
    )
    assert_allclose(stored.coef_, dense.coef_, atol=1e-9)
    assert_array_equal(stored.intercept_, dense.intercept_)


@pytest.mark.parametrize("store", [np.array, sp.csr_array])
def test_the_intercept_moves_as_fast_for_sparse_rows(store):
    rows = store([[3.0], [4.0]])
    assert (
        Perceptron(shuffle=False, tol=None, max_iter=100).fit(rows, [0, 1]).score(rows, [0, 1]) == 1
    )


def test_it_stops_when_scikit_learn_does():
    found, expected = (
        kind(shuffle=False).fit(X, Y) for kind in (Perceptron, linear_model.Perceptron)
    )
    assert found.n_iter_ == expected.n_iter_
    assert_allclose(found.coef_, expected.coef_, atol=1e-9)
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        Perceptron(max_iter=2).fit(X, Y)
    assert Perceptron(early_stopping=True).fit(X, Y).score(X, Y) > 0.85


def test_chunks_and_warm_starts_go_on():
    options = {"shuffle": False, "tol": None, "penalty": "l2"}
    chunked, whole = Perceptron(**options), Perceptron(max_iter=2, **options).fit(X, Y)
    for start in [0, 100, 200, 300] * 2:
        chunked.partial_fit(X[start : start + 100], Y[start : start + 100], range(5))
    warm = Perceptron(max_iter=1, warm_start=True, **options).fit(X, Y).fit(X, Y)
    assert chunked.t_ == whole.t_
    assert_allclose([chunked.coef_, warm.coef_], [whole.coef_] * 2, atol=1e-9)
    with pytest.raises(ValueError, match="coef_init"):
        warm.fit(X[:, 1:], Y)


def test_a_weight_of_zero_removes_a_row():
    is_kept = X[:, 0] > 0
    found = Perceptron().fit(X, Y, sample_weight=is_kept)
    assert_array_equal(found.coef_, Perceptron().fit(X[is_kept], Y[is_kept]).coef_)
