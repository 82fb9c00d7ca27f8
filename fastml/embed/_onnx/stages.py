"""Each kind of stage as ONNX nodes, chosen by the class of its model."""

from functools import singledispatch
from typing import Any

import numpy as np

from ..._core.rows import as_dense
from ..._core.staging import basic
from ..._core.staging.lookup import SAME, Lookup
from ..._core.staging.plan import Branches, Stage, Step, UnsupportedError
from ..._distance import kernels
from ..._distance.stages import Centres, Closest, Expansion, TiledClosest, TiledExpansion
from ..._linalg.rescaling import FILL, OFFSET, SCALE, SHIFT
from ..._linalg.scoring import BEST, SCORES
from ..._linalg.stages import Rescaling, Scoring
from ..._trees.multiway.voting import Poll
from ..._trees.stages import Sums
from ...ensemble._reweighing import Medians
from ...naive_bayes._plans import Domain
from ...neural_network._plans import Forward
from ...svm._plans import Duals, Votes
from .graph import Graph
from .scores import scores
from .trees import leaf_sums

# By the numbers of `_network.FUNCTIONS`.
_FUNCTIONS = "Identity", "Sigmoid", "Tanh", "Relu", "Softmax", "Exp"


def chain(steps: tuple[Step, ...], graph: Graph, rows: str) -> str:
    """Return the result of some steps."""
    for step in steps:
        if isinstance(step, Branches):
            rows = graph("Concat", *(chain(own, graph, rows) for own in step.chains), axis=1)
        else:
            rows = _nodes(step.model, step, graph, rows)
    return rows


@singledispatch
def _nodes(model: Any, stage: Stage, graph: Graph, rows: str) -> str:
    raise UnsupportedError("ONNX export does not cover nearest neighbours or text.")


@_nodes.register
def _poll(model: Poll, stage: Stage, graph: Graph, rows: str) -> str:
    raise UnsupportedError(
        "ONNX export does not cover multi-way trees or their rules: its tree operator cannot "
        "send a missing value down every branch. Use embed.compiled."
    )


@_nodes.register(basic.Limits | Domain)
def _unchecked(model: Any, stage: Stage, graph: Graph, rows: str) -> str:
    return rows


@_nodes.register
def _mapping(model: basic.Mapping, stage: Stage, graph: Graph, rows: str) -> str:
    if model.function == basic.ABOVE:
        return graph.cast(graph("Greater", rows, model.low))
    if model.function == basic.SINGLE:
        return graph.cast(graph.cast(rows, np.float32))
    return graph("Exp", rows) if model.function == basic.EXP else graph("Clip", rows, *model[1:])


@_nodes.register
def _arithmetic(model: basic.Arithmetic, stage: Stage, graph: Graph, rows: str) -> str:
    return graph(("Add", "Mul", "Div")[model.operation], rows, model.operands)


@_nodes.register
def _choice(model: basic.Choice, stage: Stage, graph: Graph, rows: str) -> str:
    return graph.cast(graph("ArgMax", rows, axis=1))


@_nodes.register
def _picks(model: basic.Picks, stage: Stage, graph: Graph, rows: str) -> str:
    return graph.columns(rows, model.columns)


@_nodes.register
def _pool(model: basic.Pool, stage: Stage, graph: Graph, rows: str) -> str:
    parts = graph("Reshape", rows, [-1, len(model.weights), stage.width])
    return graph("Div", graph.total(graph("Mul", parts, model.weights[:, None]), 1), model.total)


@_nodes.register
def _lookup(model: Lookup, stage: Stage, graph: Graph, rows: str) -> str:
    values, others = graph.columns(rows, model.columns), model.starts[1:] - 2
    found = graph("Add", graph.cast(graph("IsNaN", values)), 1.0 * others)
    if len(keyed := np.flatnonzero(~np.isnan(model.keys))):
        rules = model.starts.searchsorted(keyed, "right") - 1
        moves = np.zeros((len(keyed), len(others)))
        moves[np.arange(len(keyed)), rules] = keyed - others[rules]
        matches = graph.cast(graph("Equal", graph.columns(values, rules), model.keys[keyed]))
        found = graph("Add", found, graph.affine(matches, moves))
    found = graph.cast(found, np.int64)
    is_same = graph("Gather", model.values == SAME, found)
    results = graph("Where", is_same, values, graph("Gather", model.values, found))
    # What has no place goes to a spare column.
    places = graph("Gather", np.where(model.places < 0, stage.width, model.places), found)
    shape = graph("Concat", graph("Shape", rows, end=1), [stage.width + 1], axis=0)
    whole = graph("ScatterElements", graph("Expand", 0.0, shape), places, results, axis=1)
    return graph("Slice", whole, [0], [stage.width], [1])


@_nodes.register
def _rescaling(model: Rescaling, stage: Stage, graph: Graph, rows: str) -> str:
    terms = model.terms[:, : stage.width]
    scaled = graph("Div", graph("Sub", rows, terms[SHIFT]), terms[SCALE])
    return graph("Where", graph("IsNaN", rows), terms[FILL], graph("Add", scaled, terms[OFFSET]))


@_nodes.register
def _scoring(model: Scoring, stage: Stage, graph: Graph, rows: str) -> str:
    found = scores(model.model, graph, rows)
    if model.wanted == BEST:
        return _choice(basic.Choice(), stage, graph, found)
    return found if model.wanted == SCORES else graph("Softmax", found, axis=1)


@_nodes.register
def _sums(model: Sums, stage: Stage, graph: Graph, rows: str) -> str:
    return leaf_sums(model, graph, rows)


@_nodes.register
def _medians(model: Medians, stage: Stage, graph: Graph, rows: str) -> str:
    ordered = graph("TopK", rows, [len(model.weights)], n_outputs=2, largest=0)
    below = graph("CumSum", graph("Gather", model.weights, f"{ordered}_1"), 1)
    is_past = graph.cast(graph("GreaterOrEqual", below, model.weights.sum() / 2))
    return graph("GatherElements", ordered, graph("ArgMax", is_past, axis=1), axis=1)


@_nodes.register
def _forward(model: Forward, stage: Stage, graph: Graph, rows: str) -> str:
    network = model.network
    parts, count = network.parts(network.weights), len(network.sizes) - 1
    for layer in range(count):
        function = _FUNCTIONS[network.activation if layer + 1 < count else network.link]
        rows = graph(function, graph.affine(rows, parts[layer], parts[count + layer]))
    return rows


def _squared_distances(points: np.ndarray, graph: Graph, rows: str) -> str:
    # From an origin among the points, so that the products cancel little.
    origin = points.mean(axis=0, dtype=float).astype(graph.dtype) if len(points) else 0.0
    rows, points = graph("Sub", rows, origin), points.astype(float) - origin
    rest = graph.affine(rows, -2 * points.T, (points**2).sum(axis=1))
    return graph("Max", graph("Add", rest, graph("ReduceSumSquare", rows, [1])), 0.0)


@_nodes.register
def _centres(model: Centres, stage: Stage, graph: Graph, rows: str) -> str:
    return graph("Sqrt", _squared_distances(model.points, graph, rows))


@_nodes.register(Closest | TiledClosest)
def _closest(model: Any, stage: Stage, graph: Graph, rows: str) -> str:
    return graph.cast(graph("ArgMin", _squared_distances(model.points, graph, rows), axis=1))


@_nodes.register(Expansion | TiledExpansion)
def _expansion(model: Any, stage: Stage, graph: Graph, rows: str) -> str:
    rule, points = model.rule, as_dense(model.points)
    if isinstance(rule, kernels.Rbf):
        squares = _squared_distances(points, graph, rows)
        return graph("Exp", graph("Mul", squares, -rule.rate * np.log(2)))
    if isinstance(rule, kernels.Laplacian):
        gaps = graph("Sub", graph("Unsqueeze", rows, [1]), points)
        return graph("Exp", graph("Mul", graph.total(gaps, 2, "ReduceL1"), -rule.rate * np.log(2)))
    bases = graph.affine(rows, rule.gamma * points.T, rule.offset)
    is_power = isinstance(rule, kernels.Polynomial)
    return graph("Pow", bases, float(rule.degree)) if is_power else graph("Tanh", bases)


@_nodes.register
def _duals(model: Duals, stage: Stage, graph: Graph, rows: str) -> str:
    # One product for each class, whose columns are then added in pairs.
    bounds = sorted({(start, stop) for _, start, stop in model.spans.reshape(-1, 3).tolist()})
    parts = [
        graph.affine(graph("Slice", rows, [start], [stop], [1]), model.duals[:, start:stop].T)
        for start, stop in bounds
    ]
    first_of = {own: k * len(model.duals) for k, own in enumerate(bounds)}
    places = [[first_of[a, b] + row for row, a, b in own] for own in model.spans.tolist()]
    pairs = graph.columns(graph("Concat", *parts, axis=1), places)
    return graph("Add", graph.total(pairs, 2), model.intercepts)


@_nodes.register
def _votes(model: Votes, stage: Stage, graph: Graph, rows: str) -> str:
    firsts, seconds = (np.eye(stage.width)[own] for own in np.triu_indices(stage.width, 1))
    wins = graph.cast(graph("Greater", rows, 0.0))
    votes = graph.affine(wins, firsts - seconds, seconds.sum(axis=0))
    if not model.breaks_ties:
        return votes
    sums = graph.affine(rows, firsts - seconds)
    return graph(
        "Add", votes, graph("Div", sums, graph("Mul", graph("Add", graph("Abs", sums), 1.0), 3.0))
    )
