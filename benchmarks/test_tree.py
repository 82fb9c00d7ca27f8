import importlib

import numpy as np
import pytest

from .datasets import labelled

# Data, rows (None is all), dtype.
ARRAYS = [
    ("classes", 200_000, "float32"),
    ("friedman", 200_000, "float32"),
    ("adult", None, "float32"),
    ("letter", None, "float32"),
    ("covertype", None, "float32"),
    ("diamonds", None, "float32"),
    ("magic", None, "float64"),
    ("california", None, "float64"),
    ("classes", 1000, "float64"),
]
TABLES = [("adult", None, "table"), ("diamonds", None, "table")]
TEXT = [("sms", None, "float32")]
ERROR = "held-out error"


def _race_fit(race, title, task, model):
    race(
        title,
        task.name,
        lambda: model.fit(task.X, task.y),
        ERROR,
        lambda _: task.error(model.predict(task.X_held)),
    )


def _race_predict(race, title, task, predict):
    race(title, task.name, lambda: predict(task.X_held), ERROR, task.error)


@pytest.mark.parametrize("data", ARRAYS + TEXT, ids=str)
def test_tree_fit(race, only, library, family, data):
    only("scikit-learn", *["snapml"] * (data not in TEXT))
    task = labelled(*data)
    if library == "snapml":
        kind = getattr(importlib.import_module(library), f"DecisionTree{task.role}")
        model = kind(use_histograms=False, n_jobs=2, random_state=1)
    else:
        model = getattr(family("tree"), f"DecisionTree{task.role}")(random_state=0)
    _race_fit(race, "One full tree: fit", task, model)


def _forest(module, task):
    n_trees = 20 if len(task.y) > 100_000 else 100
    return getattr(module, f"RandomForest{task.role}")(n_trees, random_state=0, n_jobs=-1)


@pytest.mark.parametrize("data", ARRAYS + TEXT, ids=str)
def test_forest_fit(race, only, library, family, data):
    # intelex hands sparse input to scikit-learn.
    only("scikit-learn", *["intelex"] * (data not in TEXT))
    task = labelled(*data)
    _race_fit(race, "Random forest: fit", task, _forest(family("ensemble"), task))


def _by_onnx(graph):
    import onnxruntime

    session = onnxruntime.InferenceSession(graph.SerializeToString())
    wanted = [session.get_outputs()[0].name]
    return lambda X: session.run(wanted, {"X": X.astype("f4", copy=False)})[0]


def _onnx_input(task):
    from onnxmltools.convert.common.data_types import FloatTensorType

    return [("X", FloatTensorType([None, task.X.shape[1]]))]


@pytest.mark.parametrize("data", ARRAYS, ids=str)
def test_forest_predict(race, only, library, family, data):
    only("scikit-learn", "intelex", "onnxruntime")
    task = labelled(*data)
    if library == "onnxruntime":
        from skl2onnx import to_onnx
        from sklearn import ensemble

        # scikit-learn's own trees, from the same draws.
        model = _forest(ensemble, task).fit(task.X, task.y)
        options = {"zipmap": False} if task.role == "Classifier" else None
        predict = _by_onnx(to_onnx(model, task.X[:1].astype("f4"), options=options))
    else:
        predict = _forest(family("ensemble"), task).fit(task.X, task.y).predict
    _race_predict(race, "Random forest: predict", task, predict)


def booster(library, role):
    """Return 100 rounds of trees with 31 leaves, at a rate of 0.1."""
    if library == "lightgbm":
        return getattr(importlib.import_module(library), f"LGBM{role}")(verbose=-1, n_jobs=2)
    if library == "xgboost":
        kind = getattr(importlib.import_module(library), f"XGB{role}")
        shape = {"max_depth": 0, "max_leaves": 31, "grow_policy": "lossguide"}
        return kind(n_estimators=100, learning_rate=0.1, enable_categorical=True, **shape)
    module = importlib.import_module(
        "fastml.ensemble" if library == "fastml" else "sklearn.ensemble"
    )
    return getattr(module, f"HistGradientBoosting{role}")(early_stopping=False)


@pytest.mark.parametrize("data", ARRAYS + TABLES, ids=str)
def test_boosting_fit(race, only, library, data):
    only("scikit-learn", "lightgbm", "xgboost")
    task = labelled(*data)
    _race_fit(race, "Histogram boosting: fit", task, booster(library, task.role))


@pytest.mark.parametrize("data", ARRAYS + TABLES, ids=str)
def test_boosting_predict(race, only, library, data):
    # These two have no booster of their own, and run LightGBM's trees.
    converters = ["intelex", "onnxruntime"] * (data not in TABLES)
    only("scikit-learn", "lightgbm", "xgboost", *converters)
    task = labelled(*data)
    model = booster("lightgbm" if library in converters else library, task.role).fit(task.X, task.y)
    predict = model.predict
    if library == "intelex":
        predict = importlib.import_module("daal4py").mb.convert_model(model).predict
    elif library == "onnxruntime":
        from onnxmltools import convert_lightgbm

        predict = _by_onnx(convert_lightgbm(model, initial_types=_onnx_input(task), zipmap=False))
    _race_predict(race, "Histogram boosting: predict", task, predict)


@pytest.mark.parametrize("data", ARRAYS, ids=str)
def test_adaboost_fit(race, only, library, family, data):
    only("scikit-learn")
    task = labelled(*data)
    if task.role != "Classifier":
        pytest.skip("stumps are for classes")
    model = family("ensemble").AdaBoostClassifier(random_state=0)
    _race_fit(race, "AdaBoost on 50 stumps: fit", task, model)


def _held_bytes(root):
    """Return the size of the distinct buffers that can be reached from an object."""
    seen, pending, total = set(), [root], 0
    while pending:
        item = pending.pop()
        if id(item) in seen:
            continue
        seen.add(id(item))
        if isinstance(item, np.ndarray):
            total += item.nbytes * (item.base is None)
            pending.append(item.base)
        elif isinstance(item, dict | list | tuple):
            pending += item.values() if isinstance(item, dict) else item
        elif type(item).__module__.startswith("fastml"):
            pending.append(getattr(item, "__dict__", None))
    return total


@pytest.mark.parametrize("data", ARRAYS[:6], ids=str)
def test_forest_size(benchmark, only, library, family, data):
    only()
    task = labelled(*data)
    ours = benchmark.pedantic(_forest(family("ensemble"), task).fit, (task.X, task.y))
    ours.predict(task.X_held)
    theirs = _forest(importlib.import_module("sklearn.ensemble"), task).fit(task.X, task.y)
    states = [member.tree_.__getstate__() for member in theirs.estimators_]
    size, other = _held_bytes(ours), sum(s["nodes"].nbytes + s["values"].nbytes for s in states)
    figures = {"Share": f"**{size / other:.2f}**", "fastml": f"{size / 2**20:.0f} MiB"}
    figures["scikit-learn"] = f"{other / 2**20:.0f} MiB"
    benchmark.extra_info.update(table="Random forest: fitted size", case=task.name, figures=figures)


@pytest.mark.parametrize(
    "name",
    [
        "tree.DecisionTreeClassifier",
        "ensemble.RandomForestClassifier",
        "ensemble.HistGradientBoostingClassifier",
        "ensemble.AdaBoostClassifier",
    ],
)
def test_noise_columns(benchmark, only, library, family, name):
    only()
    module, kind = name.split(".")
    task, random = labelled("adult", None, "table"), np.random.default_rng(0)
    n_rows, cut = len(task.y) + len(task.y_held), len(task.y)
    columns = {
        "Row ID, as strings": np.arange(n_rows).astype(str),
        "Row ID, as numbers": np.arange(n_rows),
        "20,000 levels": random.integers(20_000, size=n_rows).astype(str),
        "200 levels": random.integers(200, size=n_rows).astype(str),
    }

    def accuracy(X, X_held):
        model = getattr(family(module), kind)(random_state=0).fit(X, task.y)
        return 100 * model.score(X_held, task.y_held)

    plain = benchmark.pedantic(accuracy, (task.X, task.X_held))
    figures = {"Accuracy, %": f"{plain:.2f}"}
    for title, noise in columns.items():
        found = accuracy(task.X.assign(noise=noise[:cut]), task.X_held.assign(noise=noise[cut:]))
        figures[title] = f"{found - plain:+.2f}"
    benchmark.extra_info.update(table="Noise columns on adult", case=kind, figures=figures)
