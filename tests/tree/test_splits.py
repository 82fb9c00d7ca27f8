"""Every split is the best there is, and every node's figures are those of its rows."""

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal

from fastml.tree import DecisionTreeClassifier, DecisionTreeRegressor

from . import naive
from .data import CRITERIA, problem, tree_of

pytestmark = pytest.mark.kernel
every_criterion = pytest.mark.parametrize("criterion", CRITERIA)


def check_nodes(model, X, y, w, nominal=(), is_best=True):
    tree, criterion = model.tree_, model.criterion
    X, y, w = X[w > 0], y[w > 0], w[w > 0]
    assert_array_equal(model.apply(X), [naive.leaf_of(model, row) for row in X])
    members = model.decision_path(X).toarray().T > 0
    costs = [naive.cost(criterion, y[rows], w[rows]) for rows in members]
    assert_array_equal(tree.n_node_samples, members.sum(axis=1))
    assert_allclose(tree.weighted_n_node_samples, members @ w)
    assert_allclose(tree.impurity * tree.weighted_n_node_samples, costs, atol=1e-9)
    if criterion in ("squared_error", "poisson"):
        means = (members * w) @ y.reshape(len(y), -1) / (members @ w)[:, None]
        assert_allclose(tree.value[:, :, 0], means, atol=1e-12)
    depths = tree.compute_node_depths() - 1
    for node, rows in enumerate(members if is_best else ()):
        least = naive.least_cost(
            criterion, X[rows], y[rows], w[rows], nominal, model.min_samples_leaf
        )
        if tree.children_left[node] >= 0:
            left = costs[tree.children_left[node]] + costs[tree.children_right[node]]
            assert left == pytest.approx(least, rel=1e-10, abs=1e-10)
        else:
            assert costs[node] < 1e-12 or least == np.inf or depths[node] == model.max_depth


def weights_of(kind, n_rows):
    random = np.random.default_rng(1)
    if kind == "even":
        return np.ones(n_rows)
    counts = random.integers(4, size=n_rows) * 1.0
    counts[0] = 1
    return counts if kind == "counts" else random.lognormal(0, 2, n_rows)


@every_criterion
@pytest.mark.parametrize("weights", ["even", "counts", "real"])
@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_full_trees(criterion, weights, gaps, store):
    X, y = problem(criterion, 90, gaps=gaps)
    w = weights_of(weights, len(y))
    check_nodes(tree_of(criterion).fit(store(X), y, w), X, y, w)


@every_criterion
@pytest.mark.parametrize("n_rows", [2, 8, 9, 31, 32, 33, 64, 65, 257, 600])
@pytest.mark.parametrize("n_classes", [2, 7])
def test_sizes_around_each_change_of_method(criterion, n_rows, n_classes):
    X, y = problem(criterion, n_rows, n_rows + n_classes, n_classes)
    model = tree_of(criterion, max_depth=2, min_samples_leaf=1 + n_rows % 5).fit(X, y)
    check_nodes(model, X, y, np.ones(n_rows))


@every_criterion
@pytest.mark.parametrize("gaps", [False, True])
def test_several_outputs(criterion, gaps):
    (X, y), w = problem(criterion, 120, n_outputs=3, gaps=gaps), weights_of("real", 120)
    check_nodes(tree_of(criterion, max_depth=3).fit(X, y, w), X, y, w)


@pytest.mark.parametrize(
    ("criterion", "n_classes", "n_levels"),
    [("gini", 2, 10), ("entropy", 2, 10), ("gini", 4, 7), ("squared_error", 0, 10)],
)
def test_sets_are_the_best_of_all_subsets(criterion, n_classes, n_levels):
    X, y = problem(criterion, 300, n_classes=n_classes, gaps=True, n_levels=n_levels)
    w = weights_of("real", len(y))
    model = tree_of(criterion, max_depth=3, categorical_features=[3]).fit(X, y, w)
    assert model.tree_.is_categorical.any()
    check_nodes(model, X, y, w, nominal=[3])


@every_criterion
@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("n_outputs", [1, 2])
def test_figures_hold_however_splits_are_found(criterion, splitter, n_outputs):
    X, y = problem(criterion, 400, n_classes=4, n_outputs=n_outputs, gaps=True, n_levels=40)
    options = {"max_features": 2, "random_state": 0, "categorical_features": [3]}
    model = tree_of(criterion, splitter=splitter, **options).fit(X, y)
    check_nodes(model, X, y, np.ones(len(y)), is_best=False)
    assert model.get_n_leaves() > 100


def assert_same_until_a_tie(ours, theirs):
    """Return how many splits are the same. Where they differ, they must be as good."""
    pending, count = [(0, 0)], 0
    while pending:
        a, b = pending.pop()
        assert ours.n_node_samples[a] == theirs.n_node_samples[b]
        assert_allclose(ours.value[a], theirs.value[b], atol=1e-9)
        # Rounding makes scikit-learn split some pure nodes.
        assert (ours.children_left[a] < 0) == (theirs.children_left[b] < 0) or not ours.impurity[a]
        if ours.children_left[a] < 0:
            continue
        sides = [(t.children_left[n], t.children_right[n]) for t, n in ((ours, a), (theirs, b))]
        costs = [
            t.impurity[[*own]] @ t.weighted_n_node_samples[[*own]]
            for t, own in zip((ours, theirs), sides, strict=True)
        ]
        assert costs[0] == pytest.approx(costs[1], rel=1e-9, abs=1e-9)
        if (ours.feature[a], ours.threshold[a]) == (theirs.feature[b], theirs.threshold[b]):
            count += 1
            pending += zip(*sides, strict=True)
    return count


@every_criterion
@pytest.mark.parametrize(
    "limits",
    [
        {},
        {"min_samples_leaf": 0.001, "min_samples_split": 50},
        {"min_weight_fraction_leaf": 0.002},
        {"min_impurity_decrease": 3e-4},
        {"max_leaf_nodes": 60},
        {"ccp_alpha": 5e-4, "max_depth": 9},
    ],
)
def test_scikit_learns_splits_on_float32(criterion, limits):
    # Enough rows for bins within bins, and for a team.
    X, y = problem(criterion, 12_000, n_classes=2 + len(limits))
    X, w = (
        (np.round(X * 2**16) / 2**16).astype("f4"),
        np.ceil(weights_of("real", len(y)) ** 0.2 * 64),
    )
    ours = tree_of(criterion, **limits).fit(X, y, w)
    theirs = getattr(sklearn.tree, type(ours).__name__)(criterion=criterion, **limits).fit(X, y, w)
    assert assert_same_until_a_tie(ours.tree_, theirs.tree_) >= 4


@every_criterion
@pytest.mark.parametrize("limits", [{}, {"max_leaf_nodes": 200}, {"max_features": 3}])
def test_any_team_grows_the_same_tree(criterion, limits):
    X, y = problem(criterion, 20_000, gaps=True)
    options = {"categorical_features": [3], "random_state": 0, **limits}
    one, many = (tree_of(criterion, n_jobs=n, **options).fit(X, y) for n in (1, 3))
    for name in ("feature", "threshold", "value", "impurity", "missing_go_to_left"):
        assert_array_equal(getattr(one.tree_, name), getattr(many.tree_, name))
    assert_array_equal(one.apply(X), many.apply(X))


STEPS = np.arange(4.0)[:, None]


@pytest.mark.parametrize(
    "X",
    [
        STEPS * 1e-9,
        1.7e9 + STEPS,
        1e308 + STEPS * 1e307,
        STEPS * 5e-324,
        np.array([[1 + 2**-52]] * 2 + [[1 + 2**-51]] * 2),
        np.array([[1 + 2**-23]] * 2 + [[1 + 2**-22]] * 2, "f4"),
    ],
)
@pytest.mark.parametrize("splitter", ["best", "random"])
def test_thresholds_are_exact(X, splitter):
    model = DecisionTreeClassifier(splitter=splitter, random_state=0).fit(X, [0, 0, 1, 1])
    assert model.predict(X).tolist() == [0, 0, 1, 1]


def test_missing_values_count_in_the_sums():
    X = np.array([[np.nan], [np.nan], [1], [2], [8], [9]])
    tree = DecisionTreeRegressor(max_depth=1).fit(X, [1.0, 3, 1, 3, 20, 22]).tree_
    assert (tree.threshold[0], tree.missing_go_to_left[0]) == (5, 1)
    assert (tree.value[1:].ravel().tolist(), tree.impurity[1:].tolist()) == ([2, 21], [1, 1])


def test_ties_go_to_the_first_feature_and_the_lowest_threshold():
    column = np.arange(900.0)
    y = (column >= 300) & (column < 600)
    tree = DecisionTreeClassifier(max_depth=1).fit(np.c_[column, -column, column], y).tree_
    assert (tree.feature[0], tree.threshold[0]) == (0, 299.5)


@pytest.mark.parametrize("criterion", CRITERIA[2:])
@pytest.mark.parametrize("unit", [2.0**-600, 2.0**300])
def test_extreme_targets(criterion, unit):
    X, y = problem(criterion, 200)
    plain, scaled = (tree_of(criterion, max_depth=3).fit(X, y * u).predict(X) for u in (1, unit))
    assert_allclose(scaled, plain * unit, rtol=1e-12)


@pytest.mark.parametrize("n_outputs", [1, 2])
def test_subtrees_on_excerpts_are_those_on_the_table(n_outputs):
    random = np.random.default_rng(0)
    X = random.normal(size=(70_000, 8)) * [1, 3, 30, 300, 1e9, 1e9, 1, 3]
    X = np.where(random.random(X.shape) < [0, 0.1, 0, 0, 0, 0.1, 0, 0], np.nan, X.round())
    y = np.nan_to_num(X / np.nanstd(X, axis=0)) @ random.normal(size=(8, n_outputs))
    # Growth by the best split first takes no excerpts.
    ours, plain = (
        DecisionTreeRegressor(min_samples_split=99, max_leaf_nodes=most).fit(X, y.squeeze()).tree_
        for most in (None, len(X))
    )
    assert_array_equal(ours.threshold, plain.threshold)
    assert_array_equal(ours.value, plain.value)
