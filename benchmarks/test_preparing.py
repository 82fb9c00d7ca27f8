import numpy as np
import pytest
from scipy import sparse

from .datasets import Task, correlated, load, shuffled, standardised

NUMERIC = [
    ("preprocessing", "StandardScaler", {}),
    ("preprocessing", "MinMaxScaler", {}),
    ("impute", "SimpleImputer", {"strategy": "mean"}),
    ("impute", "SimpleImputer", {"strategy": "median"}),
]
NOMINAL = [
    ("preprocessing", "OneHotEncoder", {}),
    ("preprocessing", "OrdinalEncoder", {}),
    ("impute", "SimpleImputer", {"strategy": "most_frequent"}),
]


def _checksum(result):
    if result.dtype == object:
        return sum(map(len, result.ravel()))
    values = result.data if sparse.issparse(result) else result
    return np.nansum(np.abs(values), dtype=float)


def _race_transformer(race, family, step, data, X):
    model = getattr(family(step[0]), step[1])(**step[2])
    title = ", ".join([step[1], *map(str, step[2].values()), data])
    race(
        "Transformers: fit_transform",
        title,
        lambda: model.fit_transform(X),
        "sum of sizes",
        _checksum,
    )


@pytest.mark.parametrize("step", NUMERIC, ids=str)
@pytest.mark.parametrize("data", ["500,000 x 30, float64", "20,000 x 500, float32", "california"])
def test_numbers(race, only, family, step, data):
    only("scikit-learn")
    if data == "california":
        X = shuffled(data).drop(columns="target")
    else:
        n_rows, _, width, dtype = data.replace(",", "").split()
        X = load("normal", int(n_rows), int(width), dtype)
    X = X * np.where(np.random.default_rng(0).random(X.shape) < 0.05, np.nan, 1).astype("f4")
    _race_transformer(race, family, step, data, X)


@pytest.mark.parametrize("step", NOMINAL, ids=str)
@pytest.mark.parametrize("form", ["str", "object", "category", "int64"])
def test_categories(race, only, family, step, form):
    only("scikit-learn")
    table = shuffled("adult").drop(columns="target").select_dtypes(exclude="number")
    X = (
        table.astype(form)
        if form != "int64"
        else table.apply(lambda own: own.factorize()[0]).to_numpy()
    )
    _race_transformer(race, family, step, f"adult as {form}", X)


@pytest.mark.parametrize("name", ["CountVectorizer", "TfidfVectorizer"])
@pytest.mark.parametrize("options", [{}, {"ngram_range": (1, 2), "stop_words": "english"}], ids=str)
@pytest.mark.parametrize("data", ["sms", "sms in Cyrillic letters, 20 to a document"])
def test_texts(race, only, family, name, options, data):
    only("scikit-learn")
    texts = shuffled("sms")["text"].tolist()
    if data != "sms":
        cyrillic = {k: k + 0x3CF for k in [*range(65, 91), *range(97, 123)]}
        texts = [" ".join(texts[k : k + 20]).translate(cyrillic) for k in range(len(texts))]
    _race_transformer(race, family, ("feature_extraction.text", name, options), data, texts)


@pytest.mark.parametrize(
    ("data", "n", "d", "dtype", "k"),
    [
        ("blobs", 1000, 5, "float64", 4),
        ("blobs", 20_000, 2, "float64", 8),
        ("letter", 20_000, 16, "float32", 26),
        ("blobs", 10_000, 50, "float64", 500),
        ("blobs", 10_000, 100, "float64", 10),
        ("fashion", 5000, 784, "float32", 10),
    ],
)
def test_silhouette(race, only, family, data, n, d, dtype, k):
    only("scikit-learn")
    X, score = load(data, n, d, dtype), family("metrics").silhouette_score
    labels = (X[:k] @ X.T - (X[:k] ** 2).sum(axis=1)[:, None] / 2).argmax(axis=0)
    title = f"{data} {n:,} x {d}, {dtype}, {k} clusters"
    race(
        "Silhouette", title, lambda: score(X, labels), "1 less the silhouette", lambda own: 1 - own
    )


GRID = {"alphas": np.logspace(-3, 3, 13)}
TUNINGS = [
    ("RidgeCV", GRID, (200_000, 50, "float64")),
    ("RidgeCV", GRID, ("california", None, "float64")),
    ("RidgeCV", GRID, (500, 5000, "float64")),
    ("RidgeCV", GRID | {"cv": 5}, (200_000, 50, "float64")),
    ("LassoCV", {}, (200_000, 50, "float64")),
    ("LassoCV", {}, (5000, 300, "float64")),
    ("LassoCV", {}, ("diamonds", None, "float64")),
    ("LassoCV", {"eps": 0.01}, (300, 3000, "float64")),
    ("LogisticRegressionCV", {}, ("classes", 100_000, "float64")),
    ("LogisticRegressionCV", {}, ("spambase", None, "float64")),
    ("LogisticRegressionCV", {}, ("satimage", None, "float64")),
    ("LogisticRegressionCV", {}, ("sms", None, "float64")),
]


@pytest.mark.parametrize(("name", "options", "case"), TUNINGS, ids=lambda own: str(own)[:24])
@pytest.mark.parametrize("setting", ["default", "n_jobs=-1", "newton-cholesky"])
def test_tuning(race, only, library, family, name, options, case, setting):
    only("scikit-learn")
    is_newton, is_logistic = setting == "newton-cholesky", "Logistic" in name
    if setting != "default" and (
        library == "fastml"
        or name == "RidgeCV"
        or (is_newton and (not is_logistic or case[0] == "sms"))
    ):
        pytest.skip("not a contender")
    if isinstance(case[0], int):
        (X, y), cut = correlated(case[0] * 5 // 4, *case[1:]), case[0]
        task = Task(
            f"correlated {cut:,} x {case[1]:,}, {case[2]}",
            "Regressor",
            X[:cut],
            y[:cut],
            X[cut:],
            y[cut:],
        )
    else:
        task = standardised(*case)
    model = getattr(family("linear_model"), name)(**options)
    model.set_params(
        **{"n_jobs": -1} if setting != "default" else {}, **{"solver": setting} if is_newton else {}
    )
    title = f"{name}{', 5 folds' * ('cv' in options)}, {task.name}"
    race(
        "Cross-validated linear models",
        title,
        lambda: model.fit(task.X, task.y),
        "held-out error",
        lambda own: task.error(own.predict(task.X_held)),
        setting,
    )
