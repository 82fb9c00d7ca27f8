import contextlib
import inspect
import os
import subprocess
import sys
import textwrap
from unittest import mock

import numpy as np

import fastml
from fastml._core.estimator import Estimator

SMALL = {"random_state": 0, "n_estimators": 7}


def public_objects(package=fastml):
    members = [getattr(package, name) for name in package.__all__]
    return [own for m in members for own in (public_objects(m) if inspect.ismodule(m) else [m])]


def make(kind, **parameters):
    """Return a seeded estimator. Ensembles are small, and have members if they need them."""
    accepted = inspect.signature(kind).parameters
    defaults = {name: value for name, value in SMALL.items() if name in accepted}
    if "activation" in accepted:
        defaults |= {"hidden_layer_sizes": 9, "learning_rate_init": 0.02, "batch_size": 1000}
        defaults |= {"tol": 0.02, "n_iter_no_change": 20}
    elif "eta0" in accepted:
        defaults |= {"max_iter": 20, "tol": None}
    elif "early_stopping" in accepted:
        defaults["max_iter"] = 20
    if "covariance_type" in accepted:
        defaults["n_components"] = 2
    if "mean_prior" in accepted:
        defaults["tol"] = 1
    if "alpha" in accepted and "n_components" in accepted:
        defaults |= {"n_components": 2, "tol": 1e-3}
    if "fuzziness" in accepted:
        defaults |= {"n_clusters": 5, "tol": 1e-4}
    if accepted.keys() >= {"alpha", "solver", "warm_start", "fit_intercept"}:
        defaults["tol"] = 1e-9
    if "selection" in accepted:
        defaults |= {"alpha": 0.01} if "alpha" in accepted else {"alphas": 3, "eps": 0.1}
    if "Cs" in accepted:
        defaults |= {"Cs": [0.01, 1], "cv": 2, "tol": 1e-9}
    if "C" in accepted or "selection" in accepted:
        defaults["tol"] = 1e-9
    if "estimators" in accepted:
        role = "Classifier" if hasattr(kind, "predict_proba") else "Regressor"
        tree = getattr(fastml.tree, f"DecisionTree{role}")
        defaults["estimators"] = [("deep", tree(max_depth=5)), ("shallow", tree(max_depth=2))]
    return kind(**defaults | parameters)


def run_python(code, cwd=None, **environment):
    """Run `code` in a new interpreter, and return what it printed."""
    result = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        env={**os.environ, **environment},
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def blobs(n_rows, n_features, dtype=np.float64, seed=0):
    random = np.random.default_rng(seed)
    centres = 3 * random.normal(size=(5, n_features))
    labels = random.integers(5, size=n_rows)
    return (centres[labels] + random.normal(size=(n_rows, n_features))).astype(dtype), labels


def awkward_rows(kind, n_rows, n_features, seed):
    """Return data of a kind that strains error bounds."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_features))
    if kind == "grid":
        return random.integers(-2, 3, X.shape) * 0.1
    if kind == "outliers":
        X[random.integers(n_rows, size=3)] *= 1e12
    elif kind == "heavy tails":
        X = X**7
    elif kind == "timestamps":
        X += 1.7e9
    elif kind == "tiny":
        X *= 1e-9
    elif kind == "uneven columns":
        X[:, 0] = 1e9 * random.integers(2, size=n_rows)
    elif kind == "tight clusters":
        X = 1e-5 * X + X[random.integers(4, size=n_rows)]
    elif kind == "mostly one row":
        X[random.random(n_rows) < 0.9] = 1.0
    return X


AWKWARD_KINDS = [
    "grid",
    "outliers",
    "heavy tails",
    "timestamps",
    "tiny",
    "uneven columns",
    "tight clusters",
    "mostly one row",
]


@contextlib.contextmanager
def general_route():
    """Let no call take a shortcut."""
    with mock.patch.object(Estimator, "_routes", property(lambda _: None)):
        yield
