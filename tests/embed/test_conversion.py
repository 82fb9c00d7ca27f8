import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import (
    cluster,
    decomposition,
    ensemble,
    impute,
    linear_model,
    naive_bayes,
    neighbors,
    preprocessing,
    svm,
    tree,
)
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import text
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import fastml
from fastml._conversion.convert import _ALIKE, _KIN

from ..helpers import make
from .zoo import CODES, GAPPY, LABELS, TABLE, TEXTS, X, Y, assert_alike, methods

pytestmark = pytest.mark.filterwarnings("ignore")
FEW = {"n_estimators": 5, "random_state": 0}
NOMINAL = TABLE.astype({"town": "category", "kind": "category"})


def plain(name):
    family, _, own = name.rpartition(".")
    kind = getattr(__import__(f"sklearn.{family}", fromlist=[own]), own)
    if "Vectorizer" in own:
        return kind(), TEXTS, None
    if own.startswith(("Voting", "Stacking")):
        role = "Classifier" if own.endswith("Classifier") else "Regressor"
        member = getattr(tree, f"DecisionTree{role}")
        return kind([("a", member(max_depth=2)), ("b", "drop"), ("c", member())]), X, Y
    rows = np.abs(X).round() if family in ("naive_bayes", "preprocessing") else X
    options = {"max_iter": 9} if own.startswith(("MLP", "Hist")) else {}
    return kind(**options), rows, X[:, :2] if own.startswith("MultiTask") else Y + 1


def table_steps(**options):
    nominal = make_pipeline(
        impute.SimpleImputer(strategy="most_frequent", missing_values=pd.NA),
        preprocessing.OneHotEncoder(
            handle_unknown="infrequent_if_exist", min_frequency=9, drop="first"
        ),
    )
    numeric = make_pipeline(impute.SimpleImputer(add_indicator=True), preprocessing.MinMaxScaler())
    ordinal = preprocessing.OrdinalEncoder(max_categories=3)
    parts = (nominal, ["town", "kind"]), (numeric, TABLE.columns[:1]), (ordinal, ["rooms"])
    return make_column_transformer(*parts, (decomposition.PCA(), []), **options)


CASES = [plain(name) for name in [*_ALIKE, *_KIN] if not name.endswith("NearestNeighbors")] + [
    (tree.DecisionTreeClassifier(), GAPPY, X[:, :2] > 0),
    (tree.DecisionTreeRegressor(criterion="absolute_error", max_depth=3), X, X[:, :2]),
    (tree.DecisionTreeRegressor(), X, np.ones(len(X))),
    (ensemble.RandomForestClassifier(oob_score=True, **FEW), GAPPY, LABELS),
    (
        ensemble.BaggingClassifier(linear_model.LogisticRegression(), max_features=3, **FEW),
        X,
        LABELS,
    ),
    (ensemble.BaggingRegressor(max_features=4, **FEW), X, Y),
    (ensemble.AdaBoostClassifier(**FEW), X, LABELS > "b"),
    (ensemble.GradientBoostingClassifier(**FEW), X, LABELS > "b"),
    (ensemble.GradientBoostingRegressor(loss="huber", init="zero", **FEW), X, Y),
    (ensemble.HistGradientBoostingClassifier(max_iter=9, min_samples_leaf=2), NOMINAL, X[:, 4] > 0),
    (
        ensemble.HistGradientBoostingRegressor("poisson", max_iter=9, categorical_features=[3, 1]),
        CODES,
        Y,
    ),
    (ensemble.StackingClassifier([("s", svm.SVC()), ("n", naive_bayes.GaussianNB())]), X, LABELS),
    (linear_model.SGDClassifier("log_loss"), X, Y > 1),
    (linear_model.RidgeClassifier(), X, Y > 1),
    (svm.SVC(kernel="linear"), X, LABELS),
    (svm.SVC(kernel="poly", coef0=1), sp.csr_array(X * (X > 0)), Y > 1),
    (svm.SVR(kernel="precomputed"), X @ X.T, Y),
    (KernelRidge(), X, Y),
    (KernelRidge(kernel="rbf"), sp.csr_array(X * (X > 0)), np.c_[Y, -Y]),
    (
        neighbors.KNeighborsClassifier(weights="distance", p=1),
        pd.DataFrame(X).add_prefix("x"),
        LABELS,
    ),
    (decomposition.PCA(3, whiten=True), X.astype("f4"), None),
    (
        make_pipeline(table_steps(remainder="passthrough"), linear_model.LogisticRegression()),
        TABLE,
        Y,
    ),
    (make_pipeline(table_steps(), ensemble.RandomForestRegressor(**FEW)), TABLE, Y),
    (make_pipeline(text.TfidfVectorizer(stop_words="english"), svm.LinearSVC()), TEXTS, LABELS),
    (GridSearchCV(make_pipeline(preprocessing.StandardScaler(), cluster.KMeans()), {}, cv=2), X, Y),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: type(case[0]).__name__)
def test_predictions_are_scikit_learns_and_survive_a_file(case, tmp_path):
    theirs, rows, y = case
    before = pickle.dumps(theirs.fit(rows, y))
    fastml.save(ours := fastml.from_sklearn(theirs), tmp_path / "model")
    assert pickle.dumps(theirs) == before
    is_moved = type(rows) is np.ndarray and (rows != rows.round()).all()
    queries = rows + 0.05 if is_moved else rows
    models = [ours, fastml.load(tmp_path / "model")]
    if np.ndim(y) < 2:
        models.append(fastml.embed.load(tmp_path / "model"))
    for method in methods(theirs):
        expected = getattr(theirs, method)(queries)
        for model in models:
            assert_alike(getattr(model, method)(queries), expected, rows)


def test_trees_cast_to_float32_as_theirs_do():
    random = np.random.default_rng(0)
    for scale in (1e-40, 1e-3, 1, 1.7e9):
        rows = scale * (1 + 1e-5 * random.normal(size=(200, 1))) * random.choice([-1, 1], (200, 1))
        theirs = tree.DecisionTreeRegressor().fit(rows, np.arange(200))
        cuts = theirs.tree_.threshold[theirs.tree_.feature >= 0].astype("f4")
        edges = (cuts + np.spacing(cuts).astype(float) * np.arange(-4, 5)[:, None] / 2).ravel()
        queries = np.r_[0, edges, np.nextafter(edges, -np.inf), np.nextafter(edges, np.inf)][
            :, None
        ]
        assert (fastml.from_sklearn(theirs).predict(queries) == theirs.predict(queries)).all()


def test_a_converted_tree_is_whole():
    theirs = tree.DecisionTreeClassifier(max_depth=4).fit(X, Y)
    ours = fastml.from_sklearn(theirs)
    assert_alike(ours.feature_importances_, theirs.feature_importances_)
    assert_alike(ours.apply(X), theirs.apply(X))
    assert ours.fit(X, Y > 1).get_depth() <= 4


def test_unknown_categories_are_missing_to_a_converted_booster():
    theirs = make(ensemble.HistGradientBoostingRegressor, min_samples_leaf=2).fit(NOMINAL, Y)
    rows = TABLE.assign(town="new").astype({"town": "category", "kind": "category"})
    assert_alike(fastml.from_sklearn(theirs).predict(rows), theirs.predict(rows))


def test_what_cannot_be_converted_is_named():
    class Own(svm.SVR):
        pass

    for model, message in [
        (make_pipeline(preprocessing.Normalizer(), svm.SVR()), "'normalizer'.* Normalizer"),
        (linear_model.SGDClassifier("log_loss"), "probabilities"),
        (linear_model.RANSACRegressor(), "RANSACRegressor"),
        (ensemble.GradientBoostingRegressor(init=svm.SVR(), **FEW), "init"),
        (Own(), "Own"),
    ]:
        with pytest.raises(TypeError, match=message):
            fastml.from_sklearn(model.fit(X, Y))
    with pytest.raises(NotFittedError):
        fastml.from_sklearn(svm.SVR())


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("kind", [preprocessing.MinMaxScaler, preprocessing.StandardScaler])
def test_scalers_round_as_theirs_do_so_that_rows_on_a_cut_keep_their_side(kind, dtype):
    rows = (3 * X + 1).round(1).astype(dtype)
    booster = ensemble.HistGradientBoostingRegressor(max_iter=9, min_samples_leaf=2)
    theirs = make_pipeline(kind(), booster).fit(rows, Y)
    ours = fastml.from_sklearn(theirs)
    for given in (rows, rows.repeat(2, axis=0)[::2].view(np.memmap)):
        assert (ours[0].transform(given) == theirs[0].transform(rows)).all()
    assert_alike(fastml.embed.compiled(ours).predict(rows), theirs.predict(rows))
    assert "_is_converted" not in vars(ours[0].fit(rows))


def test_ties_sparse_weights_and_searches_within_pipelines():
    search = GridSearchCV(linear_model.Ridge(), {"alpha": [1, 9]}, cv=2)
    tied = np.array([[0.0], [0], [1], [1], [2], [2]])
    for theirs, rows in [
        (ensemble.GradientBoostingClassifier(**FEW).fit(tied, [0, 1, 0, 0, 1, 1]), tied),
        (linear_model.SGDRegressor().fit(X, Y).sparsify(), X),
        (make_pipeline(preprocessing.StandardScaler(), search).fit(X, Y), X),
    ]:
        assert_alike(fastml.from_sklearn(theirs).predict(rows), theirs.predict(rows))
    with pytest.raises(TypeError, match="other names"):
        fastml.from_sklearn(cluster.MiniBatchKMeans(2).set_output(transform="pandas").fit(X))
