"""The kernels of `scoring` and `rescaling` as stages."""

from typing import Any, NamedTuple

import numpy as np

from .._core.jit import generic, inline
from .._core.memory import frozen
from .._core.rows import Csr, Rows
from .._core.staging.parking import viewed
from .._core.staging.plan import DENSE, EITHER, Stage
from .rescaling import _rescale
from .scoring import (
    LOG_TOTAL,
    SCORES,
    Model,
    RowWise,
    Workspace,
    _score,
    batch_kind,
    repays_tiles,
)

_BLOCK_ROWS = 64


class Scoring(NamedTuple):
    """What is `wanted` of a model's scores."""

    model: Model
    wanted: int


class Rescaling(NamedTuple):
    """See `new_terms`."""

    terms: np.ndarray


@inline
def _score_rows(own: Scoring, rows: Rows, space: Workspace, out: np.ndarray) -> int:
    _score(own.model, rows, own.wanted, space, out)
    return 0


def scored(model: Model, wanted: int, cost: float) -> Stage:
    """Return the stage that does what `score` does."""
    width = 1 if wanted >= LOG_TOTAL else len(model.offsets)
    space = Workspace.of(model, _BLOCK_ROWS)
    return Stage(_score_rows, Scoring(model, wanted), width, cost, space, takes_singles=True)


@inline
def _score_row_wise(own: Scoring, rows: Rows, space: Workspace, out: np.ndarray) -> None:
    model = RowWise(own.model.offsets, own.model.origin, own.model.weights)
    _score(model, rows, own.wanted, space, out)


@generic
def _score_any(rows: np.ndarray, own: Scoring, space: Workspace, out: np.ndarray) -> None:
    if repays_tiles(len(out), len(own.model.offsets)):
        _score(own.model, rows, own.wanted, space, out)
    else:
        _score_row_wise(own, rows, space, out)


@_score_any.register
def _score_sparse(rows: Csr, own: Scoring, space: Workspace, out: np.ndarray) -> None:
    _score_row_wise(own, rows, space, out)


@inline
def _score_few_or_many(own: Scoring, rows: Rows, space: Workspace, out: np.ndarray) -> int:
    _score_any(rows, own, space, out)
    return 0


def linear(weights: Any, offsets: Any = 0.0, wanted: int = SCORES, origin: Any = None) -> Stage:
    """Return `weights @ (row - origin) + offsets`. An array of floats is read where it lies."""
    is_single = getattr(weights, "dtype", None) == np.float32
    weights = np.require(weights, np.float32 if is_single else np.float64, ["C", "A"])
    n_scores, width = weights.shape
    centre = np.full(width, 0.0 if origin is None else origin, np.float64)
    arrays = map(frozen, (np.full(n_scores, offsets, np.float64), centre, weights))
    cost = 2 + width * (0.05 + 0.025 * n_scores) + n_scores
    stage = scored(batch_kind(weights)(*arrays), wanted, cost)
    return stage._replace(body=_score_few_or_many, reads=EITHER if origin is None else DENSE)


@inline
def _rescale_rows(own: Rescaling, rows: np.ndarray, space: Any, out: np.ndarray) -> int:
    _rescale(rows, viewed(rows, (rows.size,)), own.terms, viewed(out, (out.size,)))
    return 0


def rescaling(terms: np.ndarray, width: int) -> Stage:
    """Return the stage that maps each column by its terms."""
    return Stage(_rescale_rows, Rescaling(terms), width, 1 + 0.4 * width, takes_singles=True)
