import enum
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold, cross_val_score

from fastml.linear_model import LinearRegression, MixedLinearRegression
from fastml.linear_model._strata import stratify, whitened

FITTED = "coef_", "standard_errors_", "random_covariance_", "random_effects_", "log_likelihood_"


def grouped(n_rows=400, n_groups=25, deviations=(2, 1, 0.5), seed=0):
    """Return X, y and groups of uneven sizes, in which the first columns have random slopes."""
    random = np.random.default_rng(seed)
    X = np.round(1024 * random.normal(1, size=(n_rows, 4))) / 1024
    groups = (n_groups * random.random(n_rows) ** 2).astype(int)
    effects = random.normal(size=(n_groups, len(deviations))) * deviations
    Z = np.c_[np.ones(n_rows), X][:, : len(deviations)]
    y = 3 + X @ [1, -2, 0, 0.5] + (Z * effects[groups]).sum(axis=1) + random.normal(size=n_rows)
    return X, y, groups


X, Y, GROUPS = grouped()


def assert_same(found, expected, rtol=1e-7):
    for name in FITTED:
        assert_allclose(getattr(found, name), getattr(expected, name), rtol, rtol, err_msg=name)


@pytest.mark.kernel
@pytest.mark.parametrize(("q", "width"), [(1, 3), (2, 8), (3, 9), (9, 17)])
def test_the_strata_give_the_products_of_generalised_least_squares(q, width):
    random = np.random.default_rng(q)
    lines, codes = random.normal(size=(60, width)), random.integers(11, size=60)
    axes, sizes = np.linalg.qr(random.normal(size=(q, q)))[0], np.arange(q, 0, -1.0) // 2 * 3
    sizes[0] += 1
    strata = stratify(lambda part: lines[part].copy(), codes, (12, q, width))
    tables, log_det = whitened(strata.tables, axes, sizes)
    roots, rest = lines[:, :q] @ axes * sizes, tables[..., q:].reshape(-1, width - q)
    V = np.eye(60) + roots @ roots.T * (codes[:, None] == codes)
    expected = lines[:, q:].T @ np.linalg.solve(V, lines[:, q:])
    assert_allclose(strata.within + rest.T @ rest, expected, atol=1e-10)
    assert_allclose(log_det, np.linalg.slogdet(V)[1])


@pytest.mark.parametrize("slopes", [[], [0], [0, 1]])
@pytest.mark.parametrize("reml", [True, False])
def test_it_agrees_with_statsmodels(slopes, reml):
    peer = pytest.importorskip("statsmodels.regression.mixed_linear_model")
    model, design = MixedLinearRegression(slopes, reml=reml).fit(X, Y, GROUPS), np.c_[Y * 0 + 1, X]
    with warnings.catch_warnings(action="ignore"):
        theirs = peer.MixedLM(Y, design, GROUPS, design[:, : len(slopes) + 1]).fit(
            reml=reml, method="bfgs", gtol=1e-8
        )
    assert model.log_likelihood_ == pytest.approx(theirs.llf, abs=1e-6)
    assert_allclose(np.append(model.intercept_, model.coef_), theirs.fe_params, atol=1e-5)
    assert_allclose(model.random_covariance_, theirs.cov_re, atol=1e-3)
    assert_allclose(model.noise_variance_, theirs.scale, rtol=1e-5)
    assert_allclose(model.predict(X, GROUPS), theirs.fittedvalues, atol=1e-4)
    # Theirs come from the joint information of weights and variances, and ours from GLS.
    assert_allclose(model.standard_errors_, theirs.bse_fe, rtol=0.02)
    Z = design[:, : len(slopes) + 1]
    V = Z @ model.random_covariance_ @ Z.T * (GROUPS[:, None] == GROUPS)
    information = design.T @ np.linalg.solve(V + model.noise_variance_ * np.eye(len(V)), design)
    assert_allclose(model.fixed_covariance_, np.linalg.inv(information), atol=1e-12)


@pytest.mark.parametrize("deviation", [0, 1, 1e3, 1e7])
def test_a_balanced_design_gives_the_analysis_of_variance(deviation):
    random = np.random.default_rng(1)
    noise = random.normal(size=(12, 5))
    # With a deviation of 0, the groups' means differ less than chance would have them.
    y = noise - 0.5 * noise.mean(axis=1, keepdims=True) + deviation * random.normal(size=(12, 1))
    within, between = y.var(axis=1, ddof=1).mean(), y.mean(axis=1).var(ddof=1)
    model = MixedLinearRegression().fit(np.ones((60, 1)), y.ravel(), np.arange(12).repeat(5))
    expected = (between - within / 5, within) if deviation else (0, y.var(ddof=1))
    assert_allclose((model.random_covariance_[0, 0], model.noise_variance_), expected, rtol=1e-6)
    assert np.isnan(model.standard_errors_).tolist() == [False, True]


def naive_deviance(X, y, groups, Z, ratios):
    design = np.c_[np.ones(len(y)), X]
    V = np.eye(len(y)) + Z @ ratios @ Z.T * (groups[:, None] == groups)
    A = np.c_[design, y].T @ np.linalg.solve(V, np.c_[design, y])
    log_v, log_a, log_x = (np.linalg.slogdet(own)[1] for own in (V, A, A[:-1, :-1]))
    return log_v + log_x + (len(y) - design.shape[1]) * (log_a - log_x)


def test_variances_at_the_boundary_are_optimal():
    ranks = set()
    for seed in range(12):
        X, y, groups = grouped(60, 12, [(0, 0, 0), (1, 0, 0), (0, 1, 0)][seed % 3], seed)
        model, Z = MixedLinearRegression([0, 1]).fit(X, y, groups), np.c_[np.ones(60), X[:, :2]]
        ratios = model.random_covariance_ / model.noise_variance_
        values, vectors = np.linalg.eigh(ratios)
        root, best = vectors * np.sqrt(values.clip(0)), naive_deviance(X, y, groups, Z, ratios)
        ranks.add(np.count_nonzero(values > 1e-12))
        for near in root + 0.01 * np.random.default_rng(seed).normal(size=(30, 3, 3)):
            assert naive_deviance(X, y, groups, Z, near @ near.T) > best
    assert {1, 2} <= ranks


@pytest.mark.parametrize(("units", "origin"), [(1, 1.7e9), ([2.0**-30, 2.0**30, 1, 1], 0)])
def test_units_and_origin(units, origin):
    plain, moved = MixedLinearRegression([0, 1]).fit(X, Y, GROUPS), X * units + origin
    model = MixedLinearRegression([0, 1]).fit(moved, Y * 1e-9, GROUPS)
    assert_allclose(model.predict(moved, GROUPS) * 1e9, plain.predict(X, GROUPS), atol=1e-5)
    assert_allclose(model.standard_errors_[1:] * units * 1e9, plain.standard_errors_[1:], 1e-6)
    model.fit(X, Y + 1.7e9, GROUPS)
    assert_allclose(model.predict(X, GROUPS) - 1.7e9, plain.predict(X, GROUPS), atol=1e-5)


def test_weights_mean_repeats():
    counts = np.random.default_rng(0).integers(4, size=len(Y)) * (GROUPS != 3)
    spoiled = np.where(counts[:, None], X, 1e12)
    weighted = MixedLinearRegression([0]).fit(spoiled, Y, GROUPS, counts)
    repeats = (own.repeat(counts, axis=0) for own in (X, Y, GROUPS))
    assert_same(weighted, MixedLinearRegression([0]).fit(*repeats))
    assert 3 not in weighted.groups_


def test_threads_storage_and_a_repeated_column_change_nothing(monkeypatch):
    X, y, groups = grouped(60_000, 900)
    one, two = (MixedLinearRegression([0], n_jobs=n).fit(X, y, groups) for n in (1, 2))
    assert_same(two, one, rtol=0)
    expected, wider = one.predict(X, groups), np.c_[X, X[:, 3]]
    assert_allclose(two.fit(wider, y, groups).predict(wider, groups), expected, atol=1e-8)
    assert np.isnan(two.standard_errors_).tolist() == [False] * 4 + [True] * 2
    single = two.fit(X.astype("f4"), y, groups).predict(X.astype("f4"), groups)
    assert single.dtype == np.float32
    assert_allclose(single, expected, atol=1e-5)
    monkeypatch.setattr("fastml._core.storage._LARGEST_COPY", 0)
    table = pd.DataFrame(X, columns=list("abcd"))
    assert_same(named := MixedLinearRegression(["a"]).fit(table, y, groups), one)
    assert_allclose(named.predict(table, groups), expected, atol=1e-8)


_NAMES = [f"g{k}" for k in GROUPS]
_MEMBERS = list(enum.Enum("Site", sorted(set(_NAMES))))
LABELS = {
    "strings": np.array(_NAMES),
    "tuples": [divmod(int(k), 4) for k in GROUPS],
    "kinds": [str(k // 2) if k % 2 else int(k // 2) for k in GROUPS],
    "unordered": [_MEMBERS[k] for k in GROUPS],
    "dates": GROUPS.astype("M8[D]"),
    "pandas": pd.Series(_NAMES, dtype=pd.CategoricalDtype(["unused", *sorted(set(_NAMES))])),
    "polars": pl.Series(_NAMES),
    "arrow": pa.chunked_array([_NAMES]),
}


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
def test_any_labels(labels):
    model, plain = (MixedLinearRegression().fit(X, Y, own) for own in (labels, GROUPS))
    assert len(model.groups_) == 25
    assert_allclose(model.predict(X[:9], labels[:9]), plain.predict(X, GROUPS)[:9], atol=1e-9)


def test_unknown_and_absent_groups_get_the_populations_line():
    model = MixedLinearRegression([1]).fit(X, Y, GROUPS)
    assert_allclose(model.predict(X[:3], [99, None, np.nan]), model.predict(X[:3]))
    assert_allclose(model.predict(X), X @ model.coef_ + model.intercept_)
    assert model.score(X, Y, groups=GROUPS) > model.score(X, Y) + 0.2
    plain = LinearRegression().fit(X, Y)
    with pytest.raises(ValueError, match="needs groups"):
        model.fit(X, Y)
    model = MixedLinearRegression()
    assert_allclose(model.fit(X, Y).predict(X, GROUPS), plain.predict(X))
    assert_allclose(model.summary().to_frame().std_error, plain.summary(X, Y).to_frame().std_error)


def test_groups_are_routed_in_a_search():
    with sklearn.config_context(enable_metadata_routing=True):
        model = MixedLinearRegression([0]).set_fit_request(groups=True)
        scores = [
            cross_val_score(
                model.set_score_request(groups=own), X, Y, cv=KFold(3), params={"groups": GROUPS}
            ).mean()
            for own in (True, False)
        ]
    assert scores[0] > scores[1] + 0.2


def test_targets_without_noise():
    for y in (0 * Y + 7, X @ [1, 2, 3, 4]):
        model = MixedLinearRegression([0]).fit(X, y, GROUPS)
        assert_allclose(model.predict(X, GROUPS), y, atol=1e-12)
        assert_array_equal(model.random_covariance_, 0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(X, y + GROUPS, GROUPS)
    assert_allclose(model.predict(X, GROUPS), y + GROUPS, atol=1e-6)


def test_it_shows_progress_and_warns_if_cut_off(capsys):
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        MixedLinearRegression([0], max_iter=1, verbose=1).fit(X, Y, GROUPS)
    assert "MixedLinearRegression" in capsys.readouterr().err


def test_bad_input_is_named():
    for groups, message in [
        (GROUPS[1:], "groups has shape"),
        (np.c_[GROUPS, GROUPS], "groups has shape"),
        (np.where(GROUPS == 2, np.nan, GROUPS), "missing"),
        (0 * GROUPS, "at least 2"),
        (range(len(Y)), "more rows than groups"),
        ([[k] for k in GROUPS], "groups holds values"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            MixedLinearRegression().fit(X, Y, groups)
    for slopes in ([5], [-1], ["a"], 0, [4]):
        with pytest.raises(ValueError, match="random_slopes"):
            MixedLinearRegression(slopes).fit(np.c_[X, 0 * Y + 0.1], Y, GROUPS)
    with pytest.raises(ValueError, match="groups holds strings, but held numbers"):
        MixedLinearRegression().fit(X, Y, GROUPS).predict(X, _NAMES)
