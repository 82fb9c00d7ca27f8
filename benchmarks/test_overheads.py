"""What only fastml is measured for: use of threads, growth with size, and first calls."""

import functools
import os
import subprocess
import sys
import timeit

import pytest

from .datasets import load

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

FIRST_CALLS = """
import time
import numpy as np
from fastml.{family} import {name}
X = np.random.default_rng(0).normal(size=(5000, {width}))
start = time.perf_counter()
model = {name}().fit(X, X[:, 0] > 0)
(getattr(model, "predict", None) or model.kneighbors)(X)
print(time.perf_counter() - start)
"""


@pytest.fixture(autouse=True)
def only_fastml(library):
    if library != "fastml":
        pytest.skip("not a race")


def _work(task, X, n_jobs):
    from fastml.cluster import KMeans
    from fastml.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
    from fastml.linear_model import LinearRegression, LogisticRegression
    from fastml.neighbors import NearestNeighbors
    from fastml.tree import DecisionTreeClassifier

    learners = {
        "one tree": DecisionTreeClassifier(n_jobs=n_jobs),
        "forest of 8": RandomForestClassifier(8, n_jobs=n_jobs, random_state=0),
        "boosting": HistGradientBoostingClassifier(early_stopping=False, n_jobs=n_jobs),
    }
    if task in learners:
        # The last feature is kept back as noise.
        learners[task].fit(X[:, :-1], X[:, 0] * X[:, 1] + X[:, 2] > X[:, -1] / 2)
    elif task == "least squares":
        LinearRegression(n_jobs=n_jobs).fit(X, X[:, 0])
    elif task == "logistic":
        LogisticRegression(n_jobs=n_jobs).fit(X, X[:, 0] > X[:, 1] * X[:, 2])
    elif task == "k-means":
        KMeans(100, max_iter=30, random_state=0, n_jobs=n_jobs).fit(X)
    else:
        NearestNeighbors(n_jobs=n_jobs).fit(X).kneighbors(
            X[: 500_000 if task == "tree kNN" else 4000]
        )


@pytest.mark.parametrize("setting", ["1 thread", "2 threads", "a tenth of the rows"])
@pytest.mark.parametrize(
    ("task", "d"),
    [
        ("tree kNN", 3),
        ("brute kNN", 64),
        ("k-means", 3),
        ("k-means", 64),
        ("one tree", 16),
        ("forest of 8", 16),
        ("boosting", 16),
        ("least squares", 64),
        ("logistic", 64),
    ],
)
def test_scaling(race, setting, task, d):
    n = 1_000_000
    X = load("normal", n // 10 if "tenth" in setting else n, d, "float32")
    n_jobs = 1 if setting == "1 thread" else 2
    case = f"{task}, {n:,} x {d}, X is {n * d * 4 / 2**20:.0f} MiB"
    race("Scaling", case, lambda: _work(task, X, n_jobs), "", lambda _: 0, setting)


@pytest.mark.parametrize(
    ("module", "name", "width"),
    [
        ("cluster", "KMeans", 20),
        ("neighbors", "NearestNeighbors", 3),
        ("neighbors", "KNeighborsClassifier", 20),
        ("neighbors", "KNeighborsRegressor", 100),
        ("ensemble", "RandomForestClassifier", 20),
        ("svm", "SVC", 20),
        ("svm", "LinearSVC", 20),
        ("cluster", "MeanShift", 3),
        ("linear_model", "LinearRegression", 20),
        ("linear_model", "LogisticRegression", 20),
        ("naive_bayes", "GaussianNB", 20),
        ("mixture", "GaussianMixture", 20),
        ("ensemble", "HistGradientBoostingClassifier", 20),
    ],
)
def test_first_calls(benchmark, tmp_path, module, name, width):
    command = [sys.executable, "-c", FIRST_CALLS.format(family=module, name=name, width=width)]
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}

    def first_calls():
        return float(subprocess.check_output(command, env=environment))

    cold, warm = first_calls(), benchmark.pedantic(first_calls)
    case = f"{name}, 5,000 x {width}"
    benchmark.extra_info.update(table="First calls", case=case, cold=cold, warm=warm)


SCRIPT = """
import numpy as np
from {package}.{family} import {name}
X = np.random.default_rng(0).normal(size=({n_rows}, 20))
{name}().fit(X, X[:, 0] > X[:, 1] * X[:, 2]).predict(X)
"""


@pytest.mark.parametrize(
    "model",
    ["cluster.KMeans", "linear_model.LogisticRegression", "ensemble.RandomForestClassifier"],
)
def test_whole_scripts(benchmark, model):
    family, name = model.split(".")

    def seconds(package, n_rows):
        code = SCRIPT.format(package=package, family=family, name=name, n_rows=n_rows)
        run = functools.partial(subprocess.run, [sys.executable, "-c", code], check=True)
        return min(timeit.repeat(run, number=1, repeat=2))

    figures = {}
    for n_rows in (100, 10_000, 100_000, 1_000_000)[: 2 if "Forest" in name else 4]:
        times = [seconds(package, n_rows) for package in ("fastml", "sklearn")]
        figures[f"{n_rows:,} rows"] = "{:.2f} s / {:.2f} s".format(*times)
    benchmark.pedantic(list)
    title = "Whole scripts with a warm cache: fastml / scikit-learn"
    figures = {f"{10**power:,} rows": "" for power in (2, 4, 5, 6)} | figures
    benchmark.extra_info.update(table=title, case=name, figures=figures)
