import numpy as np
import pytest
import sklearn.ensemble
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier

from fastml.ensemble import AdaBoostClassifier, AdaBoostRegressor

from ..tree.data import problem


@pytest.mark.kernel
@pytest.mark.parametrize("member", [None, LogisticRegression()])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("n_rows", [399, 400, 401])
def test_samme_is_scikit_learns(member, n_classes, n_rows):
    X, y = problem("gini", n_rows, n_classes=n_classes)
    X, y, w = X.astype("f4").astype("f8"), y.astype(str), np.random.default_rng(0).random(n_rows)
    ours, theirs = (
        kind(member, n_estimators=15, learning_rate=0.7).fit(X, y, w)
        for kind in (AdaBoostClassifier, sklearn.ensemble.AdaBoostClassifier)
    )
    assert_allclose(ours.estimator_weights_, theirs.estimator_weights_)
    assert_allclose(ours.estimator_errors_, theirs.estimator_errors_)
    assert_array_equal(list(ours.staged_predict(X)), list(theirs.staged_predict(X)))
    assert list(ours.staged_score(X, y))[-1] == theirs.score(X, y)
    for method in ("decision_function", "predict_proba"):
        assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-12)
        staged = (list(getattr(model, f"staged_{method}")(X)) for model in (ours, theirs))
        assert_allclose(*staged, atol=1e-12)
    if member is None:
        assert_allclose(ours.feature_importances_, theirs.feature_importances_)


@pytest.mark.kernel
@pytest.mark.parametrize("member", [None, Ridge()])
@pytest.mark.parametrize("loss", ["linear", "square", "exponential"])
def test_r2_is_scikit_learns(member, loss):
    X, y = problem("squared_error", 3000)
    X = X[:, :1].astype("f4").astype("f8")
    ours, theirs = (
        kind(member, n_estimators=12, loss=loss, random_state=0).fit(X, y)
        for kind in (AdaBoostRegressor, sklearn.ensemble.AdaBoostRegressor)
    )
    assert_allclose(ours.estimator_weights_, theirs.estimator_weights_)
    assert_allclose(ours.predict(X), theirs.predict(X))
    assert_allclose(list(ours.staged_predict(X)), list(theirs.staged_predict(X)))


@pytest.mark.parametrize("kind", [AdaBoostClassifier, AdaBoostRegressor])
@pytest.mark.parametrize("rate", [30, 1e4])
def test_weights_do_not_overflow(kind, rate):
    random = np.random.default_rng(0)
    X = random.normal(size=(60, 2))
    model = kind(learning_rate=rate, random_state=0).fit(X, X[:, 0] + random.normal(size=60) > 0)
    found = getattr(model, "predict_proba", model.predict)(X)
    for values in (model.estimator_weights_, found, model.feature_importances_):
        assert np.isfinite(values).all()


def test_boosting_ends_at_a_perfect_or_a_useless_member():
    assert len(AdaBoostClassifier().fit([[0], [1]], [0, 1]).estimators_) == 1
    with pytest.raises(ValueError, match="worse than random"):
        AdaBoostClassifier().fit([[0], [0]], [0, 1])
    with pytest.raises(ValueError, match="sample_weight"):
        AdaBoostClassifier(KNeighborsClassifier(1)).fit([[0], [1]], [0, 1])


def test_edited_weights_take_effect():
    X, y = problem("gini", 200)
    model = AdaBoostClassifier().fit(X, y)
    model.predict(X)
    model.estimator_weights_[1:] = 0
    assert_array_equal(model.predict(X), model.estimators_[0].predict(X))
