import pickle

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.ensemble
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax
from sklearn.metrics import log_loss, roc_auc_score

from fastml._core.inputs import read_with_gaps
from fastml._trees.binning import Binning
from fastml._trees.bins import EdgeFinder, bin_column, find_edges
from fastml.ensemble import HistGradientBoostingClassifier as Classifier
from fastml.ensemble import HistGradientBoostingRegressor as Regressor
from fastml.ensemble import _losses as losses

from ..tree.data import census, problem

X, VALUES = problem("squared_error", 3000, gaps=True)
LOSSES = {
    "binomial": (Classifier, {}, VALUES > 1),
    "multinomial": (Classifier, {}, np.digitize(VALUES, [-1, 0, 1, 2])),
    "squared_error": (Regressor, {}, VALUES),
    "absolute_error": (Regressor, {"loss": "absolute_error"}, VALUES),
    "quantile": (Regressor, {"loss": "quantile", "quantile": 0.8}, VALUES),
    "poisson": (Regressor, {"loss": "poisson"}, np.floor(np.exp(VALUES / 2))),
    "gamma": (Regressor, {"loss": "gamma"}, np.exp(VALUES / 2)),
}
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, len(X))


def raw(model, rows=X):
    return getattr(model, "decision_function", model.predict)(rows)


@pytest.mark.kernel
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(
    "options",
    [
        {"l2_regularization": 3.0, "max_bins": 40},
        {"max_leaf_nodes": None, "max_depth": 3, "min_samples_leaf": 150},
        {"interaction_cst": [[0, 1], [1, 2]]},
        {"interaction_cst": "pairwise"},
        {"interaction_cst": "no_interactions"},
    ],
)
def test_the_same_model_as_scikit_learns(loss, options):
    kind, own, y = LOSSES[loss]
    options = {"max_iter": 6, "max_leaf_nodes": 8, "early_stopping": True} | own | options
    held = {"X_val": X[:500] * 0.9, "y_val": y[:500], "sample_weight_val": WEIGHTS[:500]}
    ours, theirs = (
        k(**options).fit(X, y, WEIGHTS, **held)
        for k in (kind, getattr(sklearn.ensemble, kind.__name__))
    )
    # Its gradients are float32.
    assert_allclose(raw(ours), raw(theirs), atol=1e-5)
    assert_allclose(ours.train_score_, theirs.train_score_, rtol=1e-5)
    assert_allclose(ours.validation_score_, theirs.validation_score_, rtol=1e-3)


@pytest.mark.kernel
@pytest.mark.parametrize("n_rows", [1, 15, 16, 17, 100])
def test_derivatives_of_classes(n_rows):
    random = np.random.default_rng(0)
    scores, y, w = (
        30 * random.normal(size=(3, n_rows)),
        random.integers(3, size=n_rows),
        WEIGHTS[:n_rows],
    )
    batch = losses.Batch(y * 1.0, w, scores, *np.empty((2, 3, n_rows)))
    total, sizes = losses.differentiate(losses.Multinomial(3), batch, slice(0, n_rows), True)
    shares = softmax(scores, axis=0)
    assert total == pytest.approx(w @ (logsumexp(scores, axis=0) - scores[y, np.arange(n_rows)]))
    assert_allclose(batch.gradients, w * (shares - np.eye(3)[:, y]), atol=1e-14)
    assert_allclose(batch.hessians, w * shares * (1 - shares), atol=1e-14)
    assert_allclose(sizes.T, np.abs(batch[3:]).sum(axis=2))


@pytest.mark.kernel
@pytest.mark.parametrize("n_edges", [0, 1, 2, 127, 128, 254])
@pytest.mark.parametrize("n_rows", [1, 7, 8, 9, 700])
def test_bins(n_edges, n_rows):
    edges, column = np.arange(n_edges) * 1.0, np.arange(n_rows) / 2 - 1
    column[3::5] = np.nan
    assert_array_equal(
        bin_column(column, edges), (edges.searchsorted(column) + 1) * (column == column)
    )


def naive_edges(column, max_bins):
    distinct = np.unique(column)
    if len(distinct) <= max_bins:
        return (distinct[1:] + distinct[:-1]) / 2
    ordered, steps = np.sort(column), np.arange(1, max_bins) * len(column)
    edges = np.unique(ordered[(steps - 1) // max_bins] + ordered[steps // max_bins]) / 2
    if edges[-1] == distinct[-1]:
        edges[-1] = distinct[-2:].mean()
    return np.unique(edges)


@pytest.mark.kernel
@pytest.mark.parametrize("max_bins", [2, 3, 16, 255])
@pytest.mark.parametrize("n_values", [1, 2, 3, 16, 17, 255, 256, 900])
@pytest.mark.parametrize("n_capped", [0, 1000])
def test_edges_match_their_twin(max_bins, n_values, n_capped):
    repeats = np.random.default_rng(0).integers(1, 4, n_values)
    repeats[-1] += n_capped
    column = np.arange(n_values) ** 2.0
    expected = naive_edges(column.repeat(repeats), max_bins)
    assert_array_equal(
        find_edges(column.repeat(repeats), np.ones(repeats.sum()), max_bins), expected
    )
    assert_array_equal(find_edges(column, repeats * 1.0, max_bins), expected)


def test_a_long_column_that_is_nearly_all_gaps_keeps_its_values():
    column = np.full(450_000, np.nan)
    column[::4500] = np.arange(100)
    edges = EdgeFinder(np.ones(len(column)), 255)(column.__getitem__)
    assert_array_equal(edges, np.arange(99) + 0.5)


@pytest.mark.kernel
@pytest.mark.parametrize("shape", [(9, 1), (257, 130), (5000, 9)])
@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_binning_of_two_tables(shape, store):
    random = np.random.default_rng(0)
    X = random.normal(size=shape).round(1)
    X[:, 0], cut = random.integers(255, size=len(X)), len(X) // 3
    X[random.random(shape) < 0.1] = np.nan
    order = np.append(random.permutation(cut)[1:], np.arange(cut, len(X))[::-1])
    tables = [read_with_gaps(store(own), "X", 1, {})[0].rows for own in (X[:cut], X[cut:])]
    edges = [np.sort(random.normal(size=j)) for j in range(shape[1])]
    binning = Binning(tables, {0: np.arange(254)}, order, edges, 0, 2)
    for j, column in enumerate(X[order].T):
        expected = np.where(
            np.isnan(column), 0, 1 + (edges[j].searchsorted(column) if j else column)
        )
        found = binning.bins.reshape(-1)[binning.bin_starts[j] :: binning.bins.shape[2]]
        assert_array_equal(found[: len(order)], expected)


def test_edges_of_long_and_of_capped_columns():
    column = np.arange(450_000.0) % 1000
    assert_allclose(find_edges(column, np.ones(len(column)), 4), [250, 500, 750], atol=5)
    assert find_edges(np.minimum(column, 100), np.ones(len(column)), 4).tolist() == [99.5]


@pytest.mark.kernel
@pytest.mark.parametrize("width", [1, 3, 5, 6, 7, 8, 9, 17])
def test_each_column_of_any_width_is_found(width):
    rows = np.random.default_rng(0).integers(50, size=(20_000, width))
    for j in {0, width // 2, width - 1}:
        model = Regressor(max_iter=1, learning_rate=1).fit(rows, rows[:, j] > 17)
        assert_allclose(model.predict(rows), rows[:, j] > 17, atol=1e-9)
        assert model.feature_importances_[j] == pytest.approx(1)


@pytest.mark.parametrize("loss", LOSSES)
def test_any_team_and_storage_give_the_same_bits(loss):
    kind, own, y = LOSSES[loss]
    rows, y = np.tile(X, (8, 1)), np.tile(y, 8)
    options = {"max_iter": 5, "max_features": 0.6, "random_state": 0, **own}
    one, many = (
        kind(n_jobs=n, **options).fit(A, y) for n, A in ((1, rows), (3, sp.csr_array(rows)))
    )
    assert_array_equal(raw(one), raw(many))
    assert_array_equal(one.validation_score_, many.validation_score_)


@pytest.mark.parametrize("loss", [name for name in LOSSES if name != "multinomial"])
def test_monotonic_constraints_hold(loss):
    kind, own, y = LOSSES[loss]
    model = kind(max_iter=30, monotonic_cst=[1, -1, 0, 0], **own).fit(X, y)
    for step in ([0.3, 0, 0, 0], [0, -1, 0, 0]):
        changes = raw(model, X + step) - raw(model)
        assert changes.min() >= -1e-12 and changes.max() > 0


@pytest.mark.parametrize("loss", LOSSES)
def test_tiny_weights_change_nothing(loss):
    kind, own, y = LOSSES[loss]
    plain, tiny = (kind(max_iter=5, **own).fit(X, y, WEIGHTS * unit) for unit in (1, 2.0**-40))
    assert_allclose(raw(tiny), raw(plain), atol=1e-9)


def test_held_out_rows_follow_sets_and_missing_values_as_predict_does():
    (table, labels), (other, truth) = census(20_000), census(3000, seed=1)
    other.loc[:99, "job"] = "unseen"
    model = Classifier(max_iter=500).fit(table, labels, X_val=other, y_val=truth)
    assert model.n_iter_ < 500 and len(model.validation_score_) == model.n_iter_ + 1
    assert model.validation_score_.argmax() == model.n_iter_ - 10
    staged = [-log_loss(truth, shares) for shares in model.staged_predict_proba(other)]
    assert_allclose(model.validation_score_[1:], staged)
    assert model.train_score_[-1] == pytest.approx(-log_loss(labels, model.predict_proba(table)))


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_a_scorer_stops_it(store):
    y = VALUES > 1
    model = Classifier(scoring="roc_auc", n_iter_no_change=3)
    model.fit(store(X[:2000]), y[:2000], X_val=store(X[2000:]), y_val=y[2000:])
    assert model.n_iter_ < 100
    assert model.validation_score_[-1] == roc_auc_score(y[2000:], raw(model, X[2000:]))


@pytest.mark.parametrize("fraction", [None, 0.2, 100])
@pytest.mark.parametrize("loss", ["multinomial", "quantile"])
def test_a_warm_start_goes_on_as_if_unbroken(loss, fraction):
    kind, own, y = LOSSES[loss]
    options = {"early_stopping": True, "validation_fraction": fraction, "max_features": 0.5}
    options |= {"random_state": 0, "categorical_features": [3], **own}
    warm = pickle.loads(pickle.dumps(kind(max_iter=4, warm_start=True, **options).fit(X, y)))
    warm, cold = warm.set_params(max_iter=9).fit(X, y), kind(max_iter=9, **options).fit(X, y)
    assert_array_equal(raw(warm), raw(cold))
    assert_array_equal(warm.train_score_, cold.train_score_)
    assert_array_equal(list(warm.staged_predict(X))[-1], cold.predict(X))


def test_a_class_of_one_row_is_not_held_out():
    rows, y = np.arange(21.0)[:, None], np.array([0] * 10 + [1] + [2] * 10)
    model = Classifier(early_stopping=True, validation_fraction=0.5, min_samples_leaf=1)
    assert model.fit(rows, y).predict(rows[10:11]).tolist() == [1]


STEPS = np.arange(4.0)[:, None]


@pytest.mark.parametrize(
    "rows", [STEPS * 1e-9, 1.7e9 + STEPS, 1e308 + STEPS * 1e307, 1 + STEPS * 2**-52]
)
def test_thresholds_are_exact(rows):
    assert Classifier(min_samples_leaf=1).fit(rows, [0, 0, 1, 1]).score(rows, [0, 0, 1, 1]) == 1


@pytest.mark.parametrize(
    ("model", "y", "extras", "message"),
    [
        (Classifier(), np.zeros(len(X)), {}, "one class"),
        (Classifier(), VALUES > 0, {"X_val": X}, "together"),
        (Classifier(), VALUES > 0, {"X_val": X, "y_val": VALUES.round()}, "y_val has a class"),
        (Classifier(), VALUES > 0, {"X_val": X[:, 1:], "y_val": VALUES > 0}, "3 features"),
        (Classifier(monotonic_cst=[1, 0, 0, 0]), VALUES.round(), {}, "two classes"),
        (Regressor(loss="poisson"), VALUES, {}, "non-negative"),
        (Regressor(loss="gamma"), VALUES, {}, "positive"),
        (Regressor(loss="quantile"), VALUES, {}, "quantile"),
        (Regressor(learning_rate=1e9), VALUES, {}, "diverged"),
        (Regressor(max_bins=256), VALUES, {}, "max_bins"),
        (Regressor(interaction_cst=[[4]]), VALUES, {}, "interaction_cst"),
    ],
)
def test_bad_input_is_named(model, y, extras, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y, **extras)
