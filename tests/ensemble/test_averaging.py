import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.ensemble
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from fastml.ensemble import (
    BaggingClassifier,
    BaggingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from fastml.tree import DecisionTreeClassifier, DecisionTreeRegressor

from ..tree.data import census, problem

X, LABELS = problem("gini", 500)
VALUES = problem("squared_error", 500)[1]
KINDS = [RandomForestClassifier, RandomForestRegressor, BaggingClassifier, BaggingRegressor]


def answer(model, rows=X):
    return getattr(model, "predict_proba", model.predict)(rows)


@pytest.mark.parametrize("weights", [None, np.linspace(1, 3, len(X))])
@pytest.mark.parametrize("max_samples", [None, 0.4])
def test_a_forest_is_scikit_learns_where_nothing_ties(weights, max_samples):
    options = {
        "max_depth": 2,
        "min_samples_leaf": 20,
        "max_samples": max_samples,
        "oob_score": True,
    }
    ours, theirs = (
        kind(40, random_state=0, **options).fit(X.astype("f4"), VALUES, weights)
        for kind in (RandomForestRegressor, sklearn.ensemble.RandomForestRegressor)
    )
    assert_array_equal(ours.estimators_samples_, theirs.estimators_samples_)
    assert_allclose(ours.oob_prediction_, theirs.oob_prediction_)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_)
    assert_array_equal(ours.apply(X), theirs.apply(X))
    (found, starts), (expected, their_starts) = (m.decision_path(X) for m in (ours, theirs))
    assert_array_equal(found.toarray(), expected.toarray())
    assert_array_equal(starts, their_starts)


@pytest.mark.parametrize("member", [LogisticRegression(), KNeighborsClassifier(), SVC(), Ridge()])
@pytest.mark.parametrize(
    "options",
    [
        {"oob_score": True, "n_estimators": 40},
        {"max_features": 2, "bootstrap": False, "max_samples": 0.5},
        {"bootstrap_features": True},
    ],
)
def test_bagging_is_scikit_learns(member, options):
    name = "BaggingRegressor" if isinstance(member, Ridge) else "BaggingClassifier"
    ours, theirs = (
        kind(member, random_state=0, **options).fit(X[:200], LABELS[:200])
        for kind in (globals()[name], getattr(sklearn.ensemble, name))
    )
    assert_allclose(answer(ours), answer(theirs))
    assert_array_equal(ours.estimators_features_, theirs.estimators_features_)
    assert getattr(ours, "oob_score_", 0) == pytest.approx(getattr(theirs, "oob_score_", 0))
    assert hasattr(ours, "decision_function") == hasattr(theirs, "decision_function")
    if hasattr(ours, "decision_function"):
        assert_allclose(ours.decision_function(X), theirs.decision_function(X))


@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize("voting", ["soft", "hard"])
def test_a_forest_is_the_mean_of_its_members(voting, n_outputs):
    rows, y = problem("gini", 300, n_outputs=n_outputs, gaps=True)
    options = {"min_samples_leaf": 4, "oob_score": True, "random_state": 0}
    forest = RandomForestClassifier(40, voting=voting, **options).fit(rows, y)
    each = np.array(
        [np.reshape(m.predict_proba(rows), (n_outputs, -1, 3)) for m in forest.estimators_]
    )
    each = np.eye(3)[each.argmax(axis=3)] if voting == "hard" else each
    assert_allclose(np.reshape(forest.predict_proba(rows), each.shape[1:]), each.mean(axis=0))
    is_out = np.array([np.bincount(s, minlength=300) == 0 for s in forest.estimators_samples_])
    expected = (each * is_out[:, None, :, None]).sum(axis=0) / is_out.sum(axis=0)[:, None]
    assert_allclose(forest.oob_decision_function_, expected.transpose(1, 2, 0).squeeze())


def test_bagged_trees_answer_on_their_own_columns():
    table, labels = census(300)
    model = BaggingClassifier(max_features=2, random_state=0).fit(table, labels)
    each = [
        member.predict_proba(table.iloc[:, own] if member.categories_ else table.to_numpy()[:, own])
        for member, own in zip(model.estimators_, model.estimators_features_, strict=True)
    ]
    assert_allclose(model.predict_proba(table), np.mean(each, axis=0))


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(random_state=0),
        BaggingClassifier(n_estimators=30, random_state=0),
        BaggingClassifier(KNeighborsClassifier(1), 30, random_state=0),
    ],
)
def test_a_class_missing_from_a_draw(model):
    rows, y = np.arange(21.0)[:, None], np.array([0] * 10 + [1] + [2] * 10)
    shares = model.fit(rows, y).predict_proba(rows)
    assert shares.shape == (21, 3)
    assert_allclose(shares.sum(axis=1), 1)
    assert_array_equal(shares.argmax(axis=1), y)


@pytest.mark.parametrize("kind", KINDS)
def test_a_warm_start_goes_on_as_if_unbroken(kind):
    table, y = census(400)[0], LABELS[:400]
    warm = kind(n_estimators=12, warm_start=True, random_state=0).fit(table, y)
    warm = (
        pickle.loads(pickle.dumps(warm)).set_params(n_estimators=35, oob_score=True).fit(table, y)
    )
    cold = kind(n_estimators=35, oob_score=True, random_state=0).fit(table, y)
    assert_array_equal(answer(warm, table), answer(cold, table))
    assert warm.oob_score_ == cold.oob_score_
    with pytest.raises(ValueError, match="n_estimators"):
        warm.set_params(n_estimators=3).fit(table, y)
    assert not hasattr(cold.set_params(oob_score=False).fit(table, y), "oob_score_")


def test_a_warm_start_keeps_its_categories_and_classes():
    first, second = pd.DataFrame({"c": list("bc") * 9}), pd.DataFrame({"c": list("ab") * 9})
    forest = RandomForestClassifier(9, warm_start=True, random_state=0).fit(first, [0, 1] * 9)
    forest.set_params(n_estimators=12).fit(second, [1, 0] * 9)
    assert forest.predict(first[:2]).tolist() == [0, 1]
    with pytest.raises(ValueError, match="classes_"):
        forest.set_params(n_estimators=13).fit(first, [0, 2] * 9)


def test_edits_to_the_members_take_effect():
    forest = RandomForestRegressor(10, random_state=0).fit(X, VALUES)
    for members in (
        forest.estimators_[:3],
        [member.prune(0.1) for member in forest.estimators_],
        [
            DecisionTreeRegressor().fit(X, -VALUES),
            sklearn.tree.DecisionTreeRegressor().fit(X, LABELS),
        ],
    ):
        forest.estimators_[:] = members
        assert_allclose(forest.predict(X), np.mean([m.predict(X) for m in members], axis=0))


@pytest.mark.parametrize("kind", KINDS)
def test_weight_0_is_the_row_removed(kind):
    kept = np.arange(len(X)) % 3 > 0
    found = kind(random_state=0).fit(X, LABELS, kept * 2.0)
    assert_array_equal(answer(found), answer(kind(random_state=0).fit(X[kept], LABELS[kept])))


def test_rows_that_every_member_drew_are_not_scored():
    with pytest.warns(UserWarning, match="OOB"):
        forest = RandomForestRegressor(2, oob_score=True, random_state=0).fit(X, 100 + X[:, 0])
    assert np.isnan(forest.oob_prediction_).any() and forest.oob_score_ > 0.99


@pytest.mark.parametrize("rule", ["balanced", "balanced_subsample"])
def test_balanced_classes_weigh_alike(rule):
    forest = RandomForestClassifier(class_weight=rule, random_state=0).fit(X, X[:, 0] > 1)
    assert_allclose(
        np.mean([m.tree_.value[0, 0] for m in forest.estimators_], axis=0), 0.5, atol=0.02
    )


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_max_bins_limits_the_thresholds(store):
    forest = RandomForestRegressor(20, max_bins=8, random_state=0).fit(store(X), VALUES)
    used = np.unique(
        np.concatenate([m.tree_.threshold[m.tree_.feature == 0] for m in forest.estimators_])
    )
    assert_allclose(used, np.quantile(X[:, 0], np.arange(1, 8) / 8, method="averaged_inverted_cdf"))
    assert forest.score(X, VALUES) > 0.6


def test_ties_between_features_are_shared_out():
    forest = RandomForestRegressor(200, max_depth=1, random_state=0).fit(X[:, [0, 0]], VALUES)
    assert_allclose(forest.feature_importances_, 0.5, atol=0.12)


def test_members_may_read_text_and_run_in_processes():
    texts, y = ["good film", "bad film", "good book", "bad book"] * 9, [1, 0] * 18
    member = make_pipeline(CountVectorizer(), MultinomialNB())
    one, two = (
        BaggingClassifier(member, random_state=0, n_jobs=n).fit(texts, y) for n in (None, 2)
    )
    assert one.predict(["bad", "good"]).tolist() == [0, 1]
    assert_array_equal(one.predict_proba(texts), two.predict_proba(texts))


def test_a_subclass_of_our_tree_keeps_its_own_behaviour():
    class Contrary(DecisionTreeClassifier):
        def predict_proba(self, X):
            return super().predict_proba(X)[:, ::-1]

    assert BaggingClassifier(Contrary()).fit(X, X[:, 0] > 0).score(X, X[:, 0] > 0) < 0.05
