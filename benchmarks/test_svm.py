from itertools import combinations

import numpy as np
import pytest
from scipy import sparse

from .datasets import standardised

# Data, rows with those held out (None is all), dtype, C.
KERNEL_CASES = [
    ("classes", 2500, "float64", 1),
    ("magic", None, "float64", 1),
    ("magic", None, "float32", 10),
    ("letter", None, "float32", 10),
    ("satimage", None, "float64", 1),
    ("adult", None, "float32", 1),
    ("classes", 125_000, "float32", 1),
    ("fashion", 12_500, "float32", 10),
    ("fashion", 50_000, "float32", 10),
    ("shirts", 70_000, "float32", 10),
    ("shirts", 25_000, "float64", 1),
    ("sms", None, "float64", 1),
    ("friedman", 2500, "float32", 1),
    ("california", None, "float64", 1),
    ("friedman", 125_000, "float32", 1),
]
# Data, rows, dtype, loss.
LINEAR_CASES = [
    ("classes", 2500, "float64", "squared_hinge"),
    ("classes", 500_000, "float32", "squared_hinge"),
    ("classes", 50_000, "float64", "hinge"),
    ("magic", None, "float64", "squared_hinge"),
    ("spambase", None, "float64", "squared_hinge"),
    ("letter", None, "float32", "squared_hinge"),
    ("covertype", None, "float64", "squared_hinge"),
    ("shirts", 70_000, "float32", "squared_hinge"),
    ("shirts", 3000, "float64", "squared_hinge"),
    ("sms", None, "float64", "squared_hinge"),
    ("sms", None, "float64", "hinge"),
    ("sms pairs", None, "float64", "squared_hinge"),
    ("topics", 50_000, "float64", "squared_hinge"),
    ("california", None, "float64", "epsilon_insensitive"),
]
# scikit-learn would take minutes on more values than this, or more rows.
_LIBSVM_VALUES, _LIBSVM_ROWS = 10_000_000, 20_000


# Models that the race of fits leaves for the race of predictions.
_fitted = {}


def _machine(only, family, case):
    task = standardised(*case[:3])
    is_small = len(task.y) <= _LIBSVM_ROWS and task.X.size <= _LIBSVM_VALUES
    only("intelex", *["scikit-learn"] * is_small)
    if task.role == "Regressor":
        return task, family("svm").SVR(C=case[3])
    return task, family("svm").SVC(C=case[3], decision_function_shape="ovo")


def _dual_objective(model, task):
    duals, rows = model.dual_coef_, model.support_
    duals = np.float64(duals.toarray() if sparse.issparse(duals) else duals)
    y, answer = task.y[rows], getattr(model, "decision_function", model.predict)
    sums = np.reshape(answer(task.X[rows]) - model.intercept_, (len(rows), -1))
    if task.role == "Regressor":
        return duals[0] @ (sums[:, 0] / 2 - y) + model.epsilon * np.abs(duals).sum()
    pairs = enumerate(combinations(range(len(duals) + 1), 2))
    squares = sum(
        duals[b - 1, y == a] @ sums[y == a, k] + duals[a, y == b] @ sums[y == b, k]
        for k, (a, b) in pairs
    )
    return squares / 2 - np.abs(duals).sum()


@pytest.mark.parametrize("case", KERNEL_CASES, ids=str)
def test_kernel_fit(race, only, family, case):
    task, model = _machine(only, family, case)
    race(
        "SVC and SVR, RBF: fit",
        f"{task.name}, C={case[3]}",
        lambda: model.fit(task.X, task.y),
        "objective",
        lambda _: _dual_objective(model, task),
    )
    _fitted[case] = model


@pytest.mark.parametrize("case", KERNEL_CASES, ids=str)
def test_kernel_predict(race, only, family, case):
    task, model = _machine(only, family, case)
    model = _fitted.pop(case, None) or model.fit(task.X, task.y)
    race(
        "SVC and SVR, RBF: predict",
        f"{task.name}, C={case[3]}",
        lambda: model.predict(task.X_held),
        "held-out error",
        task.error,
    )


def _primal_objective(model, task):
    scores = task.X @ np.atleast_2d(model.coef_).T + model.intercept_
    if task.role == "Regressor":
        excess = np.abs(scores[:, 0] - task.y)
    else:
        signs = np.where(task.y[:, None] == model.classes_[-scores.shape[1] :], 1, -1)
        excess = np.maximum(1 - signs * scores, 0)
    penalty = (np.sum(model.coef_**2) + np.sum(model.intercept_**2)) / 2
    return penalty + np.sum(excess ** (2 if "squared" in model.loss else 1))


@pytest.mark.parametrize("case", LINEAR_CASES, ids=str)
def test_linear_fit(race, only, family, case):
    only("scikit-learn")
    task, module = standardised(*case[:3]), family("svm")
    kind = module.LinearSVR if task.role == "Regressor" else module.LinearSVC
    model = kind(loss=case[3], random_state=0)
    race(
        "LinearSVC and LinearSVR: fit",
        f"{task.name}, {case[3]}",
        lambda: model.fit(task.X, task.y),
        "objective",
        lambda _: _primal_objective(model, task),
    )
