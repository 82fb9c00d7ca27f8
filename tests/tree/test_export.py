import io
import re

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from sklearn.datasets import load_diabetes

from fastml.tree import DecisionTreeClassifier, DecisionTreeRegressor, export_graphviz, export_text

from .data import census, problem

DOT_STRING = r'"(?:[^"\\\n]|\\.)*"'


@pytest.mark.parametrize("options", [{}, {"max_depth": 1, "show_weights": True, "spacing": 2}])
@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "DecisionTreeRegressor"])
def test_text_is_scikit_learns(name, options):
    X, y = load_diabetes(return_X_y=True, scaled=False)
    y = y // 100
    ours = globals()[name](max_depth=3, min_samples_leaf=30).fit(X.astype("f4"), y)
    theirs = getattr(sklearn.tree, name)(max_depth=3, min_samples_leaf=30).fit(X, y)
    assert export_text(ours, **options) == sklearn.tree.export_text(theirs, **options)


def test_columns_categories_and_classes_are_named():
    model = DecisionTreeClassifier(max_depth=2).fit(*census(3000))
    for shown in (export_text(model), export_graphviz(model)):
        assert "age <= " in shown and "in {job 3, job 6, job 9, (missing)}" in shown
        assert "rich" in shown


def test_small_thresholds_do_not_read_as_zero():
    model = DecisionTreeRegressor().fit([[1e-9], [3e-9]], [0, 1])
    assert "feature_0 <= 2.00e-09" in export_text(model)


@pytest.mark.parametrize("special_characters", [False, True])
def test_users_text_stays_text(special_characters):
    nasty = 'a"] ; 9 [label="<b>&amp;\\N\n\\'
    table = pd.DataFrame({nasty: [nasty, "b", "b"]})
    model = DecisionTreeClassifier().fit(table, [nasty, "c", "c"])
    dot = export_graphviz(model, special_characters=special_characters, fontname=nasty)
    plain = DecisionTreeClassifier().fit(pd.DataFrame({"a": list("abb")}), list("acc"))
    assert re.sub(DOT_STRING, "", dot) == re.sub(DOT_STRING, "", export_graphviz(plain))
    assert "&amp;amp;\\\\N\\\\n\\\\" in dot
    assert len(export_text(model).splitlines()) == 4


@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_every_option_and_destination(kind, n_outputs, tmp_path):
    model = kind(max_depth=3).fit(*problem("gini", 200, n_outputs=n_outputs, gaps=True))
    flags = "filled leaves_parallel node_ids proportion rotate rounded special_characters"
    options = dict.fromkeys(flags.split(), True) | {"max_depth": 1, "label": "root"}
    dot, stream = export_graphviz(model, **options), io.StringIO()
    export_graphviz(model, stream, **options)
    export_graphviz(model, tmp_path / "tree.dot", **options)
    assert dot == stream.getvalue() == (tmp_path / "tree.dot").read_text(encoding="utf-8")
    n_shown = np.count_nonzero(model.tree_.compute_node_depths() <= 3)
    assert (dot.count("fillcolor"), dot.count("->"), dot.count("samples")) == (
        n_shown,
        n_shown - 1,
        1,
    )


@pytest.mark.parametrize("export", [export_text, export_graphviz])
def test_bad_arguments_are_named(export):
    model = DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    for name, value in (("feature_names", ["a", "b"]), ("class_names", "ab"), ("max_depth", -1)):
        with pytest.raises(ValueError, match=name):
            export(model, **{name: value})
    with pytest.raises(ValueError, match="not fitted"):
        export(DecisionTreeClassifier())
