import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.datasets import load_iris
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit

from fastml.linear_model import LassoCV, LogisticRegression, LogisticRegressionCV, Ridge, RidgeCV

ALPHAS = [0.01, 3, 100]
SHAPES = [(130, 9), (40, 90)]
SHUFFLED = ShuffleSplit(3, test_size=0.3, random_state=0)


def task(n_rows, width):
    random = np.random.default_rng(0)
    X = random.normal(1, size=(n_rows, width)) * (random.random((n_rows, width)) < 0.6)
    y = X[:, :3] @ random.normal(size=(3, 2)) + random.normal(size=(n_rows, 2)) * [1, 9]
    return X, y, 0.5 + random.random(n_rows)


def assert_same(ours, theirs, names, error):
    for name in names.split():
        found, expected = getattr(ours, name), getattr(theirs, name)
        if isinstance(expected, dict):
            assert list(found) == list(expected)
            found, expected = (np.array([*own.values()]) for own in (found, expected))
        assert np.shape(found) == np.shape(expected), name
        assert_allclose(found, expected, error, error, err_msg=name)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("store", [pytest.param(np.array, marks=pytest.mark.kernel), sp.csr_array])
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {"store_cv_results": True},
        {"store_cv_results": True, "scoring": "neg_mean_absolute_error", "alpha_per_target": True},
        {"fit_intercept": False, "alpha_per_target": True},
        {"cv": 4},
        {"cv": SHUFFLED, "fit_intercept": False},
        {"cv": 3, "scoring": "neg_mean_absolute_error"},
    ],
    ids=str,
)
def test_ridge_is_scikit_learns(shape, store, is_weighted, options):
    X, y, weights = task(*shape)
    # scikit-learn fails on one target with both scoring and alpha_per_target.
    for goals in [y] + [y[:, 0]] * (len(options) < 3):
        given = goals, weights if is_weighted else None
        ours, theirs = (
            RidgeCV(ALPHAS, **options).fit(store(X), *given),
            linear_model.RidgeCV(ALPHAS, **options).fit(X, *given),
        )
        names = "alpha_ best_score_ coef_ intercept_" + " cv_results_" * (
            "store_cv_results" in options
        )
        assert_same(
            ours, theirs, names, 1e-4 if store is sp.csr_array and "cv" in options else 1e-8
        )


@pytest.mark.parametrize("cv", [None, 3])
@pytest.mark.parametrize("alphas", [ALPHAS, [1e-6, 3]])
def test_ridge_on_dependent_columns(cv, alphas):
    X, y, _ = task(130, 4)
    X = np.c_[X, np.eye(3)[np.arange(130) % 3], np.ones(130)]
    ours, theirs = (kind(alphas, cv=cv).fit(X, y) for kind in (RidgeCV, linear_model.RidgeCV))
    assert_same(ours, theirs, "alpha_ best_score_", 1e-6)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-6)


@pytest.mark.parametrize("shape", SHAPES)
def test_left_out_errors_on_hard_columns(shape):
    X, y, _ = task(*shape)
    X[:, 0], X[:, 1], X[:, 2], y = X[:, 0] + 1.7e9, X[:, 1] * 1e9, X[:, 3], y[:, 0]
    model = RidgeCV([3], store_cv_results=True).fit(X, y)
    fits = (Ridge(3).fit(X, y, np.arange(len(y)) != i) for i in range(5))
    expected = [(fit.predict(X)[i] - y[i]) ** 2 for i, fit in enumerate(fits)]
    assert_allclose(model.cv_results_[:5, 0], expected, atol=1e-4)
    assert_allclose(model.predict(X), Ridge(3).fit(X, y).predict(X), atol=1e-4)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("store", [pytest.param(np.array, marks=pytest.mark.kernel), sp.csr_array])
@pytest.mark.parametrize(
    "options",
    [{}, {"positive": True, "cv": SHUFFLED}, {"fit_intercept": False, "alphas": [0.1, 1, 0.3]}],
)
def test_lasso_is_scikit_learns(shape, store, options):
    X, y, weights = task(*shape)
    options = {"alphas": 20, "eps": 0.03, "tol": 1e-10, "max_iter": 100_000} | options
    for given in (None, weights):
        ours, theirs = (
            LassoCV(**options).fit(store(X), y[:, 0], given),
            linear_model.LassoCV(**options).fit(X, y[:, 0], given),
        )
        assert_same(ours, theirs, "alphas_ mse_path_ alpha_ coef_ intercept_", 1e-5)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {
            "scoring": "neg_log_loss",
            "refit": False,
            "class_weight": "balanced",
            "use_legacy_attributes": False,
        },
        {"scoring": "balanced_accuracy", "fit_intercept": False, "cv": SHUFFLED},
        {
            "l1_ratios": [0.2, 0.9],
            "solver": "saga",
            "max_iter": 5000,
            "scoring": "neg_log_loss",
            "Cs": [1, 0.3],
        },
    ],
    ids=str,
)
def test_logistic_is_scikit_learns(n_classes, options):
    X, y, weights = task(130, 5)
    y, options = (
        np.array(list("abc"))[y[:, 0].argsort().argsort() * n_classes // 130],
        {"Cs": 5, "tol": 1e-9, "solver": "newton-cg"} | options,
    )
    ours, theirs = (
        kind(**options).fit(X, y, weights)
        for kind in (LogisticRegressionCV, linear_model.LogisticRegressionCV)
    )
    assert_same(ours, theirs, "Cs_ scores_ C_ coef_ intercept_ coefs_paths_", 1e-3)
    assert (ours.n_iter_.shape, ours.score(X, y)) == (
        theirs.n_iter_.shape,
        pytest.approx(theirs.score(X, y), 1e-4),
    )


@pytest.mark.parametrize("kind", [RidgeCV, LassoCV, LogisticRegressionCV])
def test_groups_and_bad_folds(kind):
    X, y, _ = task(60, 3)
    y, groups = y[:, 0] > np.median(y[:, 0]), np.arange(60) % 4
    expected = kind(cv=list(GroupKFold(2).split(X, y, groups))).fit(X, y).coef_
    assert_allclose(kind(cv=GroupKFold(2)).fit(X, y, groups=groups).coef_, expected)
    for folds in ([([0, 1], [60])], [(np.arange(9), [])], []):
        with pytest.raises(ValueError, match="cv must give"):
            kind(cv=folds).fit(X, y)


@pytest.mark.parametrize("ratio", [0, 1])
def test_a_class_may_be_missing_from_a_fold(ratio):
    X, y = load_iris(return_X_y=True)
    model = LogisticRegressionCV(Cs=[1], l1_ratios=[ratio], cv=KFold(3)).fit(X, y)
    assert_allclose(model.coef_, LogisticRegression(l1_ratio=ratio).fit(X, y).coef_, atol=0.01)


def test_a_test_row_that_is_listed_twice_counts_twice():
    X, y, _ = task(130, 9)
    train, test = np.arange(90), np.r_[90:130, 90:100, 90:95]
    expected = Ridge(3).fit(X[train], y[train]).score(X[test], y[test])
    assert_allclose(RidgeCV([3], cv=[(train, test)]).fit(X, y).best_score_, expected)
