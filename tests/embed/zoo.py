"""Fitted models that between them take every branch of the plans, each with its X."""

import datetime
import re
import warnings
from functools import cache

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.pipeline import make_pipeline

from fastml import (
    cluster,
    decomposition,
    ensemble,
    impute,
    kernel_ridge,
    linear_model,
    mixture,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from fastml._core.staging.plan import METHODS
from fastml.feature_extraction import text

from ..helpers import blobs, make
from ..test_promises import ESTIMATORS, suited

X, Y = blobs(150, 9)
LABELS = np.array(list("abcde"))[Y]
_RANDOM = np.random.default_rng(0)
GAPPY = np.where(_RANDOM.random(X.shape) < 0.1, np.nan, X)
CODES = np.where(np.isnan(GAPPY), np.nan, np.abs(X).round() * 2)
TABLE = pd.DataFrame(
    {
        "size": GAPPY[:, 0],
        "town": np.where(np.isnan(GAPPY[:, 1]), None, LABELS),
        "rooms": np.abs(X[:, 2]).astype(int),
        "kind": _RANDOM.choice(["x", "y", "zz", "é"], len(X), p=[0.5, 0.3, 0.18, 0.02]),
        "is_new": X[:, 3] > 0,
    }
)
DATED = TABLE.assign(built=pd.Timestamp(datetime.date(2020, 1, 1)) + pd.to_timedelta(Y, "D"))
_WORDS = np.array(re.findall(r"\S+", "the Win cash now see you at été café noon 42 x"))
TEXTS = [" ".join(_RANDOM.choice(_WORDS[k : k + 8], 2 + 3 * k)) + "!" for k in Y]

_Tree, _Logistic = tree.DecisionTreeClassifier, linear_model.LogisticRegression
_MIXED = [("line", _Logistic()), ("bayes", naive_bayes.GaussianNB()), ("gone", "drop")]
_FEW = {"n_estimators": 4, "random_state": 0}


def _columns(**options):
    nominal = make_pipeline(
        impute.SimpleImputer(strategy="constant", fill_value="none"),
        preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    numeric = make_pipeline(
        impute.SimpleImputer(add_indicator=True), preprocessing.StandardScaler()
    )
    parts = [("nominal", nominal, ["town", "kind"]), ("numeric", numeric, ["size"])]
    return ColumnTransformer(parts, **options)


def _variants():
    """Yield models of numeric arrays, with their X and y."""
    for kernel in ("linear", "poly", "sigmoid"):
        yield svm.SVC(kernel=kernel, break_ties=True), X, LABELS
    yield svm.SVC(decision_function_shape="ovo"), X.astype("f4"), Y
    yield svm.SVR(kernel="precomputed"), X @ X.T, Y
    yield svm.SVR(epsilon=99), X, Y
    yield linear_model.OrdinalLogisticRegression(order=[1, 2, 0]), X, Y % 3
    yield svm.SVC(), sp.csr_array(X * (X > 0)), Y > 1
    yield _Logistic(), X.astype("f4"), LABELS.astype(object)
    yield linear_model.Ridge(), X, X[:, :3]
    yield neighbors.KNeighborsClassifier(weights="distance", algorithm="brute"), X, LABELS
    yield neighbors.KNeighborsRegressor(3, metric="cosine"), sp.csr_array(X * (X > 0)), X[:, :2]
    yield neighbors.KNeighborsRegressor(algorithm="kd_tree"), X[:, :3].copy(), Y
    yield make(neural_network.MLPClassifier, activation="tanh"), X.astype("f4"), X[:, :3] > 0
    yield make(neural_network.MLPRegressor, loss="poisson", hidden_layer_sizes=(40, 3)), X, Y
    yield decomposition.PCA(4, whiten=True), X, None
    yield cluster.KMeans(11, random_state=0), X.astype("f4"), None
    yield mixture.GaussianMixture(3, covariance_type="diag", random_state=0), X, None
    yield naive_bayes.BernoulliNB(binarize=None), 1.0 * (X > 0), Y
    yield naive_bayes.MixedNB(categorical_features=[1, 4]), CODES, Y
    yield _Tree(categorical_features=[0, 2]), CODES, LABELS
    yield tree.C50Classifier(trials=3, costs={(0, 1): 9}, categorical_features=[0]), CODES, Y
    yield tree.DecisionTreeRegressor(), GAPPY, X[:, :2]
    yield ensemble.RandomForestClassifier(voting="hard", **_FEW), GAPPY, Y
    yield ensemble.BaggingClassifier(_Logistic(), max_features=4, max_samples=9, **_FEW), X, Y > 2
    yield ensemble.BaggingClassifier(neighbors.KNeighborsClassifier(1), max_samples=5, **_FEW), X, Y
    yield ensemble.BaggingClassifier(svm.LinearSVC(), **_FEW), X, Y
    yield ensemble.BaggingRegressor(max_features=3, **_FEW), GAPPY, Y
    yield ensemble.AdaBoostClassifier(naive_bayes.GaussianNB(), **_FEW), X[:, :2].copy(), LABELS
    yield ensemble.AdaBoostRegressor(n_estimators=40, learning_rate=0.1, random_state=0), X, X[:, 0]
    yield ensemble.HistGradientBoostingRegressor("poisson", max_iter=5), GAPPY, Y
    yield ensemble.VotingClassifier(_MIXED, voting="soft", weights=[1, 3, 9]), X, LABELS
    yield ensemble.StackingClassifier([*_MIXED, ("svc", svm.SVC())], passthrough=True), X, Y > 1
    for kernel in ("rbf", "laplacian", "poly"):
        yield kernel_ridge.KernelRidge(kernel=kernel), X, X[:, :2]
    yield kernel_ridge.KernelRidge(kernel="precomputed"), X @ X.T, Y
    yield cluster.FuzzyCMeans(3, fuzziness=1.7, random_state=0), X.astype("f4"), None
    yield mixture.CategoricalMixture(11, random_state=0), CODES, None
    yield preprocessing.MinMaxScaler((-1, 2), clip=True), GAPPY, None
    yield preprocessing.OneHotEncoder(sparse_output=False, drop="first", max_categories=3), CODES, Y
    yield preprocessing.OrdinalEncoder(encoded_missing_value=-2, dtype=int), CODES, None
    yield impute.SimpleImputer(missing_values=2, add_indicator=True), np.nan_to_num(CODES), None


def _pipelines():
    """Yield models of tables and of texts, with their X and y."""
    table, counts = preprocessing.TableEncoder, text.CountVectorizer
    yield make_pipeline(table(), _Logistic()), DATED, LABELS
    yield make_pipeline(table(sparse_output=True), "passthrough", svm.SVR()), TABLE, Y
    yield make_pipeline(_columns(), decomposition.PCA(3), cluster.KMeans(3, n_init=1)), TABLE, Y
    yield make_pipeline(_columns(remainder="passthrough"), _Tree()), TABLE, Y
    yield _columns(transformer_weights={"numeric": 3}), TABLE, Y
    numbers = make_column_selector(dtype_include=np.number)
    yield ColumnTransformer([("n", preprocessing.StandardScaler(), numbers)]), TABLE, Y
    yield ensemble.HistGradientBoostingClassifier(max_iter=5, min_samples_leaf=2), DATED, Y > 1
    yield ensemble.RandomForestClassifier(**_FEW), TABLE, LABELS
    yield naive_bayes.MixedNB(), TABLE, Y
    yield naive_bayes.CategoricalNB(), TABLE[["town", "rooms", "kind"]], Y
    members = [
        ("tree", _Tree(max_depth=2)),
        ("line", make_pipeline(table(min_frequency=9), _Logistic())),
    ]
    yield ensemble.VotingClassifier(members, voting="soft"), TABLE, Y
    yield make_pipeline(text.TfidfVectorizer(ngram_range=(1, 2)), _Logistic()), TEXTS, LABELS
    yield make_pipeline(counts(stop_words="english"), naive_bayes.BernoulliNB()), TEXTS, Y
    letters = counts(analyzer="char_wb", ngram_range=(2, 3), binary=True)
    yield make_pipeline(letters, text.TfidfTransformer(norm="l1"), _Tree()), TEXTS, Y
    yield text.TfidfVectorizer(strip_accents="ascii", sublinear_tf=True), TEXTS, None
    yield counts(max_features=5), TEXTS, None
    yield tree.C45Classifier(), TABLE, LABELS
    yield tree.C50Classifier(trials=3, rules=True), TABLE, LABELS


def _plain():
    for kind in ESTIMATORS:
        if kind is not neighbors.NearestNeighbors:
            yield make(kind), suited(kind, X), Y + (kind is linear_model.GammaRegressor)
            if kind.__name__.endswith(("Classifier", "SVC", "LogisticRegression")):
                yield make(kind), X, Y > 1


def _named(cases):
    return {f"{type(case[0]).__name__}-{k}": case for k, case in enumerate(cases)}


OF_ARRAYS = _named([*_plain(), *_variants()])
CASES = OF_ARRAYS | {f"raw-{name}": case for name, case in _named(_pipelines()).items()}


@cache
def fitted(name):
    model, rows, y = CASES[name]
    with warnings.catch_warnings(action="ignore"):
        return model.fit(rows, y), dense(rows) if sp.issparse(rows) else rows


def dense(values):
    return values.toarray() if sp.issparse(values) else values


def methods(model):
    return [name for name in METHODS if hasattr(model, name)]


def assert_alike(found, expected, rows=X):
    found, expected = np.asarray(dense(found)), np.asarray(dense(expected))
    assert found.shape == expected.shape
    if expected.dtype.kind != "f":
        assert found.tolist() == expected.tolist()
    else:
        # The routes sum in different orders.
        is_single = np.float32 in (getattr(rows, "dtype", None), found.dtype, expected.dtype)
        np.testing.assert_allclose(found, expected, *[1e-4 if is_single else 1e-10] * 2)
