import copy
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal

from fastml.tree import DecisionTreeClassifier, DecisionTreeRegressor

from .data import CRITERIA, problem, tree_of


def both(criterion, **parameters):
    ours = tree_of(criterion, **parameters)
    return ours, getattr(sklearn.tree, type(ours).__name__)(criterion=criterion, **parameters)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_arrays_paths_and_importances_are_scikit_learns(criterion):
    X, y = problem(criterion, 2000)
    X, w = X.astype("f4"), np.random.default_rng(0).uniform(1, 2, len(y))
    models = both(criterion, max_depth=4, min_samples_leaf=30)
    ours, theirs = (model.fit(X, y, w) for model in models)
    names = "children_left children_right feature threshold impurity value n_node_samples"
    names += " weighted_n_node_samples node_count max_depth n_leaves n_classes n_outputs"
    for name in names.split():
        assert_allclose(getattr(ours.tree_, name), getattr(theirs.tree_, name), err_msg=name)
    assert_array_equal(ours.tree_.compute_node_depths(), theirs.tree_.compute_node_depths())
    assert_allclose(ours.feature_importances_, theirs.feature_importances_)
    assert type(ours.decision_path(X)) is type(theirs.decision_path(X))
    assert_array_equal(ours.decision_path(X).toarray(), theirs.decision_path(X).toarray())
    found, expected = (model.cost_complexity_pruning_path(X, y, w) for model in models)
    assert_allclose(found.ccp_alphas, expected.ccp_alphas, atol=1e-12)
    assert_allclose(found.impurities, expected.impurities)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_pruning_follows_the_path(criterion):
    X, y = problem(criterion, 300, gaps=True)
    model = tree_of(criterion, categorical_features=[3]).fit(X, y)
    size, path = model.get_n_leaves(), model.cost_complexity_pruning_path(X, y)
    for alpha in path.ccp_alphas[1::7]:
        pruned = model.prune(alpha)
        refitted = tree_of(criterion, categorical_features=[3], ccp_alpha=alpha).fit(X, y)
        assert_array_equal(pruned.predict(X), refitted.predict(X))
        tree, last = pruned.tree_, path.ccp_alphas.searchsorted(alpha * (1 + 1e-9), "right") - 1
        risks = tree.impurity * tree.weighted_n_node_samples / len(y)
        assert risks[tree.children_left < 0].sum() == pytest.approx(path.impurities[last])
        assert_allclose(tree.value[0], model.tree_.value[0])
    stump = model.prune(path.ccp_alphas[-1])
    assert (stump.get_n_leaves(), stump.get_depth(), model.get_n_leaves()) == (1, 0, size)
    assert not stump.apply(X).any() and not stump.feature_importances_.any()
    with pytest.raises(ValueError, match="ccp_alpha"):
        stump.prune(0)


@pytest.mark.parametrize("rule", ["balanced", {0: 5, 2: 0.5}])
def test_class_weights_are_scikit_learns(rule):
    X, y = problem("gini", 900)
    X = X.astype("f4")
    ours, theirs = (
        m.fit(X, y).predict_proba(X) for m in both("gini", max_depth=3, class_weight=rule)
    )
    assert_allclose(ours, theirs)


def test_outputs_keep_their_own_classes():
    X, y = [[0], [1], [2]], np.array([["a", "x"], ["b", "x"], ["c", "y"]])
    model = DecisionTreeClassifier(class_weight=[{"a": 2}, {"y": 3}]).fit(X, y)
    assert_array_equal(model.predict(X), y)
    assert [shares.shape for shares in model.predict_proba(X)] == [(3, 3), (3, 2)]
    assert model.tree_.weighted_n_node_samples[0] == 6


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("limits", [{}, {"max_leaf_nodes": 40}, {"splitter": "random"}])
def test_monotonic_constraints_hold(criterion, limits):
    X, y = problem(criterion, 1500, n_classes=2)
    model = tree_of(criterion, monotonic_cst=[1, -1, 0, 0], random_state=0, **limits).fit(X, y)
    answer = model.predict if criterion in CRITERIA[2:] else lambda A: model.predict_proba(A)[:, 1]
    for step in ([0.3, 0, 0, 0], [0, -1, 0, 0]):
        changes = answer(X + step) - answer(X)
        assert changes.min() >= 0 < changes.max()


def test_a_tree_20000_levels_deep():
    n_rows = 20_001
    X, y = np.arange(n_rows)[:, None], np.arange(n_rows) % 2
    model = DecisionTreeClassifier().fit(X, y)
    assert model.get_depth() == 20_000
    model = copy.deepcopy(pickle.loads(pickle.dumps(model)))
    assert_array_equal(model.predict(X[::50]), y[::50])
    assert model.decision_path(X[-1:]).sum() == n_rows
    assert model.feature_importances_.tolist() == [1]
    assert model.prune(1).get_n_leaves() == 1


def test_sparse_rows_with_long_and_short_columns():
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 30)) * (random.random((3000, 30)) < np.geomspace(1e-4, 1, 30))
    y = X[:, 20:].sum(axis=1) + random.normal(size=3000)
    dense, sparse = (DecisionTreeRegressor().fit(A, y) for A in (X, sp.csc_array(X)))
    assert_array_equal(dense.tree_.threshold, sparse.tree_.threshold)
    assert_array_equal(dense.apply(X[::-1] * 0.9), dense.apply(sp.csr_array(X[::-1] * 0.9)))


def test_the_tree_cannot_go_stale():
    X, y = problem("squared_error", 50)
    model = DecisionTreeRegressor().fit(X, y)
    with pytest.raises(ValueError, match="read-only"):
        model.tree_.threshold[0] = 0
    with pytest.raises(AttributeError):
        model.tree_.value = 0
    model.tree_ = DecisionTreeRegressor().fit(X, -y).tree_
    assert_array_equal(model.predict(X), -y)
    model.tree_ = DecisionTreeRegressor().fit(np.c_[X, X], y).tree_
    with pytest.raises(ValueError, match="tree_ must be"):
        model.predict(X)


def test_a_numpy_seed_grows_the_tree_of_its_value():
    X, y = problem("gini", 100)
    plain, wrapped = (
        tree_of("gini", splitter="random", random_state=seed).fit(X, y) for seed in (3, np.int64(3))
    )
    assert_array_equal(plain.tree_.threshold, wrapped.tree_.threshold)
