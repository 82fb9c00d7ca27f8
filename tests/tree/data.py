import numpy as np
import pandas as pd

from fastml.tree import DecisionTreeClassifier, DecisionTreeRegressor

CRITERIA = ["gini", "entropy", "squared_error", "absolute_error", "poisson"]


def tree_of(criterion, **parameters):
    kind = DecisionTreeClassifier if criterion in CRITERIA[:2] else DecisionTreeRegressor
    return kind(criterion=criterion, **parameters)


def problem(criterion, n_rows, seed=0, n_classes=3, n_outputs=1, gaps=False, n_levels=6):
    """Return columns that are continuous, coarse, mostly zero and nominal, and their targets."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 4))
    X[:, 1] = np.round(3 * X[:, 1])
    X[:, 2] *= random.random(n_rows) < 0.3
    X[:, 3] = random.integers(n_levels, size=n_rows)
    signal = np.sin(3 * X[:, :3]).sum(axis=1) + X[:, 3] % 2
    y = signal[:, None] + random.normal(size=(n_rows, n_outputs))
    if criterion in CRITERIA[:2]:
        y = np.floor(y) % n_classes
    elif criterion == "poisson":
        y = random.poisson(np.exp(y / 2)) + (np.arange(n_rows) == 0)[:, None]
    if gaps:
        X[random.random(X.shape) < 0.15] = np.nan
    return X, y[:, 0] if n_outputs == 1 else y


def census(n_rows, seed=0):
    """Return a table like those that users have: numbers, strings and gaps; and labels."""
    random = np.random.default_rng(seed)
    job, age = random.integers(12, size=n_rows), random.integers(18, 80, n_rows)
    is_rich = (job % 3 == 0) * 2 + age / 20 + random.logistic(size=n_rows) / 2 > 3.5
    jobs = np.array([None, *(f"job {k}" for k in range(1, 12))])[job]
    hours = np.where(random.random(n_rows) < 0.1, np.nan, random.normal(40, 9, n_rows))
    table = pd.DataFrame({"age": age, "job": jobs, "hours": hours})
    return table, np.where(is_rich, "rich", "poor")
