"""Both routes through a grove, against following each tree's public arrays."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

from fastml._trees import grove as groves
from fastml._trees import sieve, walk
from fastml._trees.predictor import Predictor
from fastml.tree import DecisionTreeRegressor

from . import naive
from .data import problem

pytestmark = pytest.mark.kernel


def fitted(n_outputs, n_leaves, nominal):
    X, y = problem("squared_error", 900, n_outputs=n_outputs, gaps=True, n_levels=30)
    options = {"max_leaf_nodes": n_leaves, "max_features": 2, "categorical_features": nominal}
    models = [DecisionTreeRegressor(random_state=s, **options).fit(X, y) for s in range(7)]
    models.append(models[0].prune(1e9))
    return models, groves.join([model.tree_._grove for model in models])


def queries(models, n_rows, dtype):
    X = problem("squared_error", n_rows, seed=1, gaps=True, n_levels=33)[0]
    tree = models[0].tree_
    on_first = tree.threshold[(tree.feature == 0) & np.isfinite(tree.threshold)]
    X[: len(on_first), 0] = on_first[:n_rows]
    return X.astype(dtype)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("nominal", [None, [3]])
@pytest.mark.parametrize(("n_outputs", "n_leaves"), [(1, 2), (1, 128), (2, 31), (7, 9)])
@pytest.mark.parametrize("n_rows", [1, sieve.LANES - 1, sieve.LANES, sieve.LANES + 1, 600])
def test_sieve_and_walk(dtype, nominal, n_outputs, n_leaves, n_rows):
    models, grove = fitted(n_outputs, n_leaves, nominal)
    X = queries(models, n_rows, dtype)
    expected = sum(m.tree_.value[[naive.leaf_of(m, row) for row in X], :, 0] for m in models)
    rows, (sifted, walked) = models[0]._read_rows(X).rows, np.zeros((2, n_rows, n_outputs))
    built = sieve.build(grove, {3: 32})
    sieve.sift(built, rows, sieve.scratch(built), sifted)
    walk.descend(walk.begin(grove, rows, True), rows, walked, np.empty((0, 1), np.intp))
    assert_array_equal(sifted, expected)
    assert_array_equal(walked, expected)


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("n_rows", [1, 513, 4096, 4097])
@pytest.mark.parametrize("n_leaves", [20, 129])
def test_trees_take_columns_in_turn(store, n_rows, n_leaves):
    models, grove = fitted(1, n_leaves, None)
    X = np.nan_to_num(queries(models, n_rows, "f8"))
    each = np.column_stack(
        [m.tree_.value[[naive.leaf_of(m, r) for r in X[-40:]], 0, 0] for m in models]
    )
    sums = Predictor(grove, 4, {}).sums(models[0]._read_rows(store(X)), 2)
    assert_array_equal(sums[-40:], each[:, :4] + each[:, 4:])


@pytest.mark.kernel
@pytest.mark.parametrize("n_leaves", [4097, 4098])
def test_each_row_finds_its_leaf_in_a_tree_too_large_for_the_cache(n_leaves):
    X = np.random.default_rng(0).normal(size=(n_leaves, 3))
    y = np.arange(float(n_leaves))
    assert_array_equal(DecisionTreeRegressor().fit(X, y).predict(X), y)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("n_trees", [1, 5])
def test_rows_that_are_nearly_all_zeros(dtype, n_trees):
    random = np.random.default_rng(0)
    X = sp.random_array((300, 400), density=0.01, format="csr", rng=0, dtype=dtype)
    # Zeros go right of a negative threshold.
    X.data[::3] *= -1
    models = [DecisionTreeRegressor(random_state=s, max_features=99) for s in range(n_trees)]
    models = [model.fit(X, random.normal(size=300)) for model in models]
    models.append(models[0].prune(1e9))
    grove, query = groves.join([m.tree_._grove for m in models]), models[0]._read_rows(X)
    assert walk.begin(grove, query.rows, False).is_lopsided
    each = [m.tree_.value[[naive.leaf_of(m, row) for row in X.toarray()], :, 0] for m in models]
    assert_array_equal(Predictor(grove, 1, {}).sums(query, 2), sum(each))
    assert_array_equal(models[0].apply(X), models[0].apply(X.toarray()))
