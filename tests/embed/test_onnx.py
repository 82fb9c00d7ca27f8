import json

import numpy as np
import onnx
import onnxruntime
import pytest

from fastml import embed, ensemble, linear_model, tree

from .zoo import CASES, TABLE, TEXTS, X, Y, assert_alike, fitted, methods

LEFT_OUT = [
    name
    for name, (model, rows, _) in CASES.items()
    if rows is TEXTS or "Neigh" in repr(model) or "Tfidf" in name
]
LEFT_OUT += [name for name in CASES if name.removeprefix("raw-").startswith(("ID3", "C45", "C50"))]


def run(graph, rows):
    onnx.checker.check_model(graph, full_check=True)
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    dtype = onnx.helper.tensor_dtype_to_np_dtype(graph.graph.input[0].type.tensor_type.elem_type)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, {"X": rows.astype(dtype)}), strict=True))


@pytest.mark.parametrize("name", [name for name in CASES if name not in LEFT_OUT])
def test_onnx_runtime_answers_as_the_model_does(name):
    model, rows = fitted(name)
    found = run(embed.to_onnx(model), embed.compiled(model).encode(rows))
    assert list(found) == methods(model)
    for method, answer in found.items():
        assert_alike(answer, getattr(model, method)(rows), rows)


@pytest.mark.parametrize("name", LEFT_OUT)
def test_what_is_left_out_is_refused(name):
    with pytest.raises(TypeError, match=r"neighbours or text|multi-way trees"):
        embed.to_onnx(fitted(name)[0])


def test_precision_is_the_models_own():
    for dtype in (np.float32, np.float64):
        model = linear_model.Ridge().fit(X.astype(dtype), Y)
        assert run(embed.to_onnx(model), X)["predict"].dtype == dtype
    stamps = 1.7e9 + np.arange(4.0)[:, None]
    model = tree.DecisionTreeClassifier().fit(stamps, [0, 1, 0, 1])
    assert run(embed.to_onnx(model), stamps)["predict"].tolist() == [0, 1, 0, 1]
    # A midpoint of neighbouring float32 values must not be rounded up to the higher.
    close = (1 + 2.0**-23 * np.arange(4))[:, None]
    model = tree.DecisionTreeClassifier().fit(close, [0, 1, 0, 1])
    assert run(embed.to_onnx(model, np.float32), close)["predict"].tolist() == [0, 1, 0, 1]


def test_categories_are_listed_and_unknown_ones_go_their_way():
    model = ensemble.RandomForestRegressor(9, random_state=0).fit(TABLE, Y)
    graph, rows = embed.to_onnx(model), TABLE.assign(town="new", kind=None)
    metadata = {entry.key: json.loads(entry.value) for entry in graph.metadata_props}
    assert metadata["categories"]["town"] == list("abcde")
    assert_alike(run(graph, embed.compiled(model).encode(rows))["predict"], model.predict(rows))
