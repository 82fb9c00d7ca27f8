import numpy as np
import pytest
from scipy import special, stats

from .datasets import labelled, load

BAYES = [
    ("GaussianNB", "classes", 500_000, "float64"),
    ("GaussianNB", "letter", None, "float32"),
    ("GaussianNB", "fashion", 25_000, "float32"),
    ("CategoricalNB", "classes", 500_000, "int64"),
    ("CategoricalNB", "letter", None, "int64"),
    ("CategoricalNB", "mushroom", None, "int64"),
    ("MultinomialNB", "sms", None, "float64"),
    ("MultinomialNB", "topics", 100_000, "float64"),
    ("BernoulliNB", "sms", None, "float64"),
    ("BernoulliNB", "topics", 100_000, "float64"),
]
MIXTURES = [
    ("blobs", 100_000, 2, 10),
    ("blobs", 100_000, 10, 10),
    ("blobs", 30_000, 50, 8),
    ("normal", 10_000, 150, 4),
    ("letter", 20_000, 16, 26),
    ("normal", 1000, 4, 3),
]
_ITERATIONS = 10


@pytest.mark.parametrize("case", BAYES, ids=str)
def test_naive_bayes(race, only, family, case):
    only("scikit-learn")
    task = labelled(*case[1:])
    if case[0] == "CategoricalNB":
        task = task._replace(X=abs(task.X), X_held=np.minimum(abs(task.X_held), abs(task.X).max(0)))
    model = getattr(family("naive_bayes"), case[0])()
    race(
        "Naive Bayes: fit and predict",
        f"{case[0]}, {task.name}",
        lambda: model.fit(task.X, task.y).predict(task.X_held),
        "held-out error",
        task.error,
    )


@pytest.mark.parametrize(("data", "n", "d", "k"), MIXTURES)
def test_mixture(race, only, library, family, data, n, d, k):
    only("scikit-learn", "intelex")
    X = load(data, n, d, "float64")
    weights, means, covariance = np.full(k, 1 / k), X[:k].copy(), np.cov(X.T)

    def fit():
        if library == "intelex":
            import daal4py

            if data == "letter":
                pytest.skip("em_gmm raises an error on it")
            method = daal4py.em_gmm(k, maxIterations=_ITERATIONS, accuracyThreshold=0.0)
            found = method.compute(X, weights[None], means, [covariance.copy() for _ in means])
            return found.weights[0], found.means, found.covariances
        start = {"weights_init": weights, "means_init": means, "init_params": "random_from_data"}
        start["precisions_init"] = np.tile(np.linalg.inv(covariance), (k, 1, 1))
        model = family("mixture").GaussianMixture(k, tol=0, max_iter=_ITERATIONS, **start).fit(X)
        return model.weights_, model.means_, model.covariances_

    def loss(found):
        laws = map(stats.multivariate_normal, found[1], found[2], [True] * k)
        return -special.logsumexp([law.logpdf(X) for law in laws], 0, found[0][:, None]).mean()

    title = f"GaussianMixture: {_ITERATIONS} iterations with full covariances, from a given start"
    race(title, f"{data} {n:,} x {d}, k={k}", fit, "objective", loss)
