"""Scores, and the passes that check rows by their results."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn import metrics

from fastml._core.squares import Squares, explained, merged, squares_of
from fastml.decomposition import PCA
from fastml.linear_model import LinearRegression, LogisticRegression
from fastml.linear_model._tweedie import Tweedie
from fastml.naive_bayes import MultinomialNB

from ..helpers import general_route

SIZES = pytest.mark.parametrize("n_rows", [2, 15, 16, 17, 100])
FORMS = [
    np.asarray,
    np.asfortranarray,
    sp.csr_array,
    pd.DataFrame,
    lambda X: pd.concat([pd.Series(column, name=j) for j, column in enumerate(X.T)], axis=1),
]


@pytest.mark.kernel
@SIZES
@pytest.mark.parametrize("origin", [0, 1.7e9])
def test_r2_is_scikit_learns_whole_and_in_parts(n_rows, origin):
    y, found = np.random.default_rng(n_rows).normal(size=(2, n_rows, 3)) + origin
    for weights in (None, np.arange(1.0, n_rows + 1)):
        expected = metrics.r2_score(y, found, sample_weight=weights)
        assert_allclose(explained(squares_of(y, found, weights)), expected, rtol=1e-9)
    parts = [squares_of(y[rows], found[rows], weights[rows]) for rows in (slice(1), slice(1, None))]
    whole = merged(Squares(*np.stack(parts, axis=1)))
    assert_allclose(explained(whole), expected, rtol=1e-5)


def test_a_constant_target_scores_one_or_nothing():
    y = np.full(7, 0.1)
    assert [explained(squares_of(y, found, None)) for found in (y, y + 1)] == [1, 0]


@pytest.mark.kernel
@SIZES
@pytest.mark.parametrize("power", [-1, 1, 1.5, 2, 3])
def test_deviance_is_scikit_learns(n_rows, power):
    y, means, weights = np.random.default_rng(n_rows).gamma(2, size=(3, n_rows))
    y[0] = -1 if power < 0 else 0 if power < 2 else 1
    mean = metrics.mean_tweedie_deviance(y, means, sample_weight=weights, power=power)
    assert_allclose(Tweedie(power, True).deviance(y, means, weights), mean * weights.sum())
    level = metrics.mean_tweedie_deviance(y, 0 * y + 2, sample_weight=weights, power=power)
    assert_allclose(Tweedie(power, True).deviance(y, 2.0, weights), level * weights.sum())
    assert Tweedie(power, True).deviance(y, -means, weights) == np.inf


@pytest.mark.kernel
@pytest.mark.parametrize("n_rows", [5, 31, 33, 257, 20_001])
@pytest.mark.parametrize("n_targets", [1, 2, 3, 6, 7])
@pytest.mark.parametrize("width", [3, 65])
def test_products_in_every_layout(n_rows, n_targets, width):
    random = np.random.default_rng(n_rows)
    model = LinearRegression().fit(*(random.normal(size=(99, n)) for n in (width, n_targets)))
    X = random.normal(size=(n_rows, width))
    with general_route():
        for form in (*FORMS, pl.DataFrame):
            if form is pl.DataFrame:
                model.feature_names_in_ = np.array(form(X).columns, object)
            assert_allclose(model.predict(form(X)), X @ model.coef_.T + model.intercept_, 0, 1e-12)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (np.inf, "inf"), (1e200, "1e.200")])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_bad_value_cannot_hide_in_a_result(form, value, cause, n_classes):
    X = np.random.default_rng(0).uniform(size=(30_000, 3))
    y = np.arange(len(X)) % n_classes
    calls = [PCA(2).fit(X).transform, LinearRegression().fit(X, y).predict]
    for model in (LogisticRegression().fit(X, y), MultinomialNB().fit(X, y)):
        calls += [model.predict, model.predict_proba]
    X[-1, 1] = value
    for call in calls:
        with general_route(), pytest.raises(ValueError, match=f"{cause}.* row 29999, column 1"):
            call(form(X))


def test_a_target_without_weight_does_not_count():
    y, found, weights = np.array([1e30, 1, 2, 6]), np.array([0, 1, 2, 5.0]), [0, 1, 1, 1]
    assert_allclose(explained(squares_of(y, found, weights)), 1 - 1 / 14)
