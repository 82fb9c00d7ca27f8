import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import fastml
from fastml import _compare, cluster, ensemble, linear_model, neighbors, preprocessing, tree
from fastml.feature_extraction.text import TfidfVectorizer

from .helpers import blobs

X, Y = blobs(200, 4)


@pytest.fixture(autouse=True)
def few_rounds(monkeypatch):
    monkeypatch.setattr(_compare, "_BUDGET", 0)


@pytest.mark.parametrize(
    ("model", "rows", "y"),
    [
        (make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression(C=9)), X, Y),
        (GridSearchCV(linear_model.Ridge(n_jobs=1), {"alpha": [1, 99]}), X, Y),
        (cluster.KMeans(5, random_state=0), X, None),
        (neighbors.NearestNeighbors(), X, None),
        (TfidfVectorizer(), [f"word{k} w{k % 7}" for k in Y], None),
    ],
)
def test_counterparts_agree_and_the_model_is_left_alone(model, rows, y, capsys):
    found = fastml.compare(model, rows, y)
    assert found.agreement == pytest.approx(1)
    assert found.score is None or found.score[0] == pytest.approx(found.score[1])
    assert f"{1000 * found.fit[1]:.2f} ms" in capsys.readouterr().out
    assert not [name for name in vars(model) if name.endswith("_")]


def test_the_counterpart_is_all_scikit_learns_and_may_disagree():
    theirs = _compare._counterpart(
        ensemble.BaggingRegressor(tree.DecisionTreeRegressor(max_depth=2))
    )
    assert type(theirs.estimator).__module__.startswith("sklearn")
    assert (theirs.estimator.max_depth, theirs.n_jobs) == (2, -1)
    noise = np.random.default_rng(0).random(len(X)) > 0.5
    assert (
        fastml.compare(
            tree.DecisionTreeClassifier(splitter="random", random_state=0), X, noise
        ).agreement
        < 0.9
    )


def test_what_scikit_learn_lacks_is_named():
    with pytest.raises(TypeError, match="no FuzzyCMeans"):
        fastml.compare(cluster.FuzzyCMeans(), X)
    with pytest.raises(TypeError, match="'max_bins'"):
        fastml.compare(ensemble.RandomForestClassifier(max_bins=9), X, Y)


def test_what_only_scikit_learn_refuses_is_said_to_be_so():
    table = pd.DataFrame({"sky": ["sun", "fog"] * 9})
    with pytest.raises(ValueError, match="scikit-learn cannot"):
        fastml.compare(fastml.tree.DecisionTreeClassifier(), table, [0, 1] * 9)
