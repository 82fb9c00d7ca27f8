"""Latency: few rows, raw records, the start of a process, and memory over many calls."""

import contextlib
import gc
import itertools
import subprocess
import sys
import threading
import time
from functools import partial

import joblib
import numpy as np
import psutil
import pytest
from sklearn import (
    cluster,
    compose,
    decomposition,
    ensemble,
    linear_model,
    mixture,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

import fastml

from .datasets import shuffled, standardised

_SECONDS = 0.15
MODELS = {
    "least squares": (linear_model.LinearRegression(), "california"),
    "logistic": (linear_model.LogisticRegression(), "spambase"),
    "logistic, 26 classes": (linear_model.LogisticRegression(), "letter"),
    "logistic, 10 classes": (linear_model.LogisticRegression(max_iter=20), "fashion", 5000),
    "linear SVC": (svm.LinearSVC(), "magic"),
    "one tree": (tree.DecisionTreeClassifier(random_state=0), "letter"),
    "forest": (ensemble.RandomForestClassifier(random_state=0, n_jobs=-1), "spambase"),
    "forest, 26 classes": (ensemble.RandomForestClassifier(random_state=0, n_jobs=-1), "letter"),
    "forest of values": (ensemble.RandomForestRegressor(n_jobs=-1), "california", 8000),
    "boosting": (ensemble.HistGradientBoostingClassifier(early_stopping=False), "magic"),
    "AdaBoost": (ensemble.AdaBoostClassifier(), "spambase"),
    "SVC": (svm.SVC(), "spambase"),
    "SVC, 6 classes": (svm.SVC(), "satimage"),
    "SVR": (svm.SVR(), "california", 6000),
    "network": (neural_network.MLPClassifier(max_iter=9, random_state=0), "letter"),
    "network, 128 units": (neural_network.MLPClassifier(128, max_iter=3), "fashion", 5000),
    "Gaussian NB": (naive_bayes.GaussianNB(), "satimage"),
    "Bernoulli NB": (naive_bayes.BernoulliNB(), "spambase"),
    "kNN": (neighbors.KNeighborsClassifier(), "satimage"),
    "k-means, 8": (cluster.KMeans(8, random_state=0), "magic"),
    "k-means, 200": (cluster.KMeans(200, random_state=0), "satimage"),
    "mixture": (mixture.GaussianMixture(5, random_state=0), "magic"),
    "PCA": (decomposition.PCA(10), "spambase"),
    "scaler": (preprocessing.StandardScaler(), "spambase"),
}


@pytest.fixture(autouse=True)
def contenders(only):
    only("onnxruntime", "scikit-learn")


@contextlib.contextmanager
def _busy_thread():
    def spin():
        while not done:
            pass

    done, thread = False, threading.Thread(target=spin)
    thread.start()
    yield
    done = True
    thread.join()


def _percentiles(calls, queries, seconds=_SECONDS):
    """Return the best p50 and p99 of some ways to ask, each with its own form of the queries."""
    found = []
    for call, own in zip(calls, queries, strict=True):
        call(own[0])
        times, clock, end = [], time.perf_counter_ns, time.perf_counter() + seconds
        for query in itertools.cycle(own):
            start = clock()
            call(query)
            times.append(clock() - start)
            if len(times) >= 5 and time.perf_counter() > end:
                break
        found.append(np.percentile(times, [50, 99]) / 1000)
    return np.min(found, axis=0).tolist()


def _one_at_a_time(calls, queries):
    alone = _percentiles(calls, queries)
    with _busy_thread():
        busy = _percentiles(calls[:1], queries[:1], 2 * _SECONDS)
    return dict(zip(["p50", "p99", "busy p50", "busy p99"], alone + busy, strict=True))


def _sessions(graph, output=0):
    import onnxruntime

    for n_threads in (1, 0):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = n_threads, 3
        session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
        yield partial(session.run, [session.get_outputs()[output].name])


def _their_graph(model, **inputs):
    from skl2onnx import to_onnx

    last = model[-1] if hasattr(model, "steps") else model
    options = {id(last): {"zipmap": False}} if hasattr(last, "predict_proba") else {}
    with contextlib.suppress(NameError):
        return to_onnx(model, options=options, **inputs)
    return to_onnx(model, **inputs)


def _onnx_calls(model, X):
    graphs = []
    # Each converter lacks some models.
    with contextlib.suppress(TypeError, ValueError):
        graphs.append(_their_graph(model, X=X[:1]))
    with contextlib.suppress(TypeError):
        graphs.append(fastml.embed.to_onnx(fastml.from_sklearn(model), np.float32))
    return [call for graph in graphs for call in _sessions(graph)]


def _agreement(found, expected):
    found, expected = (np.ravel(own) for own in (found, expected))
    is_float = expected.dtype.kind == "f"
    return float(
        np.mean(np.isclose(found, expected, 1e-3, 1e-3) if is_float else found == expected)
    )


def _record(benchmark, library, case, agreement, **tables):
    benchmark.pedantic(int)
    shared = {"case": case, "library": library, "setting": "", "agreement": agreement}
    benchmark.extra_info["entries"] = [
        shared | {"table": title.replace("_", " "), "times": times}
        for title, times in tables.items()
    ]


@pytest.mark.parametrize("name", MODELS)
def test_few_rows(benchmark, library, name):
    model, *data = MODELS[name]
    task, method = standardised(*data), "predict" if hasattr(model, "predict") else "transform"
    np.random.seed(0)  # noqa: NPY002 - each library's process must fit the same model
    model.fit(task.X, task.y)
    if "n_jobs" in model.get_params():
        model.set_params(n_jobs=None)
    X = np.resize(task.X_held, (4000, task.X.shape[1]))
    if library == "onnxruntime":
        calls, form = _onnx_calls(model, X), lambda rows: {"X": rows}
    else:
        own = fastml.from_sklearn(model) if library == "fastml" else model
        calls, form = [getattr(own, method)], lambda rows: rows

    def queries(size):
        return [[form(X[i : i + size]) for i in range(0, len(X), size)]] * len(calls)

    agreement = _agreement(calls[0](form(X[:100])), getattr(model, method)(X[:100]))
    batches = {f"{n:,} rows": _percentiles(calls, queries(n))[0] for n in (10, 100, 1000)}
    one = _one_at_a_time(calls, queries(1))
    case = f"{name}: {task.name.partition(', ')[0]}"
    _record(benchmark, library, case, agreement, One_row=one, Small_batches=batches)


def _census(last):
    table = shuffled("adult").dropna()[:10_000]
    X, y = table.drop(columns="target"), table["target"]
    X.columns = X.columns.str.replace("-", "_")
    words, numbers = (list(X.select_dtypes(**{how: "number"})) for how in ("exclude", "include"))
    columns = compose.make_column_transformer(
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), words),
        (preprocessing.StandardScaler(), numbers),
        sparse_threshold=0,
    )
    return make_pipeline(columns, last).fit(X[:9000], y[:9000]), X[9000:], words


@pytest.mark.parametrize("last", ["logistic", "forest"])
def test_a_record(benchmark, library, last):
    model, X, words = _census(MODELS[last][0])
    model[-1].set_params(n_jobs=None)
    expected, queries = model.predict_proba(X), X.to_dict("records")
    if library == "fastml":
        calls = [fastml.embed.compiled(fastml.from_sklearn(model)).predict_proba]
    elif library == "scikit-learn":
        calls, queries = [model.predict_proba], [X[i : i + 1] for i in range(len(X))]
    else:
        types = {name: object if name in words else np.float32 for name in X}
        runs = _sessions(_their_graph(model, X=X[:1].astype(types)), output=1)
        calls = [
            lambda record, run=run: run({k: np.array([[v]], types[k]) for k, v in record.items()})
            for run in runs
        ]
    agreement = _agreement([calls[0](own) for own in queries[:100]], expected[:100])
    times = _one_at_a_time(calls, [queries] * len(calls))
    _record(
        benchmark, library, f"adult record to probabilities, {last}", agreement, Raw_input=times
    )


@pytest.mark.parametrize("last", [naive_bayes.MultinomialNB(), svm.LinearSVC()], ids=str)
def test_a_text(benchmark, library, only, last):
    only("scikit-learn")
    table = shuffled("sms")
    texts = table.iloc[:, 0].tolist()
    model = make_pipeline(TfidfVectorizer(), last).fit(texts[1000:], table["target"][1000:])
    call, queries = model.predict, [[text] for text in texts[:1000]]
    if library == "fastml":
        call, queries = fastml.embed.compiled(fastml.from_sklearn(model)).predict, texts[:1000]
    agreement = _agreement(list(map(call, queries)), model.predict(texts[:1000]))
    case, times = f"SMS to a label, {type(last).__name__}", _one_at_a_time([call], [queries])
    _record(benchmark, library, case, agreement, Raw_input=times)


@pytest.mark.parametrize("name", ["logistic", "forest", "SVC", "kNN"])
def test_start_up(benchmark, library, only, name, tmp_path):
    only("scikit-learn")
    model, *data = MODELS[name]
    task, path = standardised(*data), str(tmp_path / "model")
    model.fit(task.X, task.y)
    if library == "fastml":
        fastml.save(fastml.from_sklearn(model), path)
        opening = f"from fastml import embed; model = embed.load({path!r})"
    else:
        joblib.dump(model, path)
        opening = f"import joblib; model = joblib.load({path!r})"
    code = f"{opening}; print(model.predict({task.X_held[:1].tolist()})[0])"
    run = partial(subprocess.check_output, [sys.executable, "-c", code])
    is_wrong = int(benchmark.pedantic(run, rounds=5, warmup_rounds=1)) != model.predict(
        task.X_held[:1]
    )
    benchmark.extra_info.update(
        table="Process start to first prediction", case=name, library=library
    )
    benchmark.extra_info.update(setting="", quality="wrong", loss=float(is_wrong[0]), peak=None)


def _resident():
    return f"{psutil.Process().memory_info().rss / 2**20:.1f}"


@pytest.mark.parametrize(
    "work", ["predictions", "records", "texts", "forest fits", "logistic fits"]
)
def test_memory_stays_flat(benchmark, only, work):
    only()
    task = standardised("spambase")
    X, y, row = task.X, task.y, task.X[:1]
    line, texts = fastml.linear_model.LogisticRegression, ["win cash now", "see you at noon"]
    words = make_pipeline(fastml.feature_extraction.text.TfidfVectorizer(), line())
    count, call = {
        "predictions": lambda: (10**7, partial(line().fit(X, y).predict, row)),
        "records": lambda: (
            10**7,
            partial(
                fastml.embed.compiled(line().fit(X[:, :5], y)).predict, dict.fromkeys(range(5), 1.5)
            ),
        ),
        "texts": lambda: (
            10**7,
            partial(fastml.embed.compiled(words.fit(texts, [0, 1])).predict, "Cash é"),
        ),
        "forest fits": lambda: (
            1000,
            lambda: fastml.ensemble.RandomForestClassifier(5).fit(X, y).predict(row),
        ),
        "logistic fits": lambda: (1000, lambda: line().fit(X, y).predict(row)),
    }[work]()
    gc.collect()
    figures = {}
    for tenth in range(1, 11):
        for _ in range(count // 10):
            call()
        if tenth in (1, 2, 5, 10):
            figures[f"MiB after {10 * tenth}%"] = _resident()
    benchmark.pedantic(call)
    benchmark.extra_info.update(table="Resident memory", case=f"{count:,} {work}", figures=figures)
