import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from fastml.linear_model import LinearRegression, LogisticRegression, LogisticRegressionCV


def data(n_rows, width, n_classes):
    random = np.random.default_rng(0)
    X = (random.normal(size=(n_rows, width)) + 1) * (random.random((n_rows, width)) < 9 / width)
    scores = X[:, :30] @ random.normal(size=(min(width, 30), n_classes)) / 2
    y = (scores - scores.mean(0) + random.gumbel(size=scores.shape)).argmax(axis=1)
    return X, y, random.integers(4, size=n_rows)


def assert_optimal(model, X, y, weights, atol):
    pulls = ((y[:, None] == model.classes_) - model.predict_proba(X)).T * weights * model.C
    pulls, ratio = pulls[-len(model.coef_) :], model.l1_ratio
    forces, is_used = pulls @ X - (1 - ratio) * model.coef_, model.coef_ != 0
    assert_allclose(forces[is_used], ratio * np.sign(model.coef_[is_used]), atol=atol)
    assert abs(forces[~is_used]).max(initial=0) <= ratio + atol
    assert_allclose(pulls.sum(axis=1) if model.fit_intercept else model.intercept_, 0, atol=atol)


@pytest.mark.parametrize("shape", [(257, 9), (60, 300), (500, 100)])
@pytest.mark.parametrize("n_classes", [2, 9])
@pytest.mark.parametrize("store", [np.array, sp.csr_array])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_optimality_conditions_hold(shape, n_classes, store, l1_ratio, fit_intercept):
    X, y, weights = data(*shape, n_classes)
    weights = np.maximum(weights, np.arange(len(y)) < 60)
    model = LogisticRegression(C=0.5, l1_ratio=l1_ratio, fit_intercept=fit_intercept, tol=1e-6)
    assert_optimal(model.fit(store(X), y, weights), X, y, weights, 2e-3)


@pytest.mark.kernel
@pytest.mark.parametrize("n_rows", [31, 32, 33, 256, 257])
@pytest.mark.parametrize(("width", "store"), [(9, np.array), (200, sp.csr_array)])
@pytest.mark.parametrize("n_classes", [2, 3, 9])
def test_forces_at_the_edges_of_blocks(n_rows, width, store, n_classes):
    X, y = data(n_rows, width, 2)[0], np.arange(n_rows) % n_classes
    assert_optimal(LogisticRegression(tol=1e-7).fit(store(X), y), X, y, 1, 1e-4)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("C", [1, 1e12])
def test_a_feature_that_a_sample_misses_is_still_fitted(n_classes, C):
    X, y, _ = data(60_000, 3, n_classes)
    X[:, 2], rare = 0, [1, 2, 4, 8, 16, 32, 64]
    X[rare, 2], y[rare] = 1, np.array([0, 1, 2, 0, 0, 0, 0]) % n_classes
    assert_optimal(LogisticRegression(C=C, tol=1e-7).fit(X, y), X, y, 1, 1e-2 * C)


@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1e-6, 0), (1e9, 0), (1, 1.7e9)])
def test_group_frequencies_are_met_at_any_scale(unit, origin):
    X = np.repeat([0.0, 1.0], 4)[:, None] * unit + origin
    model = LogisticRegression(C=np.inf).fit(X, [0, 0, 0, 1, 0, 1, 1, 1])
    assert_allclose(model.predict_proba(X)[[0, 7], 1], [0.25, 0.75], atol=1e-6)


def test_the_older_parameter_and_warm_starts():
    X, y, _ = data(200, 5, 3)
    for old, new in [("l1", {"l1_ratio": 1}), (None, {"C": np.inf})]:
        assert_allclose(
            LogisticRegression(old).fit(X, y).coef_, LogisticRegression(**new).fit(X, y).coef_
        )
    with pytest.warns(ConvergenceWarning, match="max_iter=0"):
        warm = LogisticRegression(warm_start=True).fit(X, y).set_params(max_iter=0).fit(X, y)
    assert_allclose(warm.predict_proba(X), LogisticRegression().fit(X, y).predict_proba(X))


def assert_same_table(summary, theirs, rtol=1e-7):
    columns = [theirs.params, theirs.bse, theirs.tvalues, theirs.pvalues]
    expected = np.c_[
        *(np.ravel(c, "F") for c in columns), np.reshape(theirs.conf_int(0.1), (-1, 2))
    ]
    assert_allclose(summary.to_frame(), expected, rtol=rtol, atol=1e-12)


@pytest.mark.parametrize("robust", [None, "HC0", "HC1", "HC2", "HC3"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_linear_summary_is_statsmodels(robust, fit_intercept):
    X, y, counts = data(80, 4, 5)
    model = LinearRegression(fit_intercept=fit_intercept).fit(X, y, counts)
    summary = model.summary(X, y, counts, robust=robust, level=0.9)
    design = (sm.add_constant(X) if fit_intercept else X).repeat(counts, axis=0)
    theirs = sm.OLS(y.repeat(counts), design).fit(cov_type=robust or "nonrobust", use_t=True)
    assert_same_table(summary, theirs)
    expected = theirs.scale**0.5, theirs.df_resid, theirs.rsquared, theirs.rsquared_adj
    assert_allclose(list(summary.statistics.values()), [*expected, theirs.fvalue, theirs.f_pvalue])


@pytest.mark.parametrize("robust", [None, "HC0"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_logistic_summary_is_statsmodels(robust, n_classes):
    X, y, _ = data(300, 3, n_classes)
    summary = (
        LogisticRegression(C=np.inf, tol=1e-7).fit(X, y).summary(X, y, robust=robust, level=0.9)
    )
    kind = sm.Logit if n_classes == 2 else sm.MNLogit
    theirs = kind(y, sm.add_constant(X)).fit(cov_type=robust or "nonrobust", disp=False)
    assert_same_table(summary, theirs, 1e-5)
    found = [summary.statistics[name] for name in ("deviance", "null_deviance", "aic")]
    assert_allclose(found, [-2 * theirs.llf, -2 * theirs.llnull, theirs.aic], rtol=1e-6)


def test_summaries_that_would_mislead_are_refused():
    X, y, _ = data(100, 3, 2)
    twice = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "again": 2 * X[:, 0]})
    for model, rows, labels, other, message in [
        (LinearRegression(), twice, y, y, "made of others: a, again"),
        (LinearRegression(), X, y, 1 - y, "needs the X, y"),
        (LogisticRegression(C=np.inf), X, y, 1 - y, "needs the X, y"),
        (LinearRegression(), X, 0 * y + 0.1, 0 * y + 0.1, "constant"),
        (LogisticRegression(C=np.inf), np.c_[X, y * (y.cumsum() < 3)], y, y, "perfectly"),
        (LogisticRegression(), X, y, y, "C=np.inf"),
        (LogisticRegression(C=np.inf), X, X[:, 0] > 1, X[:, 0] > 1, "perfectly"),
        (LogisticRegression(C=np.inf), np.c_[X, y * (X[:, 0] > 2)], y, y, "perfectly"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(rows, labels).summary(rows, other)


def test_a_row_that_alone_decides_a_weight_has_no_robust_error():
    X, y, _ = data(100, 3, 2)
    X = np.c_[X, np.arange(100) == 7]
    with pytest.raises(ValueError, match="Row 7 alone"):
        LinearRegression().fit(X, y).summary(X, y, robust="HC3")


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_start_and_an_end_time_serve_as_well_as_their_difference(n_classes):
    X, y, _ = data(2000, 2, n_classes)
    times = 1.7e9 + 1e7 * X[:, :1] + np.c_[0 * y, X[:, 1] / 4]
    found, expected = (LogisticRegression(C=np.inf).fit(A, y).predict_proba(A) for A in (times, X))
    assert_allclose(found, expected, atol=1e-3)


def test_many_parameters_on_few_unscaled_rows():
    X, y, _ = data(900, 60, 9)
    X = X * np.geomspace(1, 100, 60)
    assert_optimal(LogisticRegression(tol=1e-7).fit(X, y), X, y, 1, 1e-2)


def test_labels_may_be_numpys_strings_of_any_length():
    model = LogisticRegression().fit(np.eye(2), np.array(["a", "bcd"], "T"))
    assert model.predict(np.eye(2)).tolist() == ["a", "bcd"]


def correlated(n_rows, width, n_classes):
    random, y = np.random.default_rng(0), np.arange(n_rows) % n_classes
    X = random.normal(size=(n_rows, 20)) / np.arange(1, 21) @ random.normal(size=(20, width))
    return X + 0.1 * random.normal(size=X.shape) + 0.01 * y[:, None], y


@pytest.mark.parametrize("flaw", ["none", "repeated rows", "a large column", "timestamps"])
@pytest.mark.parametrize(("n_classes", "fit_intercept"), [(2, True), (3, True), (3, False)])
def test_few_rows_of_correlated_features(flaw, n_classes, fit_intercept):
    (X, y), weights = correlated(90, 700, n_classes), np.arange(90) % 4
    X[:9] = X[10:19] if flaw == "repeated rows" else X[:9]
    shift = 1.7e9 * (flaw == "timestamps") * fit_intercept
    X[:, 0] *= 1e3 if flaw == "a large column" else 1
    model = LogisticRegression(fit_intercept=fit_intercept, tol=1e-7, warm_start=True)
    X = X + shift - shift
    model.fit(X + shift, y, weights).set_params(C=2).fit(X + shift, y, weights)
    model.intercept_ = model.intercept_ + shift * model.coef_.sum(axis=1)
    assert_optimal(model, X, y, weights, 1e-2)
    assert model.n_iter_[0] < 10


def test_a_column_that_swamps_the_products_of_rows_hides_no_others():
    X, y = correlated(90, 700, 2)
    large, larger = (X * np.r_[unit, np.ones(699)] for unit in (1e3, 1e12))
    found, wanted = (
        LogisticRegression(max_iter=999).fit(A, y).predict_proba(A) for A in (larger, large)
    )
    assert_allclose(found, wanted, atol=1e-3)


def test_paths_on_few_rows_are_those_of_single_fits():
    (X, y), fold = correlated(120, 700, 3), (np.arange(90), np.arange(90, 120))
    options = {"Cs": [0.1, 10], "cv": [fold], "tol": 1e-7, "use_legacy_attributes": False}
    paths = LogisticRegressionCV(**options).fit(X, y).coefs_paths_
    for C, found in zip([0.1, 10], paths[0, 0], strict=True):
        model = LogisticRegression(C=C, tol=1e-7).fit(X[:90], y[:90])
        assert_allclose(found, np.c_[model.coef_, model.intercept_], atol=1e-4)


@pytest.mark.parametrize("shape", [(800, 900), (1700, 1600)])
def test_many_correlated_features_take_few_rounds(shape):
    X, y = correlated(*shape, 2)
    assert_optimal(model := LogisticRegression(tol=1e-6).fit(X, y), X, y, 1, 1e-2)
    assert model.n_iter_[0] < 8


@pytest.mark.parametrize("store", [np.array, sp.csr_array])
def test_a_timestamp_among_many_columns_under_an_l1_penalty(store):
    X, y, _ = data(200, 900, 2)
    X[:, 0], shift = y + np.random.default_rng(1).normal(size=200), 1.7e9 * (np.arange(900) == 0)
    found, wanted = (
        LogisticRegression(l1_ratio=1).fit(store(A), y).predict_proba(A) for A in (X + shift, X)
    )
    assert_allclose(found, wanted, atol=2e-3)


@pytest.mark.parametrize(
    ("seed", "store"), [(0, np.array), (12, np.array), (13, np.array), (4, sp.csr_array)]
)
def test_an_l1_fit_goes_on_where_heavy_rows_have_lost_their_curvature(seed, store):
    random = np.random.default_rng(seed)
    X = np.hstack([np.eye(k)[(random.random(400) ** 2 * k).astype(int)] for k in (60, 40, 30)])
    y = np.digitize(X @ random.normal(size=130) + random.normal(size=400), [-1, 1])
    weights = 10 ** random.uniform(-5, 5, 400)
    assert_optimal(LogisticRegression(l1_ratio=1).fit(store(X), y, weights), X, y, weights, 0.3)


@pytest.mark.parametrize(
    ("shape", "store"), [((60, 200), np.array), ((500, 400), np.array), ((500, 400), sp.csr_array)]
)
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_the_gap_between_a_start_and_an_end_time_is_found(shape, store, l1_ratio):
    (X, _, _), (start, length, noise) = (
        data(*shape, 2),
        np.random.default_rng(1).normal(size=(3, shape[0])),
    )
    y, found = 3 * length + start + noise > 0, []
    # The penalty on what both times share is slight at either size.
    for spread, offset in ((1e3, 0), (1e6, 1.7e9)):
        rows = store(np.c_[X, offset + spread * start, offset + spread * start + length])
        found.append(LogisticRegression(l1_ratio=l1_ratio).fit(rows, y).predict_proba(rows))
    assert_allclose(*found, atol=0.01)


def test_many_large_columns_hide_nothing():
    random = np.random.default_rng(0)
    X, (length, noise) = random.normal(size=(900, 320)), random.normal(size=(2, 900))
    y, sizes = 3 * length + noise > 0, (1e3, 1e6)
    tables = [np.c_[size * X, size * X[:, 0] + length] for size in sizes]
    assert_allclose(
        *(LogisticRegression().fit(own, y).predict_proba(own) for own in tables), atol=0.01
    )


def test_the_rounding_of_a_float32_total_is_not_fitted():
    (X, y, _), parts = data(500, 400, 2), np.random.default_rng(1).uniform(0, 3e7, (500, 2))
    model = LogisticRegression().fit(sp.csr_array(np.c_[X, parts, parts.sum(1)].astype("f4")), y)
    assert np.abs(model.coef_[0, -3:]).max() < 1e-6
