"""Forests and bagging on a Dask collection: each member learns from one partition's rows.

That stands for a draw from all the rows only if the partitions are alike. Where their targets
show that they are not, as when the data is sorted, the workers first deal out the rows anew.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import clone

from .._core.sharding.partitions import mixed, partitions
from .._core.sharding.reading import LABELS, VALUES, Manner, Part, Sharded, read_sharded
from .._core.targets import read_weights
from .._linalg.spread import Spread, spread
from .._trees.table import Table, sharded_manner
from ._committee import Data

# The share of the targets' variance that may lie between partitions, beyond what chance gives.
_MOST_BETWEEN = 0.01


def _target_spread(part: Part, n_classes: int) -> Spread:
    if not n_classes:
        return Spread(*(own[0] for own in spread(part.y, part.weights, 1)))
    totals = np.bincount(part.y, part.weights if len(part.weights) else None, n_classes)
    shares = totals / totals.sum()
    return Spread(np.array([totals.sum()]), shares, totals * (1 - shares))


def _are_alike(parts: Sharded) -> bool:
    found = parts.shards.map(_target_spread, 0 if parts.classes is None else len(parts.classes))
    each = Spread(*map(np.array, zip(*found, strict=True)))
    whole = each.pooled().squares.sum()
    return whole - each.squares.sum() <= (_MOST_BETWEEN + 4 * len(found) / parts.shape[0]) * whole


def read_alike(X: Any, y: Any, sample_weight: Any, is_labelled: bool, tree: Any) -> Sharded:
    """Return parts that are each a fair sample. `tree` is the members' template, if it is ours."""
    options = {"keeps_raw": True} if tree is None else sharded_manner(tree.categorical_features)
    manner = Manner(LABELS if is_labelled else VALUES, **options)
    parts = read_sharded(raw := partitions(X, y, sample_weight), manner)
    return parts if _are_alike(parts) else read_sharded(mixed(raw), manner)


def _grow(
    part: Part, model: Any, seeds: dict[int, list[int]], about: Any, by_trees: bool, goal: Any
) -> Any:
    n_rows = len(part.y)
    weights = part.weights if len(part.weights) else read_weights(None, n_rows)
    table = Table(part.rows, *about) if by_trees else None
    data = Data(table, part.rows, about[1], weights)
    goal = goal._replace(y=part.y[:, 0] if part.y.shape[1:] == (1,) else part.y)
    work = model._train(model._template(), data, goal, {})[2]
    return [work(seed) for seed in seeds[part.number]]


def grow_apart(
    model: Any, parts: Sharded, seeds: np.ndarray, by_trees: bool, goal: Any
) -> Iterator[tuple[Any, Any]]:
    """Yield a member for each seed. Partitions get members in proportion to their weight."""
    marks = (np.arange(len(seeds)) + 0.5) / len(seeds) * parts.weights.sum()
    places = parts.weights.cumsum().searchsorted(marks)
    by_number = {parts.numbers[k]: seeds[places == k].tolist() for k in np.unique(places)}
    about = parts.has_gaps, parts.schema, parts.categories
    terms = clone(model), by_number, about, by_trees, goal
    for members in parts.shards.only(np.unique(places).tolist()).each(_grow, *terms):
        yield from members
