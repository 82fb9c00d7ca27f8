"""The models of `scoring` as ONNX nodes."""

from functools import singledispatch
from typing import Any

import numpy as np

from ..._linalg.gaussians import Diagonal, Full
from ..._linalg.tables import Mixed, Tables
from ...cluster._memberships import Fuzzy
from ...linear_model._ranks import Cumulative
from .graph import Graph


@singledispatch
def scores(model: Any, graph: Graph, rows: str) -> str:
    """Return a column for each offset. This body is for the linear models."""
    centred = graph("Sub", rows, model.origin) if model.origin.any() else rows
    return graph.affine(centred, model.weights.T, model.offsets)


def _gaps(model: Any, graph: Graph, rows: str) -> str:
    return graph("Sub", graph("Unsqueeze", rows, [1]), model.means)


@scores.register(Diagonal | Full)
def _normal(model: Any, graph: Graph, rows: str) -> str:
    if isinstance(model, Diagonal):
        whitened = graph("Mul", _gaps(model, graph, rows), model.scales)
    else:
        whitened = graph("Einsum", _gaps(model, graph, rows), model.scales, equation="nkj,kij->nki")
    halves = graph("Mul", graph.total(whitened, 2, "ReduceSumSquare"), -0.5)
    return graph("Add", halves, model.offsets)


@scores.register
def _tables(model: Tables, graph: Graph, rows: str) -> str:
    is_within = graph(
        "And", graph("GreaterOrEqual", rows, 0.0), graph("Less", rows, 1.0 * np.diff(model.starts))
    )
    codes = graph.cast(graph("Where", is_within, rows, 0.0), np.int64)
    places = graph("Where", is_within, graph("Add", codes, model.starts[:-1]), model.starts[-1])
    logs = graph("Gather", model.logs[:, : len(model.offsets)], places)
    return graph("Add", graph.total(logs, 1), model.offsets)


@scores.register
def _mixed(model: Mixed, graph: Graph, rows: str) -> str:
    gaps = graph("Mul", _gaps(model, graph, rows), model.scales)
    terms = graph("Add", graph("Mul", graph("Mul", gaps, gaps), -0.5), model.heights)
    normals = graph.total(graph("Where", graph("IsNaN", terms), 0.0, terms), 2)
    return graph("Add", scores(model.tables, graph, rows), normals)


@scores.register
def _memberships(model: Fuzzy, graph: Graph, rows: str) -> str:
    squares = graph.total(
        _gaps(model, graph, graph("Sub", rows, model.origin)), 2, "ReduceSumSquare"
    )
    logs = graph("Log", graph("Max", squares, float(np.finfo(graph.dtype).tiny)))
    return graph("Softmax", graph("Mul", logs, 1 / (1 - model.fuzziness)), axis=1)


@scores.register
def _ranks(model: Cumulative, graph: Graph, rows: str) -> str:
    margins = graph.affine(
        rows, np.tile(model.weights[:, None], len(model.bounds) - 2), -model.bounds[1:-1]
    )
    rest = graph("Log", graph("Add", graph("Exp", graph("Neg", graph("Abs", margins))), 1.0))
    above, below = (
        graph("Add", graph("Max", own, 0.0), rest) for own in (margins, graph("Neg", margins))
    )
    places = np.eye(len(model.offsets))[model.columns]
    return graph(
        "Add",
        graph.affine(above, -places[:-1], model.offsets @ places),
        graph.affine(below, -places[1:]),
    )
