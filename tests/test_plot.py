"""Each picture shows the model's own numbers, and users' names stay text."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError

from fastml import cluster, decomposition, ensemble, mixture, patterns, plot, reinforcement, tree

from .helpers import blobs

X, Y = blobs(200, 3)
# Matplotlib would raise if it read this as a formula.
FORMULA = r"$\frac$"
TABLE = pd.DataFrame(X, columns=[FORMULA, "b", "c"])


def drawn(function, *arguments, **options):
    ax = Figure().subplots()
    assert function(*arguments, ax=ax, **options) is ax
    ax.figure.draw_without_rendering()
    return ax


def test_the_elbow_curve():
    result = cluster.elbow(X, range(1, 7))
    assert_allclose(drawn(plot.elbow_curve, result).lines[0].get_ydata(), result.inertias)


@pytest.mark.parametrize("form", ["full", "tied", "diag", "spherical"])
def test_ellipses_lie_two_deviations_out(form):
    model = mixture.GaussianMixture(1, covariance_type=form).fit(TABLE)
    ax = drawn(plot.clusters, model, TABLE, ["c", FORMULA])
    assert_allclose(ax.collections[0].get_offsets(), X[:, [2, 0]])
    spread = {"diag": np.diag(X.var(0)), "spherical": X.var(0).mean() * np.eye(3)}
    plane = spread.get(form, np.cov(X.T, bias=True))[np.ix_([2, 0], [2, 0])]
    ring = ax.lines[0].get_xydata() - X.mean(0)[[2, 0]]
    assert_allclose((ring @ np.linalg.inv(plane) * ring).sum(1), 4, rtol=1e-4)


def test_the_scree_and_the_biplot():
    model = decomposition.PCA().fit(TABLE)
    heights = [bar.get_height() for bar in drawn(plot.scree, model).patches]
    assert_allclose(heights, 100 * model.explained_variance_ratio_)
    points = drawn(plot.biplot, model, TABLE).collections[0].get_offsets()
    assert_allclose(points, model.transform(TABLE)[:, :2])


def test_importances_fall():
    model = ensemble.RandomForestClassifier(5, random_state=0).fit(TABLE, Y)
    widths = [bar.get_width() for bar in drawn(plot.importances, model, 2).patches]
    assert_allclose(widths, np.sort(model.feature_importances_)[:0:-1])


@pytest.mark.parametrize("kind", [tree.DecisionTreeClassifier, tree.ID3Classifier])
def test_a_tree_names_its_categories(kind):
    table = pd.DataFrame({"sky": ["sun", "rain", FORMULA] * 4})
    texts = drawn(plot.tree, kind().fit(table, ["go", "stay", "wait"] * 4)).texts
    words = [text.get_text() for text in texts]
    assert "sky" in words[0]
    assert {"4 rows\ngo", "4 rows\nstay", "4 rows\nwait"} <= set(words)
    assert any("frac" in own for own in words)


def test_a_deep_tree_is_cut_and_no_boxes_share_a_place():
    model = tree.DecisionTreeRegressor().fit(X, X[:, 0])
    boxes = [text for text in drawn(plot.tree, model, 2).texts if "rows" in text.get_text()]
    assert len({box.get_position() for box in boxes}) == 7
    assert sum(box.get_text().endswith("...") for box in boxes) == 4


def test_loss_curves():
    model = ensemble.HistGradientBoostingRegressor(max_iter=5, early_stopping=True).fit(X, Y)
    training, held = drawn(plot.loss_curve, model).lines
    assert_allclose(training.get_ydata(), -model.train_score_)
    assert_allclose(held.get_ydata(), -model.validation_score_)


def test_the_reward_curve_is_a_running_mean():
    mdp = reinforcement.MDP([[[0.5, 0.5]], [[0, 1]]], [[1], [0]], 0.9, terminal=[1])
    agent = reinforcement.QLearning(n_steps=500).fit(mdp)
    expected = np.convolve(agent.episode_returns_, np.ones(10) / 10, "valid")
    assert_allclose(drawn(plot.reward_curve, agent, 10).lines[1].get_ydata(), expected)


def test_rules():
    found = patterns.apriori([["a", "b"], ["a"], ["c"]]).rules(0.5)
    points = drawn(plot.rules, found).collections[0]
    assert_allclose(sorted(points.get_offsets().tolist()), [[1 / 3, 0.5], [1 / 3, 1]])
    assert_allclose(points.get_array(), 1.5)


def test_arrows_point_where_the_policy_leads():
    solution = reinforcement.MDP([[[1, 0], [0, 1]]] * 2, [[0, 0], [0, 1]], 0.5).solve()
    arrows = drawn(plot.grid_world, solution, (2, 1), ["up", "down"]).collections[0]
    assert arrows.get_offsets().tolist() == [[0, 0], [0, 1]]
    assert (arrows.V > 0).all()
    assert not arrows.U.any()


def test_the_wrong_model_is_refused():
    with pytest.raises(NotFittedError):
        plot.scree(decomposition.PCA())
    with pytest.raises(TypeError, match="feature_importances_"):
        plot.importances(cluster.KMeans(2).fit(X))
