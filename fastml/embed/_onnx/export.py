"""The public function."""

import json
from contextlib import suppress
from typing import Any

import numpy as np

from ... import __version__
from ..._core.parameters import refuse
from ..._core.staging.kinds import kind_of
from ..._core.staging.plan import METHODS, Plan, UnsupportedError
from .._predictor import compiled

_OPERATOR_SETS = {"": 21, "ai.onnx.ml": 5}


def _own_type(model: Any) -> type:
    """Return float32 if that is what a lone estimator's weights are."""
    names = "coef_", "components_", "cluster_centers_", "theta_", "means_", "_vectors", "coefs_"
    found = (vars(model).get(name) for name in names if hasattr(model, "__dict__"))
    firsts = (own[0] if isinstance(own, list | tuple) else own for own in found)
    return (
        np.float32 if any(getattr(own, "dtype", 0) == np.float32 for own in firsts) else np.float64
    )


def _output(plan: Plan, graph: Any, found: str) -> tuple[str, np.dtype]:
    from onnx import numpy_helper

    found = graph("Squeeze", found, [1]) if plan.is_flat else found
    if not isinstance(plan.result, np.ndarray):
        is_whole = plan.result.kind in "iu"
        return (
            (graph.cast(found, np.int64), np.dtype(np.int64)) if is_whole else (found, graph.dtype)
        )
    if plan.result.dtype.kind not in "biufUSO":
        raise UnsupportedError(f"ONNX has no type for labels of {plan.result.dtype}.")
    labels = plan.result if plan.result.dtype.kind in "biuf" else plan.result.astype(object)
    tensor = graph.constant(numpy_helper.from_array(labels))
    return graph("Gather", tensor, graph.cast(found, np.int64)), labels.dtype


def to_onnx(model: Any, dtype: Any = None) -> Any:
    """Return a model as ONNX, for hosts without Python. It needs the extra `onnx`.

    Parameters
    ----------
    model : fitted estimator, Pipeline, search or Predictor
        What `compiled` takes, but for nearest neighbours, models of texts and multi-way trees.
    dtype : {float32, float64}, optional
        The type of the input and of all arithmetic. By default it is that of the model's
        weights, which for trees is float64.

    Returns
    -------
    onnx.ModelProto
        Its input `X` has rows as `Predictor.encode` gives them, and it does not check them. It has
        an output for each of `predict`, `predict_proba`, `decision_function` and `transform` that
        the model has. Its metadata lists the `features` and the `categories`, as JSON.

    Examples
    --------
    >>> import numpy as np
    >>> import onnxruntime
    >>> from fastml import embed, tree
    >>> graph = embed.to_onnx(tree.DecisionTreeClassifier().fit([[0], [1]], ["no", "yes"]))
    >>> session = onnxruntime.InferenceSession(graph.SerializeToString())
    >>> session.run(["predict"], {"X": np.ones((1, 1))})[0].tolist()
    ['yes']
    """
    try:
        from onnx import helper
    except ImportError as error:
        raise ImportError("to_onnx needs the package onnx, which the extra 'onnx' has.") from error
    from .graph import Graph
    from .stages import chain

    handle = compiled(model)
    if (dtype := np.dtype(dtype or _own_type(handle._model))) not in (np.float32, np.float64):
        raise refuse("dtype", dtype, "float32 or float64")

    def described(name: str, kind: np.dtype, *shape: int) -> Any:
        element = helper.np_dtype_to_tensor_dtype(kind)
        return helper.make_tensor_value_info(name, element, ["rows", *shape])

    graph, plans, outputs = Graph(dtype), {}, []
    for method in METHODS:
        with suppress(UnsupportedError):
            plans[method] = handle._plan_of(method)
    for method, plan in plans.items():
        found, kind = _output(plan, graph, chain(plan.steps, graph, "X"))
        graph.nodes.append(helper.make_node("Identity", [found], [method]))
        outputs.append(described(method, kind, *[plan.width] * (not plan.is_flat)))
    inputs = [described("X", dtype, len(handle.features))]
    whole = helper.make_graph(graph.nodes, kind_of(handle._model), inputs, outputs, graph.constants)
    sets = [helper.make_opsetid(*own) for own in _OPERATOR_SETS.items()]
    made = helper.make_model_gen_version(
        whole, opset_imports=sets, producer_name="fastml", producer_version=__version__
    )
    columns = {"features": handle.features, "categories": handle.categories}
    helper.set_model_props(made, {k: json.dumps(v, default=str) for k, v in columns.items()})
    return made
