"""Pickles of each format version must open in every later release.

`python -m tests.test_saved_models NAME` saves the models that this version's files lack, in
a new file. Never rewrite one.
"""

import copy
import pickle
import pickletools
import sys
from functools import cache
from operator import methodcaller
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from fastml import (
    decomposition,
    ensemble,
    impute,
    linear_model,
    mixture,
    naive_bayes,
    neural_network,
    preprocessing,
    reinforcement,
    svm,
    tree,
)
from fastml._core.estimator import FORMAT_VERSION
from fastml.cluster import FuzzyCMeans, KMeans, MeanShift
from fastml.feature_extraction import text
from fastml.kernel_ridge import KernelRidge
from fastml.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors

from .helpers import public_objects

FOLDER = Path(__file__).parent / "saved"
X = np.arange(60.0).reshape(20, 3) ** 2 % 17
TABLE = pd.DataFrame(X, columns=["a", "b", "c"])

MIXED = TABLE.assign(b=list("xyzw") * 5, c=TABLE.c.where(TABLE.c > 2))


def tree_models():
    found = {}
    for role, method in [("Classifier", "predict_proba"), ("Regressor", "predict")]:
        single, y = getattr(tree, f"DecisionTree{role}"), np.arange(20) % 3
        members = [("small", single(max_depth=2)), ("full", single())]
        few = {"n_estimators": 3, "random_state": 0}
        options = {
            "RandomForest": few,
            "Bagging": few | {"max_features": 2},
            "AdaBoost": few,
            "HistGradientBoosting": {"max_iter": 3, "min_samples_leaf": 2},
            "Voting": {"estimators": members} | ({"voting": "soft"} if "proba" in method else {}),
            # A final estimator of ours, since scikit-learn's pickles do not last.
            "Stacking": {"estimators": members, "final_estimator": single()},
        }
        unfitted = [getattr(ensemble, name + role)(**own) for name, own in options.items()]
        for model in [single(), *unfitted]:
            found[type(model).__name__] = model.fit(MIXED, y), methodcaller(method, MIXED)
    return found


def multiway_models():
    y = (X[:, 0] > 5) + 1 * (X[:, 1] > 8)
    boosted = tree.C50Classifier(trials=3, rules=True, costs={(0, 1): 3})
    return {
        type(model).__name__: (model.fit(MIXED, y), methodcaller("predict_proba", MIXED))
        for model in (tree.ID3Classifier(), tree.C45Classifier(), boosted)
    }


def kernel_models():
    y, decide = np.arange(20) % 3, methodcaller("decision_function", X)
    predict = methodcaller("predict", X)
    return {
        "svc": (svm.SVC().fit(X, y), decide),
        "sparse svc": (svm.SVC(kernel="poly").fit(sp.csr_array(X), y > 0), decide),
        "linear kernel": (svm.SVC(kernel="linear").fit(X, y), decide),
        "svr": (svm.SVR().fit(X, y), predict),
        "given kernel": (
            svm.SVR(kernel="precomputed").fit(X @ X.T, y),
            methodcaller("predict", X @ X.T),
        ),
        "linear svc": (svm.LinearSVC().fit(X, y), decide),
        "linear svr": (svm.LinearSVR().fit(X, y), predict),
        "mean shift": (MeanShift(bandwidth=6).fit(X), predict),
    }


def moment_models():
    y, found = np.arange(20) % 3, {}
    for family in (linear_model, naive_bayes):
        for name in family.__all__:
            rows = MIXED if name in ("MixedNB", "CategoricalNB") else X
            model = getattr(family, name)().fit(rows, y + (name == "GammaRegressor"))
            method = next(
                m for m in ("predict_proba", "decision_function", "predict") if hasattr(model, m)
            )
            found[name] = model, methodcaller(method, rows)
    # What partial_fit goes on from is saved too.
    found["GaussianNB"] = found["GaussianNB"][0], lambda m: copy.deepcopy(m).partial_fit(X, y).var_
    return found | {
        "PCA": (
            decomposition.PCA(2).fit(X),
            lambda m: copy.deepcopy(m).partial_fit(X).transform(X),
        ),
        "mixture": (mixture.GaussianMixture(2, random_state=0).fit(X), methodcaller("score", X)),
        "Bayesian mixture": (
            mixture.BayesianGaussianMixture(n_components=2, random_state=0).fit(X),
            methodcaller("score", X),
        ),
        "categorical mixture": (
            mixture.CategoricalMixture(2, random_state=0).fit(MIXED),
            methodcaller("score", MIXED),
        ),
        "fuzzy": (FuzzyCMeans(3, random_state=0).fit(X), methodcaller("predict_proba", X)),
        "filter": (decomposition.CorrelationFilter(0.1).fit(X), methodcaller("transform", X)),
        "kernel ridge": (KernelRidge(kernel="rbf").fit(X, y), methodcaller("predict", X)),
    }


def stepping_models():
    y, found = np.arange(20) % 3, {}
    for name in neural_network.__all__:
        model = getattr(neural_network, name)(
            hidden_layer_sizes=3, batch_size=8, tol=9, random_state=0
        )
        found[name] = model.fit(X, y), lambda m: copy.deepcopy(m).partial_fit(X, y).coefs_[0]
    P = sp.csr_array(np.eye(3)[[0, 1, 1, 2, 2, 0]])
    mdp = reinforcement.MDP(P, X[:3, :2], 0.9, terminal=[2])
    agent = reinforcement.QLearning(n_steps=50, random_state=0).fit(mdp)
    return found | {
        "MDP": (mdp, lambda m: m.solve(tol=1e-11).values),
        "MDP solution": (mdp.solve(), lambda m: m.q),
        "QLearning": (agent, lambda m: copy.deepcopy(m).partial_fit([(0, 1, 1, 1, 0)]).q_),
    }


def grouped_models_and_agents():
    groups, states = list("abcd") * 5, [0, 1, 2]
    mixed = linear_model.MixedLinearRegression([1]).fit(
        X, np.arange(20) % 4 * X[:, 1] + X[:, 0] ** 2 / 9, groups
    )
    process = reinforcement.ContinuousTimeMDP(X[:6].reshape(3, 2, 3), X[:3, :2], 0.5)
    options = {"n_steps": 200, "max_episode_steps": 9, "random_state": 0}
    return {
        "grouped": (mixed, lambda m: np.append(m.predict(X, groups), m.standard_errors_)),
        "MDP in continuous time": (process, lambda m: m.solve(tol=1e-11).q),
        "DynaQ": (
            reinforcement.DynaQ(**options).fit(process),
            lambda m: np.append(m.predict(states), m.transitions_.toarray()),
        ),
        "Reinforce": (
            reinforcement.Reinforce(**options).fit(process),
            methodcaller("predict_proba", states),
        ),
    }


def transformers():
    def used_on(rows):
        return lambda model: sp.csr_array(model.transform(rows)).toarray()

    texts, found = ["aa bb", "bb cc cc"], {}
    for model, rows in [
        (preprocessing.StandardScaler(), X),
        (preprocessing.MinMaxScaler(), X),
        (preprocessing.OneHotEncoder(max_categories=3, drop="first"), MIXED),
        (preprocessing.OrdinalEncoder(max_categories=3), MIXED),
        (preprocessing.TableEncoder(max_categories=3), MIXED),
        (impute.SimpleImputer(add_indicator=True), MIXED[["a", "c"]]),
        (text.CountVectorizer(), texts),
        (text.TfidfVectorizer(), texts),
        (text.TfidfTransformer(), X),
    ]:
        found[type(model).__name__] = model.fit(rows), used_on(rows)
    return found


@cache
def models():
    """Return fitted models by name, each with a function that uses all its state."""
    return (
        tree_models()
        | multiway_models()
        | kernel_models()
        | moment_models()
        | stepping_models()
        | grouped_models_and_agents()
        | transformers()
        | {
            "kmeans": (KMeans(3, random_state=0).fit(TABLE), lambda m: m.transform(TABLE)),
            "tree": (NearestNeighbors(p=3).fit(X), lambda m: m.kneighbors()),
            "sparse": (
                KNeighborsClassifier(metric="cosine").fit(sp.csr_array(X), ["a", "b"] * 10),
                lambda m: m.predict_proba(X) + (m.predict(X) == "a")[:, None],
            ),
            "precomputed": (
                KNeighborsRegressor(metric="precomputed").fit(X @ X.T, X),
                lambda m: m.predict(None),
            ),
        }
    )


def saved(version):
    files = FOLDER.glob(f"format-{version}[.-]*")
    return {name: pair for file in files for name, pair in pickle.loads(file.read_bytes()).items()}


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_released_formats_open(version):
    for name, (model, expected) in saved(version).items():
        assert_allclose(models()[name][1](model), expected, rtol=1e-12)


def test_every_estimator_has_a_saved_model():
    kinds = {kind for kind in public_objects() if hasattr(kind, "fit")}
    assert kinds <= {type(model) for model, _ in saved(FORMAT_VERSION).values()}


def test_pickles_name_only_public_classes():
    content = pickle.dumps([model for model, _ in models().values()])
    words = {word for _, word, _ in pickletools.genops(content) if isinstance(word, str)}
    modules = {word for word in words if word.startswith("fastml")}
    assert modules == {type(model).__module__ for model, _ in models().values()}
    assert not any("._" in module for module in modules)


def test_copies_answer_alike():
    for model, use in models().values():
        assert_allclose(use(copy.deepcopy(model)), use(model), rtol=0)


def test_a_newer_format_is_refused():
    state = {**KMeans().__getstate__(), "_format_version": FORMAT_VERSION + 1}
    with pytest.raises(ValueError, match="newer fastml"):
        KMeans().__setstate__(state)


if __name__ == "__main__":
    new = {name: pair for name, pair in models().items() if name not in saved(FORMAT_VERSION)}
    with (FOLDER / f"format-{FORMAT_VERSION}-{sys.argv[1]}.pickle").open("xb") as file:
        pickle.dump({name: (model, use(model)) for name, (model, use) in new.items()}, file, 4)
