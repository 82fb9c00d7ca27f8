import numpy as np
import pytest
from scipy import sparse, special

from .datasets import correlated, labelled, nist, standardised

TALL = [
    (1_000_000, 10, "float64"),
    (1_000_000, 10, "float32"),
    (500_000, 50, "float64"),
    (500_000, 50, "float32"),
    (100_000, 200, "float64"),
    (100_000, 200, "float32"),
    (2000, 20, "float64"),
]
WIDE = [(300, 20_000, "float64"), (1000, 5000, "float32")]
TEXTS = [("sms", None, "float64"), ("sms pairs", None, "float64")]


def _name(X, data="correlated"):
    return f"{data} {X.shape[0]:,} x {X.shape[1]:,}, {X.dtype}"


def _regression(case):
    if isinstance(case[0], int):
        X, y = correlated(*case)
        return X, y, _name(X)
    task = labelled(*case)
    return task.X, task.y.astype(float), task.name


def _squares(model, X, y):
    return np.mean((y - X @ np.float64(np.ravel(model.coef_)) - model.intercept_) ** 2)


@pytest.mark.parametrize("case", [*TALL, ("diamonds", None, "float64"), *WIDE, *TEXTS], ids=str)
@pytest.mark.parametrize("name", ["LinearRegression", "Ridge"])
def test_least_squares(race, only, family, name, case):
    # intelex forms the products of all features, which on wide data takes it many minutes.
    only("scikit-learn", *["intelex"] * (case not in WIDE + TEXTS))
    (X, y, title), model = _regression(case), getattr(family("linear_model"), name)()

    def objective(model):
        penalty = getattr(model, "alpha", 0) * np.sum(np.float64(model.coef_) ** 2) / len(y)
        # A perfect fit leaves only rounding.
        return round((_squares(model, X, y) + penalty) / y.var(), 9)

    race(name, title, lambda: model.fit(X, y), "objective", objective)


@pytest.mark.parametrize(
    "case", [*TALL, *WIDE, ("fashion", 25_000, "float32"), ("sms", None, "float64")], ids=str
)
def test_pca(race, only, family, case):
    only("scikit-learn", *["intelex"] * (case not in WIDE))
    (X, _, title), model = _regression(case), family("decomposition").PCA(5, random_state=0)
    total = (
        np.sum(X.multiply(X).mean(0) - np.square(X.mean(0)))
        if sparse.issparse(X)
        else X.var(0, float).sum()
    )

    def unexplained(model):
        return 1 - (X @ np.float64(model.components_.T)).var(axis=0).sum() / total

    race("PCA: 5 components", title, lambda: model.fit(X), "objective", unexplained)


LASSO = [
    ((500, 20_000, "float64"), 0.1),
    ((500, 20_000, "float64"), 0.01),
    ((2000, 5000, "float32"), 0.03),
    ((200_000, 100, "float64"), 0.001),
    (("sms", None, "float64"), 0.01),
    (("sms pairs", None, "float64"), 0.03),
]


@pytest.mark.parametrize(("case", "share"), LASSO, ids=str)
@pytest.mark.parametrize("precompute", [False, True])
def test_lasso(race, only, library, family, case, share, precompute):
    only("scikit-learn", "skglm")
    X, y, title = _regression(case)
    if precompute and (library != "scikit-learn" or X.shape[0] < X.shape[1]):
        pytest.skip("one setting is enough")
    alpha = float(share * np.abs(X.T @ (y - y.mean())).max() / len(y))
    if library == "skglm":
        import skglm

        # Its tolerance has units, and the default is too rough for words.
        model = skglm.Lasso(alpha, tol=min(1e-4, alpha / 100))
    else:
        model = family("linear_model").Lasso(alpha, precompute=precompute, max_iter=10_000)

    def objective(model):
        return _squares(model, X, y) / 2 + alpha * np.abs(model.coef_).sum()

    race(
        "Lasso",
        f"{title}, {share} of the largest alpha",
        lambda: model.fit(X, y),
        "objective",
        objective,
        str(precompute),
    )


LOGISTIC = [
    (1_000_000, 10, "float64"),
    (500_000, 50, "float32"),
    (100_000, 200, "float64"),
    (2000, 20, "float64"),
    (300, 20_000, "float64"),
    (5000, 2048, "float32"),
    ("adult", None, "float64"),
    ("adult unscaled", None, "float64"),
    ("spambase", None, "float64"),
    ("letter", None, "float32"),
    ("covertype", None, "float64"),
    ("shirts", 70_000, "float32"),
    ("sms", None, "float64"),
    ("topics", 20_000, "float64"),
]


@pytest.mark.parametrize("case", LOGISTIC, ids=str)
@pytest.mark.parametrize("solver", ["lbfgs", "newton-cholesky", "newton-cg"])
def test_logistic(race, only, library, family, case, solver):
    only("scikit-learn", "intelex", "glum")
    if isinstance(case[0], int):
        X, y, title = _regression(case)
        y = (y > 0).astype(int)
    else:
        task = (labelled if " " in case[0] else standardised)(case[0].split()[0], *case[1:])
        X, y, title = task.X, task.y, task.name + ", unscaled" * (" " in case[0])
    is_wide = X.shape[1] > 1000
    if solver != "lbfgs" and (library != "scikit-learn" or (is_wide and "chol" in solver)):
        pytest.skip("not its solver")
    if library == "glum":
        import glum

        if is_wide or y.max() > 1:
            pytest.skip("it fits two classes, on few features")
        model = glum.GeneralizedLinearRegressor(family="binomial", alpha=1 / len(y), l1_ratio=0)
    else:
        model = family("linear_model").LogisticRegression(solver=solver, max_iter=1000)

    def objective(model):
        scores = X @ np.float64(np.atleast_2d(model.coef_)).T + model.intercept_
        logs = special.log_softmax(scores if y.max() > 1 else np.c_[0 * scores, scores], axis=1)
        return np.sum(np.float64(model.coef_) ** 2) / 2 - logs[np.arange(len(y)), y].sum()

    race("LogisticRegression", title, lambda: model.fit(X, y), "objective", objective, solver)


NIST = ["Norris", "NoInt1", "NoInt2", "Filip", "Longley", "Wampler1", "Wampler2", "Wampler4"]


@pytest.mark.parametrize("name", NIST)
def test_certified_digits(benchmark, only, name):
    only()
    import sklearn.linear_model

    import fastml.linear_model

    X, y, certified = nist(name)

    def digits(module):
        model = module.LinearRegression(fit_intercept="NoInt" not in name).fit(X, y)
        found = np.append(model.intercept_, model.coef_)[-len(certified) :]
        return min(-np.log10(np.abs(found / certified - 1).max() + 1e-15), 15)

    ours = benchmark.pedantic(digits, (fastml.linear_model,))
    figures = {
        "fastml": f"{ours:.1f}",
        "scikit-learn": f"{max(digits(sklearn.linear_model), 0):.1f}",
    }
    table = "LinearRegression: right digits in the worst of NIST's certified coefficients"
    benchmark.extra_info.update(table=table, case=name, figures=figures)
    assert ours >= 7
