import copy
import gc
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_array_equal

from fastml import cluster, ensemble, impute, linear_model, preprocessing, svm, tree
from fastml.neural_network import MLPRegressor

from ..helpers import AWKWARD_KINDS, awkward_rows, general_route, make
from .zoo import OF_ARRAYS, X, Y, assert_alike, fitted, methods


def general(model, method, rows):
    with general_route():
        return getattr(model, method)(rows)


def python_calls(call):
    names = []
    sys.setprofile(lambda frame, event, _: event == "call" and names.append(frame.f_code.co_name))
    try:
        call()
    finally:
        sys.setprofile(None)
    return names


@pytest.mark.parametrize("name", OF_ARRAYS)
def test_small_calls_go_straight_to_the_kernels_and_answer_as_large_ones(name):
    model, rows = fitted(name)
    for method in methods(model):
        for own in (rows[:1], rows[3:70:2], rows[:5].astype("f4")):
            found, expected = getattr(model, method)(own), general(model, method, own)
            assert (type(found), found.dtype) == (type(expected), expected.dtype)
            assert_alike(found, expected, own)
        if isinstance(found, np.ndarray):
            assert len(python_calls(lambda m=method: getattr(model, m)(rows[:1]))) <= 8


def edits_of(model):
    """Yield functions that each change one fitted array where it lies."""
    for name, value in vars(model).items():
        parts = value if isinstance(value, list) else [value]
        for k, part in enumerate(parts[:2] if name.endswith("_") else ()):
            if isinstance(part, np.ndarray) and part.dtype.kind == "f" and part.flags.writeable:
                yield name, k if isinstance(value, list) else ...


@pytest.mark.parametrize("name", OF_ARRAYS)
def test_an_edit_in_place_does_what_it_does_on_the_general_route(name):
    model, rows = copy.deepcopy(fitted(name))

    def outcome(call):
        try:
            return call()
        except ValueError as error:
            return np.array(str(error))

    for attribute, k in list(edits_of(model)):
        for method in methods(model):
            outcome(lambda m=method: getattr(model, m)(rows[:4]))
        getattr(model, attribute)[k].flat[::2] *= 1.3
        for method in methods(model):
            found = outcome(lambda m=method: getattr(model, m)(rows[:4]))
            assert_alike(found, outcome(lambda m=method: general(model, m, rows[:4])), rows)


def test_replaced_attributes_parameters_and_members_take_effect():
    line, forest = linear_model.Ridge().fit(X, Y), make(ensemble.RandomForestRegressor).fit(X, Y)
    vote, network = make(ensemble.VotingRegressor).fit(X, Y), make(MLPRegressor).fit(X, Y)
    stump = tree.DecisionTreeRegressor(max_depth=1).fit(X, -Y)
    for model, edit in [
        (line, lambda: setattr(line, "coef_", -line.coef_)),
        (line, lambda: vars(line).update(intercept_=7.0)),
        (line, lambda: line.fit(X, 2 * Y)),
        (forest, forest.estimators_.pop),
        (forest, lambda: forest.estimators_.__setitem__(0, stump)),
        (forest, lambda: forest.estimators_[1].fit(X, 9 * Y + 1)),
        (forest, lambda: setattr(forest.estimators_[2], "tree_", stump.tree_)),
        (vote, lambda: vote.set_params(weights=[1, 9])),
        (vote, lambda: vote.weights.reverse()),
        (vote, lambda: vote.estimators_[0].fit(X, -Y)),
        (network, lambda: network.set_params(activation="tanh")),
        (network, lambda: network.partial_fit(X, Y)),
    ]:
        before = model.predict(X[:40])
        edit()
        for _ in range(2):
            assert_alike(model.predict(X[:40]), general(model, "predict", X[:40]))
        assert (model.predict(X[:40]) != before).any()


def test_bad_rows_get_the_general_errors_and_warnings():
    model = linear_model.Ridge().fit(pd.DataFrame(X).add_prefix("x"), Y)
    with pytest.warns(UserWarning, match="valid feature names") as caught:
        model.predict(X[:1])
    assert [own.filename for own in caught] == [__file__]
    del model.feature_names_in_
    for bad, message in [(np.nan, "NaN in row 1, column 8"), (np.inf, "infinity"), (1e101, "1e")]:
        with pytest.raises(ValueError, match=message):
            model.predict(np.where(X[:2] == X[1, 8], bad, X[:2]))
    for rows, message in [(X[:1, 1:], "8 features"), (X[0], "2D"), (X[:0], "empty")]:
        with pytest.raises(ValueError, match=message):
            model.predict(rows)


def test_set_output_still_applies():
    scaler = preprocessing.StandardScaler().fit(X)
    assert type(scaler.transform(X[:1])) is np.ndarray
    with sklearn.config_context(transform_output="pandas"):
        assert type(scaler.transform(X[:1])) is pd.DataFrame
    for wanted, kind in [("default", np.ndarray), ("pandas", pd.DataFrame)]:
        assert type(scaler.set_output(transform=wanted).transform(X[:1])) is kind


def test_a_subclass_that_answers_otherwise_is_not_bypassed():
    class Contrary(tree.DecisionTreeClassifier):
        def predict_proba(self, X):
            return 1 - super().predict_proba(X)

    assert_array_equal(Contrary().fit(X, Y > 1).predict(X), Y <= 1)


@pytest.mark.parametrize("kind", AWKWARD_KINDS)
def test_awkward_rows_get_the_general_routes_answers(kind):
    rows = awkward_rows(kind, 90, 11, 0)
    means = cluster.KMeans(9).fit(X[:, :2])
    means.cluster_centers_, means.n_features_in_ = rows[:33].copy(), 11
    assert_array_equal(means.predict(rows), general(means, "predict", rows))
    for model in (tree.DecisionTreeRegressor(), svm.SVR()):
        model.fit(rows, np.arange(90) % 7)
        assert_alike(model.predict(rows), general(model, "predict", rows))


def test_threads_share_a_model():
    model = make(ensemble.RandomForestClassifier).fit(X, Y)
    expected = general(model, "predict_proba", X)

    def work(seed):
        picks = np.random.default_rng(seed).integers(len(X), size=3000)
        return all((model.predict_proba(X[i : i + 1]) == expected[i]).all() for i in picks)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(4)))


def test_a_model_that_has_answered_is_freed_without_the_collector():
    gc.disable()
    try:
        for kind in (ensemble.VotingRegressor, ensemble.RandomForestRegressor, linear_model.Ridge):
            (model := make(kind, n_jobs=1).fit(X, Y)).predict(X[:1])
            reference = weakref.ref(model)
            del model
            assert reference() is None
    finally:
        gc.enable()


def test_lists_labels_and_infinite_fills_are_as_on_the_general_route():
    stack = ensemble.StackingClassifier([("tree", tree.DecisionTreeClassifier())]).fit(
        X, 1 * (Y > 1)
    )
    listed = linear_model.Ridge().fit(X, X[:, :2])
    listed.coef_ = listed.coef_.tolist()
    for edit in (0, 1):
        stack.classes_ += 7 * edit
        listed.coef_[0][0] -= 50 * edit
        for model in (stack, listed):
            assert_alike(model.predict(X[:4]), general(model, "predict", X[:4]))
    filler = impute.SimpleImputer(strategy="constant", fill_value=np.inf).fit(X[:, :1])
    assert filler.transform(np.array([[np.nan]])) == np.inf
