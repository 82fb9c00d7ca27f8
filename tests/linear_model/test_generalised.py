import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
import sklearn.linear_model
import sklearn.metrics
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from statsmodels.miscmodels.ordinal_model import OrderedModel

from fastml.linear_model import (
    GammaRegressor,
    LogisticRegression,
    OrdinalLogisticRegression,
    PoissonRegressor,
    TweedieRegressor,
)
from fastml.linear_model._ordered import OrderedLikelihood
from fastml.linear_model._tweedie import Tweedie, TweedieLikelihood

EDGES = [1, 15, 16, 17, 33, 255, 257, 700]


def amounts(n_rows, width=4, power=1.5, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, width))
    means = np.exp(1 + X @ random.normal(size=width) * 0.5 / width**0.5)
    if power == 1:
        return X, 1.0 * random.poisson(means)
    return X, random.gamma(
        random.poisson(means) if 1 < power < 2 else 9, 1 if 1 < power < 2 else means / 9
    )


def ratings(n_rows, width=4, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, width))
    return X, np.digitize(
        X @ random.normal(size=width) + random.logistic(size=n_rows), [-2, -0.5, 0, 2]
    )


def slopes_of(function, point):
    steps = 1e-6 * np.eye(point.size)
    return np.array([(function(point + own) - function(point - own)) / 2e-6 for own in steps])


@pytest.mark.kernel
@pytest.mark.parametrize("n_rows", EDGES)
@pytest.mark.parametrize("rule", [(1.0, True), (2.0, True), (1.5, True), (0.0, True), (3.0, False)])
def test_the_deviance_and_its_forces_against_a_naive_twin(n_rows, rule):
    (X, y), weights = amounts(n_rows, 3, rule[0] or 2), 1 + np.arange(n_rows) % 3.0
    likelihood, point = (
        TweedieLikelihood(Tweedie(*rule), X, y, weights, True, 1),
        np.array([[0.1, -0.2, 0.05, 3]]),
    )

    def naive(own):
        scores = (X - likelihood.origin) @ own[0, :3] + own[0, 3]
        means = np.exp(scores) if rule[1] else scores
        return (
            sklearn.metrics.mean_tweedie_deviance(y, means, sample_weight=weights, power=rule[0])
            * weights.sum()
            / 2
        )

    loss, forces = likelihood.evaluate(point)
    assert loss == pytest.approx(naive(point), 1e-10)
    assert_allclose(-forces[0], slopes_of(naive, point), 1e-5, 1e-7 * loss)


@pytest.mark.parametrize(
    ("power", "link"),
    [
        (1, "log"),
        (2, "log"),
        (1.4, "log"),
        (3, "log"),
        (0, "log"),
        (0, "identity"),
        (2, "identity"),
    ],
)
@pytest.mark.parametrize("robust", [None, "HC0"])
@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.DomainWarning")
def test_estimates_and_errors_are_statsmodels(power, link, robust):
    (X, y), weights = amounts(400, power=power), 1.0 + np.arange(400) % 3
    y = y + 5 * (link == "identity")
    model = TweedieRegressor(power=power, link=link, alpha=0, tol=1e-9).fit(X, y, weights)
    law = sm.families.Tweedie(getattr(sm.families.links, link.title())(), power)
    law = sm.families.Poisson() if power == 1 else law
    repeated = (own.repeat(weights.astype(int), axis=0) for own in (y, sm.add_constant(X)))
    theirs = sm.GLM(*repeated, law).fit(scale=1.0 if power == 1 else None, tol=1e-13)
    summary = model.summary(X, y, weights, robust=robust)
    table, errors = summary.to_frame(), theirs.bse
    if robust:
        forces = theirs.model.score_obs(theirs.params, scale=1.0) @ theirs.normalized_cov_params
        errors = np.sqrt((forces**2).sum(axis=0))
    assert_allclose(table["estimate"], theirs.params, 1e-5, 1e-7)
    assert_allclose(table["std_error"], errors, 1e-5)
    assert summary.statistics["deviance"] == pytest.approx(theirs.deviance)
    assert summary.statistics["null_deviance"] == pytest.approx(theirs.null_deviance)


@pytest.mark.parametrize(("kind", "power"), [(PoissonRegressor, 1), (GammaRegressor, 2)])
@pytest.mark.parametrize("shape", [(60_000, 5), (80, 300)])
@pytest.mark.parametrize("options", [{"alpha": 0.1}, {"fit_intercept": False}])
def test_penalised_fits_and_scores_are_scikit_learns(kind, power, shape, options):
    X, y = amounts(*shape, power)
    X *= np.abs(X) > 1
    theirs = getattr(sklearn.linear_model, kind.__name__)(
        solver="newton-cholesky", tol=1e-11, **options
    ).fit(X, y)
    for rows in (X, sp.csr_array(X)):
        ours = kind(tol=1e-7, **options).fit(rows, y)
        assert_allclose(ours.predict(X), theirs.predict(X), 1e-5)
        assert ours.score(X, y) == pytest.approx(theirs.score(X, y), abs=1e-6)


@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_the_unit_of_y_moves_only_the_intercept(unit):
    X, y = amounts(300)
    model = TweedieRegressor(power=1.5, alpha=0, warm_start=True)
    expected = model.fit(X, y).predict(X)
    for _ in range(2):
        assert_allclose(model.fit(X + 1.7e9, y * unit).predict(X + 1.7e9) / unit, expected, 1e-5)
    assert model.n_iter_ == 1


def test_impossible_targets_and_summaries_are_refused():
    X, y = amounts(50, power=1)
    for call, message in [
        (lambda: PoissonRegressor().fit(X, y - 1), "at least 0"),
        (lambda: GammaRegressor().fit(X, y), "above 0"),
        (lambda: PoissonRegressor().fit(X, 0 * y), "mean of y above 0"),
        (lambda: PoissonRegressor().fit(X, y).summary(X, y), "alpha=0"),
        (lambda: PoissonRegressor(alpha=0).fit(X, y).summary(X, y[::-1]), "of a fit"),
        (
            lambda: (
                PoissonRegressor(alpha=0).fit(zeros := 1.0 * (y == 0)[:, None], y).summary(zeros, y)
            ),
            "unbounded",
        ),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def chances(scores, thresholds):
    return np.diff(expit(np.r_[-np.inf, thresholds, np.inf] - scores[:, None]), axis=1)


@pytest.mark.kernel
@pytest.mark.parametrize("n_rows", EDGES)
def test_the_ordinal_loss_its_slopes_and_its_curvature_against_a_naive_twin(n_rows):
    (X, y), weights = ratings(n_rows, 3), 1 + np.arange(n_rows) % 3.0
    likelihood, point = (
        OrderedLikelihood(X, y, weights, 5, 1),
        np.array([[0.3, -0.2, 0.5, 1, 0.5, 0.7, 2]]),
    )

    def naive(own):
        found = chances((X - likelihood.origin) @ own[0, :3] + own[0, 3], [0, *own[0, 4:]])
        return -weights @ np.log(found[np.arange(n_rows), y])

    loss, forces = likelihood.evaluate(point)
    assert loss == pytest.approx(naive(point), 1e-11)
    assert_allclose(-forces[0], slopes_of(naive, point), 1e-6, 1e-6)
    assert_allclose(
        likelihood.curvature(point),
        slopes_of(lambda own: -likelihood.evaluate(own)[1][0], point),
        1e-5,
        1e-5,
    )


def test_proportional_odds_are_statsmodels_and_of_two_classes_logistic():
    X, y = ratings(500)
    theirs = OrderedModel(y, X, distr="logit").fit(method="newton", disp=False)
    ours = OrdinalLogisticRegression(C=np.inf, tol=1e-9).fit(X, y)
    assert_allclose(ours.coef_, theirs.params[:4], 1e-5)
    assert_allclose(ours.predict_proba(X), theirs.predict(X), atol=1e-6)
    assert_allclose(ours.predict_proba(X), chances(X @ ours.coef_, ours.thresholds_), atol=1e-12)
    pair = (
        kind(C=0.1, tol=1e-9).fit(X, y > 1)
        for kind in (OrdinalLogisticRegression, LogisticRegression)
    )
    assert_allclose(*(own.predict_proba(X) for own in pair), atol=1e-8)


@pytest.mark.parametrize("kind", ["many rows and a rare class", "wide", "dependent"])
def test_each_way_of_solving_reaches_the_optimum(kind):
    X, y = ratings(*{"wide": (90, 200), "dependent": (300, 4)}.get(kind, (50_000, 2)))
    y, X = (
        np.where(np.arange(len(y)) == 1, 5, 2 * y),
        np.c_[X, X[:, 0]] if kind == "dependent" else X,
    )
    model = OrdinalLogisticRegression(C=(C := 1e12 if kind == "dependent" else 1), tol=1e-7).fit(
        X, y
    )
    codes, width = model.classes_.searchsorted(y), X.shape[1]

    def objective(own):
        found = chances(X @ own[:width], own[width:])[np.arange(len(y)), codes]
        return own[:width] @ own[:width] / 2 / C - np.log(found).sum()

    best = np.r_[model.coef_, model.thresholds_]
    for step in 1e-5 * np.eye(len(best)):
        assert min(objective(best + step), objective(best - step)) > objective(best) - 1e-9


def test_the_order_of_the_classes_is_the_users():
    X, y = ratings(200)
    names = ["poor", "fair", "good", "fine", "best"]
    labels, expected = np.array(names)[y], OrdinalLogisticRegression().fit(X, y).predict_proba(X)
    for model, given in [
        (OrdinalLogisticRegression(order=["unseen", *names]), labels),
        (OrdinalLogisticRegression(), pd.Series(pd.Categorical(labels, names, ordered=True))),
        (OrdinalLogisticRegression(), pd.Categorical(labels, names, ordered=True)),
        (OrdinalLogisticRegression(), pl.Series(labels, dtype=pl.Enum(names))),
    ]:
        assert model.fit(X, given).classes_.tolist() == sorted(names)
        assert [names[rank] for rank in model.ranks_] == sorted(names)
        assert_allclose(model.predict_proba(X), expected[:, model.ranks_])
        loss = sklearn.metrics.log_loss(labels, model.predict_proba(X))
        assert loss == pytest.approx(sklearn.metrics.log_loss(y, expected))
    with pytest.raises(ValueError, match="order"):
        OrdinalLogisticRegression(order=names[1:]).fit(X, labels)


@pytest.mark.parametrize(("power", "unit"), [(-1, 1e8), (1, 1e3)])
def test_a_column_of_ones_stands_for_the_intercept_when_y_is_large(power, unit):
    rng = np.random.default_rng(0)
    X = np.c_[np.ones(200), rng.normal(size=(200, 3))]
    y = rng.poisson(np.exp(X @ [1, 0.5, -0.3, 0.2])) * unit
    expected = TweedieRegressor(power=power, link="log", alpha=0).fit(X[:, 1:], y)
    model = TweedieRegressor(power=power, link="log", alpha=0, fit_intercept=False).fit(X, y)
    assert_allclose(model.coef_, [expected.intercept_, *expected.coef_], atol=1e-3)


def test_a_start_too_far_to_leave_is_not_called_converged():
    rng = np.random.default_rng(0)
    X = np.c_[np.ones(200), rng.normal(size=(200, 3))]
    y = rng.poisson(np.exp(X @ [1, 0.5, -0.3, 0.2])) * 1e12
    with pytest.warns(ConvergenceWarning):
        TweedieRegressor(power=-1, link="log", fit_intercept=False).fit(X, y)


def test_without_an_intercept_y_may_be_all_zero():
    X, y = np.random.default_rng(0).uniform(size=(50, 2)), np.zeros(50)
    expected = sklearn.linear_model.PoissonRegressor(fit_intercept=False, tol=1e-9).fit(X, y)
    assert_allclose(PoissonRegressor(fit_intercept=False).fit(X, y).coef_, expected.coef_, 1e-4)


@pytest.mark.kernel
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("count", [1, 15, 16, 17, 100])
def test_exponentials_overflow_and_underflow_as_numpys(dtype, count):
    values = np.linspace(-800, 800, count, dtype=dtype)
    values[7::9] = np.nan
    with np.errstate(over="ignore"):
        expected = np.exp(values)
    found = Tweedie(1, True).means(values, 2)
    assert_allclose(found, expected, 4 * np.finfo(dtype).eps, np.finfo(dtype).tiny)


def test_few_rows_of_correlated_features_meet_the_optimality_conditions():
    random = np.random.default_rng(0)
    X = random.normal(size=(80, 9)) @ random.normal(size=(9, 700)) + random.normal(size=(80, 700))
    y = random.poisson(np.exp(X[:, 0] / 5))
    model = PoissonRegressor(alpha=0.1, tol=1e-7).fit(X, y)
    assert_allclose((y - model.predict(X)) @ X / 80, 0.1 * model.coef_, atol=1e-6)
    ranks = y.clip(0, 2)
    wide, short = (
        OrdinalLogisticRegression(tol=1e-7).fit(A, ranks).predict_proba(A)
        for A in (X, np.linalg.qr(X.T, "r").T)
    )
    assert_allclose(wide, short, atol=1e-5)
