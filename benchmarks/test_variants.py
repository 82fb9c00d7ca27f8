"""Generalised, ordinal and kernel regression, more mixtures, fuzzy c-means and correlations."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy import stats
from sklearn.metrics import mean_tweedie_deviance

from .datasets import TABLES, real_file


def normal(n_rows, width, dtype="f8"):
    random = np.random.default_rng(0)
    X = (random.normal(size=(n_rows, width)) + random.normal(size=(n_rows, 1)) / 2).astype(dtype)
    return random, X, X @ random.normal(size=width) / width**0.5


def clumps(n_rows, width, k):
    random = np.random.default_rng(0)
    return 2 * random.normal(size=(k, width))[random.integers(k, size=n_rows)] + random.normal(
        size=(n_rows, width)
    )


@pytest.mark.parametrize(
    ("power", "n_rows", "width"),
    [
        (1, 2_000, 10),
        (1, 1_000_000, 20),
        (2, 200_000, 100),
        (1.5, 500_000, 30),
        (1, 200_000, "2,000 sparse"),
    ],
)
@pytest.mark.parametrize("solver", ["lbfgs", "newton-cholesky"])
def test_generalised(race, only, library, solver, power, n_rows, width):
    only("scikit-learn", "glum", *["statsmodels"] * (n_rows < 10**4))
    if solver != "lbfgs" and library != "scikit-learn":
        pytest.skip("it has one solver")
    random, X, scores = normal(n_rows, 1 if (is_sparse := isinstance(width, str)) else width)
    if is_sparse:
        X = sp.random_array((n_rows, 2000), density=0.005, format="csr", rng=0)
        scores = X @ random.normal(size=2000) / 2
    means, alpha = np.exp(scores / 2), 1e-4
    y = random.gamma(2, means / 2) if power == 2 else 1.0 * random.poisson(means)
    y = random.gamma(y) if power == 1.5 else y

    def objective(found):
        coef, intercept = found
        return (
            mean_tweedie_deviance(y, np.exp(X @ coef + intercept), power=power) / 2
            + alpha / 2 * coef @ coef
        )

    def fitted(model):
        model.fit(X, y)
        return model.coef_, model.intercept_

    case = f"power {power}: {n_rows:,} x {width}"
    if library == "statsmodels":
        import statsmodels.api as sm

        def call():
            found = sm.GLM(y, sm.add_constant(X), sm.families.Poisson()).fit().params
            return found[1:], found[0]

        return race("Generalised linear models", case, call, "objective", objective)
    if library == "glum":
        import glum

        model = glum.GeneralizedLinearRegressor(
            family=glum.TweedieDistribution(power), link="log", alpha=alpha
        )
        X = sp.csc_matrix(X) if is_sparse else X
    else:
        module = __import__(
            f"{'fastml' if library == 'fastml' else 'sklearn'}.linear_model"
        ).linear_model
        name = {1: "Poisson", 2: "Gamma"}.get(power, "Tweedie") + "Regressor"
        options = {"alpha": alpha, "solver": solver} | ({"power": power} if power == 1.5 else {})
        model = getattr(module, name)(**options)
    race("Generalised linear models", case, lambda: fitted(model), "objective", objective)


@pytest.mark.parametrize(("n_rows", "width", "k"), [(1_000, 5, 4), (30_000, 10, 7)])
def test_ordinal(race, only, library, n_rows, width, k):
    only("statsmodels")
    random, X, scores = normal(n_rows, width)
    y = np.digitize(scores + random.logistic(size=n_rows), np.linspace(-2, 2, k - 1))

    def call():
        if library == "fastml":
            from fastml.linear_model import OrdinalLogisticRegression

            return OrdinalLogisticRegression(C=np.inf).fit(X, y).predict_proba
        from statsmodels.miscmodels.ordinal_model import OrderedModel

        return (
            OrderedModel(y, X, distr="logit")
            .fit(method="lbfgs", disp=False, skip_hessian=True)
            .predict
        )

    race(
        "Ordinal regression",
        f"{n_rows:,} x {width}, {k} classes",
        call,
        "objective",
        lambda found: -np.log(found(X)[np.arange(n_rows), y]).mean(),
    )


@pytest.mark.parametrize(
    ("kernel", "n_rows", "width", "alpha"),
    [
        ("rbf", 500, 8, 1),
        ("rbf", 3_000, 20, 0.01),
        ("rbf", 10_000, 10, 0.1),
        ("rbf", 4_000, 500, 1),
        ("poly", 5_000, 30, 1),
        ("linear", 5_000, 30, 1),
    ],
)
def test_kernel_ridge(race, only, family, kernel, n_rows, width, alpha):
    only("scikit-learn")
    _, X, scores = normal(n_rows + 1000, width)
    model, y = family("kernel_ridge").KernelRidge(alpha, kernel=kernel), np.sin(scores)
    race(
        "Kernel ridge: fit, and predict 1,000 rows",
        f"{kernel}, alpha {alpha}: {n_rows:,} x {width}",
        lambda: model.fit(X[:n_rows], y[:n_rows]).predict(X[n_rows:]),
        "held-out error",
        lambda found: np.mean((found - y[n_rows:]) ** 2) / y.var(),
    )


@pytest.mark.parametrize(
    ("n_rows", "width", "kind"), [(1_000, 4, "full"), (50_000, 12, "full"), (50_000, 40, "diag")]
)
def test_bayesian_mixture(race, only, family, n_rows, width, kind):
    only("scikit-learn")
    X, options = clumps(n_rows, width, 6), {"max_iter": 20, "tol": 0, "random_state": 0}
    model = family("mixture").BayesianGaussianMixture(
        n_components=10, covariance_type=kind, **options
    )
    race(
        "Bayesian mixture: 10 components, 20 steps",
        f"{n_rows:,} x {width}, {kind}",
        lambda: model.fit(X),
        "objective",
        lambda found: -found.score(X),
    )


@pytest.mark.parametrize("k", [2, 10])
def test_categorical_mixture(race, only, library, k):
    only("stepmix")
    table = (
        pd.read_csv(real_file(f"{TABLES['mushroom']}.csv.gz")).drop(columns="target").fillna("?")
    )
    X = np.column_stack([pd.factorize(table[name])[0] for name in table])
    if library == "fastml":
        from fastml.mixture import CategoricalMixture

        model = CategoricalMixture(k, max_iter=30, tol=0, n_init=5, random_state=0)
    else:
        from stepmix import StepMix

        options = {"max_iter": 30, "abs_tol": 0, "n_init": 5, "progress_bar": 0, "random_state": 0}
        model = StepMix(k, measurement="categorical", **options)
    race(
        "Categorical mixture: 5 starts of 30 steps",
        f"mushroom, {k} components",
        lambda: model.fit(X),
        "objective",
        lambda found: -found.score(X),
    )


@pytest.mark.parametrize(
    ("n_rows", "width", "k", "m"), [(1_000, 2, 3, 2), (100_000, 8, 10, 2), (20_000, 60, 20, 1.3)]
)
def test_fuzzy(race, only, library, n_rows, width, k, m):
    only("scikit-fuzzy")
    from scipy.spatial.distance import cdist

    X = clumps(n_rows, width, k)
    first = cdist(X[:k] + 0.1, X) ** (-2 / (m - 1))

    def call():
        if library == "fastml":
            from fastml.cluster import FuzzyCMeans

            return (
                FuzzyCMeans(k, fuzziness=m, init=X[:k] + 0.1, max_iter=20, tol=0)
                .fit(X)
                .cluster_centers_
            )
        from skfuzzy import cmeans

        return cmeans(X.T, k, m, 0, 21, init=first / first.sum(axis=0))[0]

    race(
        "Fuzzy c-means: 20 steps",
        f"{n_rows:,} x {width}, {k} clusters, m = {m}",
        call,
        "objective",
        lambda found: np.mean((cdist(found, X) ** (-2 / (m - 1))).sum(axis=0) ** (1 - m)),
    )


@pytest.mark.parametrize("method", ["pearson", "spearman"])
@pytest.mark.parametrize(("n_rows", "width"), [(500_000, 30), (20_000, 400)])
def test_correlation(race, only, library, method, n_rows, width):
    only("scipy")
    X = normal(n_rows, width)[1]

    def call():
        if library == "fastml":
            from fastml.decomposition import CorrelationFilter

            return CorrelationFilter(method=method).fit(X).correlation_
        return np.corrcoef(X if method == "pearson" else stats.rankdata(X, axis=0), rowvar=False)

    race(
        "Correlation filter, against NumPy's and SciPy's matrix alone",
        f"{method}: {n_rows:,} x {width}",
        call,
        "objective",
        np.mean,
    )
