"""Each kind of step by the property that defines it, and the other two mixtures."""

import numpy as np
import pandas as pd
import pytest
import sklearn.mixture
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from fastml.mixture import BayesianGaussianMixture, CategoricalMixture, GaussianMixture
from fastml.mixture._gaussians import Gaussians
from fastml.mixture._latent import Categories
from fastml.mixture._parameters import KINDS, fitted_parameters
from fastml.mixture._steps import STEPS

from ..helpers import blobs

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
X = blobs(400, 2)[0]
GAPPY = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
every_kind = pytest.mark.parametrize("kind", KINDS)


def begun(kind, rows=X):
    options = {"init_params": "random_from_data", "reg_covar": 1, "max_iter": 1, "random_state": 0}
    start = fitted_parameters(GaussianMixture(3, covariance_type=kind, **options).fit(rows))
    return Gaussians(rows, np.ones(len(rows)), rows is GAPPY, kind, 0.0, 1), start


def logs_of(parameters):
    kind, weights, means, covariances = parameters[:4]
    each = [covariances] * 3 if kind == "tied" else covariances
    return np.log(weights) + np.transpose(
        [multivariate_normal(*own).logpdf(X) for own in zip(means, each, strict=True)]
    )


def shares_of(parameters, power=1):
    return (odds := np.exp(power * logs_of(parameters))) / odds.sum(axis=1, keepdims=True)


def expected_log(new, old):
    return (shares_of(old) * logs_of(new)).sum()


@every_kind
def test_generalised_steps_gain_but_less_than_the_most(kind):
    model, start = begun(kind)
    partial, best = (STEPS[name](model)(start)[0] for name in ("generalised", "em"))
    assert expected_log(start, start) < expected_log(partial, start) < expected_log(best, start)


@every_kind
def test_ecm_has_the_best_covariances_for_the_old_means_and_ecme_the_likeliest_weights(kind):
    model, start = begun(kind)
    found, either, best = (STEPS[name](model)(start)[0] for name in ("ecm", "ecme", "em"))
    assert_allclose(found.means, best.means)
    values = [
        expected_log(found._replace(means=start.means, covariances=found.covariances * own), start)
        for own in (0.999, 1, 1.001)
    ]
    assert values[0] < values[1] > values[2]
    assert_allclose(shares_of(either).mean(axis=0), either.weights, atol=2e-3)
    assert model.expect(either)[1] > model.expect(found)[1]


@every_kind
def test_annealing_starts_from_tempered_shares(kind):
    model, start = begun(kind)
    step = STEPS["annealed"](model, np.random.RandomState(0))
    expected = shares_of(start, step.power).mean(axis=0)
    assert_allclose(step(start)[0].weights, expected)
    assert not step.is_ready


@pytest.mark.kernel
@pytest.mark.parametrize("rows", [X, GAPPY], ids=["whole", "gappy"])
def test_monte_carlo_counts_whole_draws_whose_mean_is_the_exact_step(rows):
    model, start = begun("full", rows)
    exact = model.expect(start)[0].moments[:, -1, -1]
    for n_draws in (1, 7):
        totals = np.array(
            [model.expect(start, (n_draws, seed))[0].moments[:, -1, -1] for seed in range(100)]
        )
        assert_allclose(totals * n_draws, (totals * n_draws).round(), atol=1e-8)
        assert_allclose(totals.sum(axis=1), len(rows))
        assert (np.abs(totals.mean(axis=0) - exact) < 0.4 * totals.std(axis=0)).all()


@every_kind
@pytest.mark.parametrize("name", STEPS)
@pytest.mark.parametrize("rows", [X, GAPPY], ids=["whole", "gappy"])
def test_every_step_ends_at_a_fixed_point_of_em(kind, name, rows):
    model = GaussianMixture(2, covariance_type=kind, algorithm=name, tol=1e-6, random_state=0).fit(
        rows
    )
    assert name in ("annealed", "monte_carlo") or np.diff(model.lower_bounds_).min() > -1e-9
    before = model.score(rows)
    assert (
        model.set_params(algorithm="em", warm_start=True, max_iter=1).fit(rows).score(rows)
        < before + 1e-4
    )


def test_annealing_finds_bars_that_k_means_cuts_across():
    rows = np.random.default_rng(0).normal([[0, -2], [0, 0], [0, 2]] * 200, [1.5, 0.45])
    plain, annealed = (
        np.mean(
            [
                GaussianMixture(3, algorithm=name, random_state=seed).fit(rows).score(rows)
                for seed in range(8)
            ]
        )
        for name in ("em", "annealed")
    )
    assert annealed > plain + 0.05


def test_overrelaxation_needs_fewer_passes_where_components_overlap(monkeypatch):
    rows = np.random.default_rng(0).normal([[0, 0], [1.5, 0], [0, 2]] * 500)
    calls, expect, found = [], Gaussians.expect, {}
    monkeypatch.setattr(Gaussians, "expect", lambda *own: calls.append(1) or expect(*own))
    for name in ("em", "overrelaxed"):
        calls.clear()
        model = GaussianMixture(3, algorithm=name, tol=1e-9, max_iter=9999, random_state=0).fit(
            rows
        )
        found[name] = len(calls), model.score(rows)
    assert found["overrelaxed"][0] < 0.7 * found["em"][0]
    assert found["overrelaxed"][1] > found["em"][1] - 1e-6


@every_kind
@pytest.mark.parametrize("prior", ["dirichlet_process", "dirichlet_distribution"])
@pytest.mark.parametrize(
    "options",
    [{}, {"mean_prior": [1, 2], "mean_precision_prior": 0.1, "degrees_of_freedom_prior": 5}],
)
def test_the_bayesian_mixture_is_scikit_learns(kind, prior, options):
    options = options | {"covariance_type": kind, "weight_concentration_prior_type": prior}
    ours, theirs = (
        own(n_components=7, reg_covar=1e-6, random_state=0, max_iter=40, warm_start=True, **options)
        .fit(X)
        .fit(X)
        for own in (BayesianGaussianMixture, sklearn.mixture.BayesianGaussianMixture)
    )
    for name in (own for own in vars(theirs) if own.endswith("_") and own != "lower_bounds_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-7, 1e-9, err_msg=name)
    assert_allclose(ours.score_samples(X), theirs.score_samples(X), 1e-7)


@pytest.mark.kernel
@pytest.mark.parametrize("n_rows", [1, 31, 33, 257])
@pytest.mark.parametrize("k", [1, 8, 9])
def test_the_categorical_step_against_a_naive_twin(n_rows, k):
    random, sizes = np.random.RandomState(0), [2, 5, 1]
    codes, weights = 1.0 * random.randint(sizes, size=(n_rows, 3)), 1.0 + np.arange(n_rows) % 3
    codes[1::4, 1] = np.nan
    model = Categories(codes, weights, list(map(np.arange, sizes)), 0.5, 1)
    start = model.start(k, random)
    hot = np.hstack([codes[:, [j]] == np.arange(size) for j, size in enumerate(sizes)])
    odds = start.weights * np.exp(hot @ np.log(start.table).T)
    shares = odds / odds.sum(axis=1, keepdims=True) * weights[:, None]
    counts, bound = model.expect(start)
    assert bound * weights.sum() == pytest.approx(
        weights @ np.log(odds.sum(axis=1)) + np.log(start.table).sum() / 2
    )
    found, expected = model.maximise(counts), np.split(shares.T @ hot + 0.5, [2, 7], axis=1)
    assert_allclose(found.weights, shares.sum(axis=0) / weights.sum())
    assert_allclose(
        found.table, np.hstack([own / own.sum(axis=1, keepdims=True) for own in expected])
    )


def test_latent_classes_are_found_again_and_counted_by_bic():
    truth = CategoricalMixture(3, random_state=0).fit(np.tile(np.array([*"abc"])[:, None], 6))
    truth.weights_[:] = 0.2, 0.3, 0.5
    for own in truth.probabilities_:
        own[:] = 0.7 * own + 0.1
    table = pd.DataFrame(truth.sample(4000)[0]).add_prefix("q").assign(blank=None)
    table.iloc[::7, 2] = None
    models = [CategoricalMixture(k, n_init=3, random_state=0).fit(table) for k in range(1, 6)]
    assert np.argmin([own.bic(table) for own in models]) == 2
    assert_allclose(np.sort(models[2].weights_), truth.weights_, atol=0.02)
    assert np.diff(models[2].lower_bounds_).min() > 0
    assert_allclose(
        models[0].probabilities_[2][0], table["q2"].value_counts(True).sort_index(), 1e-4
    )
    assert_allclose(models[2].predict_proba(table[:1].map(lambda _: "new"))[0], models[2].weights_)


def test_both_zeros_are_one_category():
    model = CategoricalMixture().fit(np.array([[0.0], [-0.0], [1.0]]))
    assert model.categories_[0].tolist() == [0, 1]
