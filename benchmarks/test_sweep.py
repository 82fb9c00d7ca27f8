"""Every estimator that scikit-learn has too, by method, kind of input, option and size."""

import functools
import timeit

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from sklearn.base import is_classifier, is_regressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from .shapes import SHAPES, shaped
from .test_cluster import by_faiss
from .test_tree import booster

WIDTH = 17
FEW, SOME, MANY = 100, 10_000, 1_000_000
ANSWERS = "predict", "predict_proba", "transform", "kneighbors"
METHODS = *ANSWERS, "score", "partial_fit"
_TWENTY = {"n_estimators": 20}
_STEPS = {"max_iter": 10, "tol": 0}
# Each model with its parameters, the most rows that its peers fit in seconds, and other options.
MODELS = {
    "cluster.KMeans": ({"n_clusters": 6, "n_init": 1, **_STEPS}, MANY),
    "cluster.MeanShift": ({"bandwidth": 5, "bin_seeding": True}, SOME),
    "decomposition.PCA": ({"n_components": 5}, MANY, {"whiten": True}),
    "ensemble.AdaBoostClassifier": (_TWENTY, SOME),
    "ensemble.AdaBoostRegressor": (_TWENTY, SOME),
    "ensemble.BaggingClassifier": ({"n_estimators": 4}, SOME),
    "ensemble.BaggingRegressor": ({"n_estimators": 4}, SOME),
    "ensemble.HistGradientBoostingClassifier": ({"max_iter": 10, "early_stopping": False}, MANY),
    "ensemble.HistGradientBoostingRegressor": (
        {"max_iter": 10, "early_stopping": False},
        MANY,
        {"loss": "absolute_error"},
        {"loss": "poisson"},
    ),
    "ensemble.RandomForestClassifier": (_TWENTY, SOME),
    "ensemble.RandomForestRegressor": ({"n_estimators": 4}, SOME),
    "ensemble.StackingClassifier": ({"cv": 3}, SOME),
    "ensemble.StackingRegressor": ({"cv": 3}, SOME),
    "ensemble.VotingClassifier": ({"voting": "soft"}, MANY),
    "ensemble.VotingRegressor": ({}, MANY),
    "feature_extraction.text.CountVectorizer": ({}, SOME, {"ngram_range": (1, 2)}),
    "feature_extraction.text.TfidfVectorizer": ({}, SOME, {"analyzer": "char"}),
    "impute.SimpleImputer": ({}, MANY, {"strategy": "median"}, {"strategy": "most_frequent"}),
    "kernel_ridge.KernelRidge": ({"kernel": "rbf"}, FEW, {"kernel": "poly"}, {"kernel": "linear"}),
    "linear_model.ElasticNet": ({"alpha": 0.01}, MANY, {"positive": True}),
    "linear_model.GammaRegressor": ({}, MANY),
    "linear_model.Lasso": ({"alpha": 0.01}, MANY),
    "linear_model.LassoCV": ({}, SOME),
    "linear_model.LinearRegression": ({}, MANY, {"positive": True}),
    "linear_model.LogisticRegression": ({}, MANY, {"l1_ratio": 1, "solver": "saga"}),
    "linear_model.LogisticRegressionCV": ({"Cs": 3}, SOME),
    "linear_model.Perceptron": ({"max_iter": 5, "tol": None}, MANY, {"penalty": "l2"}),
    "linear_model.PoissonRegressor": ({}, MANY),
    "linear_model.Ridge": ({}, MANY),
    "linear_model.RidgeCV": ({}, MANY),
    "linear_model.TweedieRegressor": ({"power": 1.5}, MANY),
    "mixture.BayesianGaussianMixture": ({"n_components": 3, **_STEPS}, SOME),
    "mixture.GaussianMixture": (
        {"n_components": 3, **_STEPS},
        MANY,
        *({"covariance_type": form} for form in ("tied", "diag", "spherical")),
    ),
    "naive_bayes.BernoulliNB": ({}, MANY),
    "naive_bayes.CategoricalNB": ({}, MANY),
    "naive_bayes.GaussianNB": ({}, MANY),
    "naive_bayes.MultinomialNB": ({}, MANY),
    "neighbors.KNeighborsClassifier": (
        {},
        SOME,
        {"weights": "distance"},
        *({"metric": name} for name in ("manhattan", "chebyshev", "cosine")),
    ),
    "neighbors.KNeighborsRegressor": ({}, SOME),
    "neighbors.NearestNeighbors": ({}, SOME),
    "neural_network.MLPClassifier": ({"max_iter": 5}, SOME, {"activation": "tanh"}),
    "neural_network.MLPRegressor": ({"max_iter": 5}, SOME, {"solver": "sgd"}),
    "preprocessing.MinMaxScaler": ({}, MANY),
    "preprocessing.OneHotEncoder": ({}, MANY),
    "preprocessing.OrdinalEncoder": ({}, MANY),
    "preprocessing.StandardScaler": ({}, MANY),
    "svm.LinearSVC": ({}, MANY, {"penalty": "l1"}, {"loss": "hinge"}),
    "svm.LinearSVR": ({}, SOME),
    "svm.SVC": ({}, SOME, {"kernel": "poly"}, {"kernel": "linear"}),
    "svm.SVR": ({"epsilon": 0.5}, SOME),
    "tree.DecisionTreeClassifier": ({}, SOME, {"criterion": "entropy"}),
    "tree.DecisionTreeRegressor": ({}, SOME, {"criterion": "poisson"}),
}
_COUNTING = "CategoricalNB", "MultinomialNB", "Encoder"
# Peers take sparse rows in only some of their methods, or with other parameters.
_PARTLY_SPARSE = "StandardScaler", "PCA"
_MEMBERS = {
    "Classifier": ["linear_model.LogisticRegression", "naive_bayes.GaussianNB"],
    "Regressor": ["linear_model.Ridge", "linear_model.LinearRegression"],
}
FORMS = {
    "float32": lambda X: X.astype("f4"),
    "Fortran order": np.asfortranarray,
    "pandas": pd.DataFrame,
    "Polars": pl.DataFrame,
    "sparse": lambda X: sp.csr_array(X * (X > 1)),
}
# A call is repeated for so many seconds.
_BUDGET = 0.02
# A peer's call that takes longer needs no warm-up.
_SLOW = 0.5


@functools.cache
def data(n_rows):
    """Return rows about three centres, their classes, and a positive target."""
    random = np.random.default_rng(n_rows)
    labels = random.integers(3, size=n_rows)
    X = random.normal(size=(3, WIDTH))[labels] * 0.6 + random.normal(size=(n_rows, WIDTH))
    return X, labels, random.gamma(9, np.exp(X @ random.normal(size=WIDTH) / 10) / 9)


def texts(n_rows):
    words = np.random.default_rng(n_rows).zipf(1.3, (n_rows, WIDTH))
    return [" ".join(f"w{word:x}" for word in line) for line in words]


def seconds(call, compiles):
    """Return the best time of a call, after one to warm up."""
    best = timeit.timeit(call, number=1)
    if best > _SLOW and not compiles:
        return best
    # The second call sets the number of rounds, since the first may have compiled.
    best = timeit.timeit(call, number=1)
    rounds = min(int(_BUDGET / best) + (best < _SLOW / 10), 50)
    return min([best, *timeit.repeat(call, number=1, repeat=rounds)])


def times(model, X, y, methods=METHODS, **options):
    """Yield the name and the seconds of each method."""
    compiles = type(model).__module__.startswith("fastml")
    yield "fit", seconds(lambda: model.fit(X, y, **options), compiles)
    for name in methods:
        if hasattr(model, name) and not options:
            arguments = (X, y) if name in ("score", "partial_fit") else (X,)
            yield name, seconds(functools.partial(getattr(model, name), *arguments), compiles)


def takes_sparse(model, name):
    return get_tags(model).input_tags.sparse and not name.endswith(_PARTLY_SPARSE)


def counted(X, name):
    """Return X, as small counts if the model takes those."""
    is_counting = name.endswith(_COUNTING) and not sp.issparse(X)
    return np.abs(X).round().clip(0, 3) if is_counting else X


def inputs(model, name, n_rows, is_varied):
    """Yield the name of each kind of input, with X, y and the options of `fit`."""
    if name.endswith("Vectorizer"):
        yield "", texts(n_rows), None, {}
        return
    X, labels, values = data(n_rows)
    X = counted(X, name)
    y = values if is_regressor(model) else labels
    yield "", X, y, {}
    if not is_varied:
        return
    for form, change in FORMS.items():
        if form != "sparse" or takes_sparse(model, name):
            yield form, change(X), y, {}
    if has_fit_parameter(model, "sample_weight"):
        yield "weighted", X, y, {"sample_weight": 1.0 + labels}
    if is_classifier(model):
        yield "string labels", X, np.array(["ash", "elm", "oak"])[y], {}


def record(benchmark, library, table, found):
    benchmark.pedantic(list)
    benchmark.extra_info["entries"] = [
        {"table": table, "case": case, "library": library, "setting": "", "rows": n, "seconds": t}
        for case, n, t in found
    ]


def build(family, name, n_rows, option):
    def find(path):
        module, own = path.rsplit(".", 1)
        try:
            return getattr(family(module), own)
        except (ImportError, AttributeError):
            pytest.skip("not a contender")

    base = MODELS[name][0]
    if ".Stacking" in name or ".Voting" in name:
        paths = _MEMBERS["Classifier" if name.endswith("Classifier") else "Regressor"]
        base = base | {"estimators": [(path, find(path)()) for path in paths]}
    model = find(name)(**base | option)
    for key, value in {"random_state": 0, "n_jobs": -1}.items():
        # Starting threads costs scikit-learn more than a hundred rows do.
        if key in model.get_params() and (key != "n_jobs" or n_rows > FEW):
            model.set_params(**{key: value})
    return model


@pytest.mark.parametrize("name", MODELS)
def test_sweep(benchmark, library, family, name):
    own, (_, most, *options), found = name.rsplit(".", 1)[1], MODELS[name], []
    middle = min(most, SOME)
    runs = [(n, {}) for n in (FEW, SOME, MANY) if n <= most] + [(middle, one) for one in options]
    for n_rows, option in runs:
        model = build(family, name, n_rows, option)
        said = [f"{key}={value}" for key, value in option.items()]
        for form, X, y, more in inputs(model, name, n_rows, n_rows == middle and not option):
            for method, taken in times(model, X, y, **more):
                words = [f"{own}.{method}", f"{n_rows:,} rows", *said, form]
                found.append((", ".join(filter(None, words)), n_rows, taken))
    record(benchmark, library, "Sweep", found)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", [name for name in MODELS if not name.endswith("Vectorizer")])
def test_shapes(benchmark, library, family, name, shape):
    (X, labels, values), own = shaped(shape), name.rsplit(".", 1)[1]
    option = {"n_components": min(X.shape[1], 5)} if own == "PCA" else {}
    model = build(family, name, len(labels), option)
    if sp.issparse(X) and not takes_sparse(model, name):
        pytest.skip("it needs dense rows")
    if "classes" in shape and not is_classifier(model):
        pytest.skip("it has no classes")
    if own == "MeanShift" and (X.shape[1] > 30 or "unscaled" in shape):
        pytest.skip("each row would be a cluster")
    if own.endswith("Mixture") and X.shape[1] > 150:
        pytest.skip("a component would have fewer rows than features")
    taken = times(model, counted(X, name), values if is_regressor(model) else labels, ANSWERS)
    found = [(f"{own}.{method}, {shape}", shape, seconds) for method, seconds in taken]
    record(benchmark, library, "Sweep of shapes", found)


def specialist_times(library, own, X, labels, values):
    """Yield the name and the seconds of each method, in a library that has only some models."""
    if library == "faiss" and own == "KMeans":
        fit = functools.partial(by_faiss, X, 6, None, "lloyd", _STEPS["max_iter"])
        yield "fit", seconds(fit, False)
    if library in ("lightgbm", "xgboost") and own.startswith("Hist"):
        role = own.removeprefix("HistGradientBoosting")
        model = booster(library, role).set_params(n_estimators=10)
        yield from times(model, X, labels if role == "Classifier" else values, (*ANSWERS, "score"))


@pytest.mark.parametrize(
    "own", ["KMeans", "HistGradientBoostingClassifier", "HistGradientBoostingRegressor"]
)
def test_specialists(benchmark, library, own):
    found = [
        (f"{own}.{method}, {n_rows:,} rows", n_rows, taken)
        for n_rows in (FEW, SOME, MANY)
        for method, taken in specialist_times(library, own, *data(n_rows))
    ]
    if not found:
        pytest.skip("not a contender")
    record(benchmark, library, "Sweep", found)


@pytest.mark.parametrize("n_rows", [SOME, 10 * SOME])
def test_search(race, family, n_rows):
    X, y, _ = data(n_rows)
    steps = family("decomposition").PCA(), family("linear_model").LogisticRegression()
    grid = {"pca__n_components": [5, 12], "logisticregression__C": [0.01, 1, 100]}
    search = GridSearchCV(make_pipeline(*steps), grid, n_jobs=2)
    title = "Grid search: 5 folds, 6 candidates, n_jobs=2"
    case = f"PCA and logistic regression, {n_rows:,} x {WIDTH}"
    race(title, case, lambda: search.fit(X, y), "held-out error", lambda own: 1 - own.best_score_)
