import copy
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neural_network as theirs
from sklearn.exceptions import ConvergenceWarning

from fastml import neural_network as ours
from fastml._core.memory import frozen
from fastml.neural_network import MLPClassifier, MLPRegressor
from fastml.neural_network._network import Network
from fastml.neural_network._training import Trainer

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
X = np.random.default_rng(0).normal(size=(530, 17))
CLASSES = (X[:, 0] > 0) + (X[:, 1] > 0) * 1
TASKS = {
    "classes": ("MLPClassifier", CLASSES, {}),
    "two": ("MLPClassifier", np.where(CLASSES, "yes", "no"), {}),
    "labels": ("MLPClassifier", X[:, :3] > 0, {}),
    "values": ("MLPRegressor", X**2, {}),
    "counts": ("MLPRegressor", CLASSES, {"loss": "poisson"}),
}
OPTIONS = [
    {"hidden_layer_sizes": (15, 16, 17), "batch_size": 25},
    {"hidden_layer_sizes": (81, 23), "activation": "tanh", "solver": "sgd", "batch_size": 481},
    {"activation": "logistic", "solver": "sgd", "nesterovs_momentum": False, "alpha": 3},
    {"activation": "identity", "solver": "sgd", "learning_rate": "invscaling", "shuffle": False},
    {"solver": "sgd", "learning_rate": "adaptive", "tol": 9, "n_iter_no_change": 1},
    {"hidden_layer_sizes": (), "batch_size": 1},
]


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize(
    ("rows", "error"),
    [
        pytest.param(X.astype("f4"), 2e-4, marks=pytest.mark.kernel),
        (X, 1e-10),
        pytest.param(sp.csr_array(X * (X > 0)), 1e-10, marks=pytest.mark.kernel),
    ],
    ids=["float32", "float64", "sparse"],
)
def test_a_seed_gives_scikit_learns_network(task, options, rows, error):
    name, y, own = TASKS[task]
    weights = 1 + X[:, 5] ** 2 if task in ("two", "values") else None
    options = {"max_iter": 1 if options.get("batch_size") == 1 else 4, **options, **own}
    found, expected = (
        getattr(family, name)(random_state=0, **options).fit(rows, y, weights)
        for family in (ours, theirs)
    )
    for attribute in ("coefs_", "intercepts_", "loss_curve_"):
        for a, b in zip(getattr(found, attribute), getattr(expected, attribute), strict=True):
            assert_allclose(a, b, error, error)
    method = "predict_proba" if name == "MLPClassifier" else "predict"
    assert_allclose(*(getattr(m, method)(rows) for m in (found, expected)), 10 * error, 10 * error)
    assert found.coefs_[0].dtype == rows.dtype
    assert (found.t_, found.out_activation_) == (expected.t_, expected.out_activation_)


@pytest.mark.parametrize("activation", ["identity", "logistic", "tanh", "relu"])
@pytest.mark.parametrize("link", ["identity", "logistic", "softmax", "exp"])
def test_gradients_are_finite_differences(activation, link):
    random = np.random.default_rng(1)
    coefs = [random.normal(size=shape) / 3 for shape in [(17, 5), (5, 4), (4, 3)]]
    network = Network.of(coefs, [own[0] for own in coefs], activation, link, float)
    goals = CLASSES[:, None] * 1.0 if link == "softmax" else 1.0 * (X[:, :3] > 0)
    weights, order = random.random(len(X)), np.arange(len(X))
    trainer = Trainer(network, frozen(X), goals, weights, len(X), 1)
    trainer.measure(order, 0.7)
    slopes = [own / weights.sum() for own in network.parts(trainer.gradient)]
    for part, expected in zip(network.parts(network.weights), slopes, strict=True):
        for place in np.ndindex(part.shape):
            losses = []
            for step in (1e-7, -2e-7, 1e-7):
                part[place] += step
                losses.append(sum(trainer.measure(order, 0.7)))
            assert (losses[0] - losses[1]) / 2e-7 == pytest.approx(expected[place], abs=1e-6)


@pytest.mark.parametrize("task", ["classes", "two", "labels", "counts"])
def test_lbfgs_follows_scikit_learns(task):
    name, y, own = TASKS[task]
    options = {"solver": "lbfgs", "max_iter": 8, "random_state": 0, **own}
    found, expected = (getattr(family, name)(**options).fit(X, y) for family in (ours, theirs))
    assert_allclose(found.coefs_[0], expected.coefs_[0], atol=1e-8)
    assert (found.n_iter_, found.loss_) == (expected.n_iter_, pytest.approx(expected.loss_))
    assert not hasattr(found, "partial_fit")


@pytest.mark.parametrize("solver", ["adam", "sgd"])
@pytest.mark.parametrize("options", [{"shuffle": False}, {"batch_size": 50}])
def test_training_goes_on_where_it_stopped(solver, options):
    options = options | {"solver": solver, "random_state": 0, "learning_rate_init": 0.02, "tol": 0}
    y, model = X[:, 0] - X[:, 1] ** 2, MLPRegressor(max_iter=10, warm_start=True, **options)
    twin = pickle.loads(pickle.dumps(model.fit(X, y)))
    assert_array_equal(
        twin.partial_fit(X, y).predict(X), copy.copy(model).partial_fit(X, y).predict(X)
    )
    whole = MLPRegressor(max_iter=20, **options).fit(X, y)
    assert model.fit(X, y).loss_curve_ == whole.loss_curve_
    assert_array_equal(model.predict(X), whole.predict(X))


def test_chunks_in_order_are_an_epoch():
    options = {"shuffle": False, "random_state": 0, "batch_size": 53}
    model = MLPClassifier(**options)
    for start in range(0, len(X), 106):
        model.partial_fit(X[start : start + 106], CLASSES[start : start + 106], classes=[0, 1, 2])
    assert_array_equal(
        model.coefs_[0], MLPClassifier(max_iter=1, **options).fit(X, CLASSES).coefs_[0]
    )
    with pytest.raises(ValueError, match="not among the classes"):
        model.partial_fit(X, CLASSES + 1)


@pytest.mark.parametrize("task", TASKS)
def test_early_stopping_keeps_the_best_weights(task):
    name, y, own = TASKS[task]
    options = {"early_stopping": True, "warm_start": True, "learning_rate_init": 0.03, **own}
    options["tol"] = 0.01
    model = getattr(ours, name)(random_state=0, **options).fit(X, y)
    held = np.setdiff1d(np.arange(len(X)), model._optimiser_state["order"][0])
    assert len(held) in (52, 53)
    assert model.n_iter_ < 200
    assert model.score(X[held], y[held]) == pytest.approx(max(model.validation_scores_))
    assert model.fit(X, y).score(X[held], y[held]) == pytest.approx(model.best_validation_score_)


def test_threads_share_a_step_without_changing_its_bits():
    rows = np.tile(X, (4, 9))
    one, *others = (
        MLPClassifier((100, 70), max_iter=3, random_state=0, n_jobs=n).fit(
            rows, np.tile(CLASSES, 4)
        )
        for n in (1, 2, 5)
    )
    for other in others:
        assert other.loss_curve_ == one.loss_curve_
        assert_array_equal(other.coefs_[0], one.coefs_[0])


def test_edited_weights_take_effect():
    model = MLPRegressor(hidden_layer_sizes=(), max_iter=1).fit(X, CLASSES)
    model.coefs_[0][:] = 1
    model.intercepts_ = [np.array([2.0])]
    assert_allclose(model.predict(X), X.sum(axis=1) + 2)
    model.coefs_[0] = np.ones((17, 2))
    with pytest.raises(ValueError, match="do not make a network"):
        model.predict(X)


def test_trouble_is_told_and_loses_nothing():
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        model = MLPRegressor(solver="sgd", max_iter=2, warm_start=True).fit(X, CLASSES)
    expected = model.predict(X)
    with pytest.raises(ValueError, match="diverged"):
        model.set_params(max_iter=50).fit(X * 1e9, CLASSES)
    assert_array_equal(model.predict(X), expected)
    with pytest.raises(MemoryError, match="fewer units"):
        MLPRegressor(hidden_layer_sizes=(10**6, 10**6)).fit(X, CLASSES)
