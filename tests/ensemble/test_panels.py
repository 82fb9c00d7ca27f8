import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
import sklearn
import sklearn.ensemble
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

from fastml import ensemble, linear_model
from fastml._trees import table
from fastml.tree import DecisionTreeClassifier, DecisionTreeRegressor

from ..tree.data import census, problem

X, CODES = problem("gini", 300)
LABELS, WEIGHTS = np.array(list("cab"))[CODES.astype(int)], np.linspace(1, 2, len(X))
CLASSIFIERS = [
    ("linear", LogisticRegression()),
    ("tree", DecisionTreeClassifier(max_depth=4)),
    ("gone", "drop"),
    ("forest", ensemble.RandomForestClassifier(5, random_state=0)),
    ("ada", ensemble.AdaBoostClassifier(n_estimators=5, random_state=0)),
    ("boost", ensemble.HistGradientBoostingClassifier(max_iter=5)),
]
REGRESSORS = [("linear", Ridge()), ("tree", DecisionTreeRegressor(max_depth=4))]


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    ("name", "members", "options", "y"),
    [
        ("VotingClassifier", CLASSIFIERS, {"weights": [1, 2, 9, 1, 1, 1.5]}, LABELS),
        ("VotingClassifier", CLASSIFIERS, {"voting": "soft"}, LABELS),
        ("VotingRegressor", REGRESSORS, {"weights": [1, 3]}, CODES),
        ("StackingClassifier", [*CLASSIFIERS, ("svm", LinearSVC())], {}, LABELS),
        ("StackingClassifier", CLASSIFIERS, {"passthrough": True}, LABELS == "a"),
        ("StackingClassifier", REGRESSORS, {"stack_method": "predict", "cv": 3}, LABELS),
        ("StackingRegressor", REGRESSORS, {"cv": KFold(3, shuffle=True, random_state=0)}, CODES),
    ],
)
def test_scikit_learns_answers(name, members, options, y, store):
    # Two solvers of logistic regression agree only to their tolerance.
    final = (
        {"final_estimator": linear_model.LogisticRegression()}
        if name == "StackingClassifier"
        else {}
    )
    ours, theirs = (
        getattr(library, name)(members, **options, **own).fit(store(X), y, sample_weight=WEIGHTS)
        for library, own in ((ensemble, {}), (sklearn.ensemble, final))
    )
    assert ours.get_params(not final).keys() == theirs.get_params(not final).keys()
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())
    assert ours.named_estimators_.keys() == theirs.named_estimators_.keys()
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y))
    for method in ("predict_proba", "decision_function", "transform"):
        assert hasattr(ours, method) == hasattr(theirs, method)
        if hasattr(ours, method):
            assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-9)


@pytest.mark.parametrize("kind", [ensemble.VotingClassifier, ensemble.StackingClassifier])
def test_trees_share_one_ranking(kind, monkeypatch):
    calls, rank = [], table.rank
    monkeypatch.setattr(table, "rank", lambda *arguments: calls.append(1) or rank(*arguments))
    kind([*CLASSIFIERS, ("bag", ensemble.BaggingClassifier())]).fit(X, LABELS)
    assert len(calls) == 1


@pytest.mark.parametrize("member", [KNeighborsClassifier(1), DecisionTreeClassifier(), LinearSVC()])
def test_a_class_missing_from_a_fold(member):
    rows, y = np.arange(21.0)[:, None], np.array([0] * 10 + [1] + [2] * 10)
    folds = KFold(3, shuffle=True, random_state=0)
    model = ensemble.StackingClassifier([("member", member)], cv=folds).fit(rows, y)
    assert model.transform(rows).shape == model.predict_proba(rows).shape == (21, 3)
    assert model.predict(rows[[0, 20]]).tolist() == [0, 2]


def test_prefit_members_and_several_outputs():
    members = [("tree", DecisionTreeClassifier().fit(X, LABELS))]
    model = ensemble.StackingClassifier(members, cv="prefit").fit(X, LABELS)
    assert model.estimators_[0] is members[0][1] and model.score(X, LABELS) == 1
    y = (X[:, :2] > 0) * 1
    model = ensemble.StackingClassifier(members, KNeighborsClassifier()).fit(X, y)
    assert_array_equal(model.predict(X), y)
    assert_allclose(model.predict_proba(X), y)


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_pipelines_get_the_table_itself(n_jobs):
    encoder = make_column_transformer((OneHotEncoder(), ["job"]), ("passthrough", ["age"]))
    members = [("line", make_pipeline(encoder, LogisticRegression(max_iter=999))), CLASSIFIERS[1]]
    model = ensemble.StackingClassifier(members, n_jobs=n_jobs).fit(*census(600))
    assert model.score(*census(600, seed=1)) > 0.8
    assert model.feature_names_in_.tolist() == ["age", "job", "hours"]


def test_members_are_parameters():
    model = clone(ensemble.VotingRegressor(REGRESSORS))
    grid = {"tree__max_depth": [1, 9], "linear": ["drop", Ridge()]}
    best = GridSearchCV(model, grid).fit(X, np.sin(3 * X[:, 0])).best_params_
    assert best == {"tree__max_depth": 9, "linear": "drop"}


def test_metadata_goes_to_those_that_ask():
    with sklearn.config_context(enable_metadata_routing=True):
        members = [
            (name, Ridge().set_fit_request(sample_weight=asks))
            for name, asks in (("yes", True), ("no", False))
        ]
        model = ensemble.VotingRegressor(members).fit(X, CODES, sample_weight=WEIGHTS)
    for member, weights in zip(model.estimators_, (WEIGHTS, None), strict=True):
        assert_allclose(member.coef_, Ridge().fit(X, CODES, weights).coef_)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (ensemble.VotingRegressor([]), "estimators"),
        (ensemble.VotingRegressor(CLASSIFIERS), "regressor"),
        (ensemble.VotingRegressor(REGRESSORS * 2), "uniquely"),
        (ensemble.VotingRegressor(REGRESSORS, weights=[1]), "weights"),
        (ensemble.StackingRegressor(REGRESSORS, cv=ShuffleSplit()), "partition"),
        (ensemble.StackingRegressor(REGRESSORS, cv="prefit"), "not fitted"),
    ],
)
def test_bad_members_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, CODES)


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, pa.table])
def test_strings_pass_through_to_the_final_estimator(form):
    table, y = form({"kind": ["a", "b", "c"] * 10, "size": np.arange(30.0)}), [0, 1, 0] * 10
    if form is pd.DataFrame:
        table.index = table.index[::-1]
    members, final = [("blind", DummyClassifier())], DecisionTreeClassifier()
    model = ensemble.StackingClassifier(members, final, passthrough=True).fit(table, y)
    assert model.predict(table).tolist() == y
