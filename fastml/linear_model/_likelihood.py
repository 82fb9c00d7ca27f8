"""The logistic loss, with its forces and curvature. Other losses replace a few of its parts.

Parameters have a row for each class, or of two classes for the second: its weights, and last
its score at the origin. The caller holds BLAS to one thread.
"""

import copy
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from .._core import simd
from .._core.blocks import map_blocks, split, sum_blocks
from .._core.inputs import largest_magnitude
from .._core.jit import generic, kernel
from .._core.memory import frozen
from .._core.rows import (
    Csr,
    Rows,
    as_dense,
    entry,
    entry_range,
    less_means,
    row_width,
    row_window,
    stored_values,
    take,
    take_columns,
    typical_row,
    windows,
)
from .._core.storage import Stored, is_mapped, store_turned
from .._linalg.factor import Data
from .._linalg.moments import is_narrow, moments
from .._linalg.products import add_rows, linear_scores
from .._linalg.scoring import (
    SCORES,
    SHARES,
    Abreast,
    ByColumn,
    Linear,
    Model,
    RowWise,
    Workspace,
    Workspaces,
    fill_scores,
    normalise,
    score,
    scoring_cost,
)
from .._linalg.sharded import data_of
from .._linalg.spread import Spread, spread
from .._linalg.turned import (
    EVERY,
    SPAN,
    add_products,
    capacity,
    fill_weights,
    mirrored,
    whole_spans,
)

# Far above the true nanoseconds for a class, so that the steps of `bends` stay in the cache.
_BENT_COST = 1000
_FEW_CLASSES = 4
# Sparse values beyond this size may have a mean that costs the scores their digits.
_FAR = 1e5


@generic
def _add_forces(
    model: Linear,
    rows: Rows,
    start: int,
    count: int,
    space: Workspace,
    pulls: np.ndarray,
    out: np.ndarray,
) -> None:
    add_products(space.scores, space.block, count, False, out)


@_add_forces.register(RowWise | Abreast)
def _add_row_wise(
    model: Model,
    rows: Rows,
    start: int,
    count: int,
    space: Workspace,
    pulls: np.ndarray,
    out: np.ndarray,
) -> None:
    for k in range(len(out)):
        add_rows(rows, start, count, model.origin, space.scores[k], out[k])


@_add_forces.register
def _add_by_column(
    model: ByColumn,
    rows: Csr,
    start: int,
    count: int,
    space: Workspace,
    pulls: np.ndarray,
    out: np.ndarray,
) -> None:
    store_turned(space.scores, 0, pulls[:count])
    for r in range(count):
        first, stop = entry_range(rows, simd.natural(start + r))
        for k in range(0, out.shape[1], 8):
            own = simd.load_within(pulls, (r, k), 8)
            for position in range(first, stop):
                column, value = entry(rows, start + r, position)
                simd.store_within(
                    out, (column, k), simd.fma(own, value, simd.load_within(out, (column, k), 8))
                )


class Odds(NamedTuple):
    """The logistic loss of so many lines of scores. The default body of `pull`."""

    n_lines: int


@generic
def pull(
    rule: Odds, codes: np.ndarray, count: int, scores: np.ndarray, totals: np.ndarray,
    lifts: np.ndarray,
) -> float:  # fmt: skip
    """Turn the scores of `count` rows into their forces, and return their loss.

    The last line of `scores` has the rows' weights. `lifts` gain the forces on all but the weights.
    """
    # Of two classes, the first has the line after the second's. Then come spare lines.
    flip, own, chosen = int(rule.n_lines == 1), scores[len(scores) - 1], scores[len(scores) - 2]
    for r in range(0, whole_spans(count) * flip, SPAN):
        simd.store(scores, (1, r), simd.broadcast(0.0, SPAN))
    for r in range(count):
        chosen[r] = scores[simd.natural(codes[r] ^ flip), r]
    normalise(scores, rule.n_lines + flip, count, False, totals)
    for r in range(count):
        scores[simd.natural(codes[r] ^ flip), r] -= 1
    losses = simd.broadcast(0.0, SPAN)
    for r in range(0, whole_spans(count), SPAN):
        gaps = simd.load(totals, r, SPAN) - simd.load(chosen, r, SPAN)
        losses = simd.fma(gaps, simd.load(own, r, SPAN), losses)
    for k in range(rule.n_lines):
        sums = simd.broadcast(0.0, SPAN)
        for r in range(0, whole_spans(count), SPAN):
            values = simd.load(scores, (k, r), SPAN) * simd.load(own, r, SPAN) * -1.0
            simd.store(scores, (k, r), values)
            sums = sums + values
        lifts[k] += simd.lane_sum(sums)
    return simd.lane_sum(losses)


@kernel
def _evaluate(
    model: Model, rule: Any, rows: Rows, codes: np.ndarray, weights: np.ndarray, space: Workspace,
    pulls: np.ndarray, forces: np.ndarray, lifts: np.ndarray,
) -> float:  # fmt: skip
    scores, loss = space.scores, 0.0
    for start in range(0, len(codes), capacity(scores)):
        count = simd.minimum(len(codes) - start, capacity(scores))
        fill_scores(model, rows, start, count, space)
        fill_weights(weights, EVERY, start, count, scores[len(scores) - 1])
        loss += pull(rule, codes[start:], count, scores, space.totals, lifts)
        _add_forces(model, rows, start, count, space, pulls, forces)
    return loss


def only_scores(model: Model, rows: Rows) -> np.ndarray:
    """Return the scores of a model that has one for each row."""
    return linear_scores(rows, model.weights, model.offsets, 1, model.origin)[:, 0]


def logistic_bends(margins: np.ndarray) -> np.ndarray:
    """Return the curvature of log(1 + exp(margin))."""
    odds = np.exp(-np.minimum(np.abs(margins), 200))
    return odds / (1 + odds) ** 2


def _in_pairs(lines: np.ndarray) -> np.ndarray:
    """Return the product of each line with itself and with each before it."""
    out = np.empty((len(lines) * (len(lines) + 1) // 2, lines.shape[1]))
    for i, line in enumerate(lines):
        np.multiply(line, lines[: i + 1], out[i * (i + 1) // 2 :][: i + 1])
    return out


def _pair_numbers(count: int) -> np.ndarray:
    """Return where `_in_pairs` puts the product of any two lines."""
    places = np.arange(count)
    return mirrored((places * (places + 1) // 2)[:, None] + places)


class Likelihood:
    """Weighted rows and their classes. Empty `weights` are 1 for each."""

    # Whether a pass over a sample costs less than one over all rows.
    repays_samples = True
    # Whether the curvature at the start serves to the end.
    is_nearly_quadratic = False
    # What has been taken from the columns of sparse rows that have no origin.
    offsets: Any = 0.0

    def __init__(
        self, rows: Rows, codes: np.ndarray, weights: np.ndarray, n_classes: int,
        has_intercept: bool, n_jobs: int | None, origin: np.ndarray | None = None,
    ) -> None:  # fmt: skip
        self.n_classes, self.has_intercept, self.n_jobs = n_classes, has_intercept, n_jobs
        self.shape = 1 if n_classes == 2 else n_classes, rows.shape[1] + 1
        self._is_sparse = is_sparse = isinstance(rows, Csr)
        if origin is None:
            origin = np.zeros(rows.shape[1])
            # Several classes repay turning narrow sparse rows, and one line of scores does not.
            if has_intercept and (not is_sparse or (n_classes > 2 and is_narrow(rows))):
                origin = typical_row(rows, weights)
            elif has_intercept and (
                is_narrow(rows) or largest_magnitude(stored_values(rows)) > _FAR
            ):
                # Only a column that every row stores can lie far from 0 beside its spread.
                rows, self.offsets = less_means(rows, weights, typical_row(rows, weights))
        self.origin = origin
        # Only a turned block can take sparse rows less an origin.
        self._is_turned = bool(origin.any()) if is_sparse else n_classes > 2
        self.cost = self._cost_of(rows)
        self._hold(rows, codes, weights)

    def anchor(self) -> np.ndarray:
        """Return the user's row whose score is the last parameter."""
        return self.origin + self.offsets

    def _cost_of(self, rows: Rows) -> float:
        return scoring_cost(self._model(np.zeros(self.shape)), rows) * 1.5 + 4

    def _hold(self, rows: Rows, codes: np.ndarray, weights: np.ndarray) -> None:
        self.rows, self.codes, self.weights = rows, frozen(codes), frozen(weights)
        self._blocks = split(
            len(codes), self.cost, at_least=int(8 * self.shape[1] / row_width(rows))
        )
        self._spaces = Workspaces()

    def sample(self, stride: int) -> "Likelihood":
        """Return every so many rows, weighted to stand for all."""
        if stride == 1:
            return self
        picks = np.arange(0, len(self.codes), stride)
        weights = stride * (self.weights[picks] if len(self.weights) else np.ones(len(picks)))
        if not is_mapped(self.rows):
            return self.part(picks, weights)
        rows = (self.rows if isinstance(self.rows, Stored) else Stored(self.rows)).every(stride)
        return self._of(rows, picks, weights)

    def _of(self, rows: Rows, picks: np.ndarray, weights: np.ndarray) -> "Likelihood":
        (part := copy.copy(self))._hold(rows, self.codes[picks], weights)
        return part

    def with_features(self, rows: np.ndarray) -> "Likelihood":
        """Return the same loss on other dense features of the same rows, with an origin of 0."""
        other, (k, size) = copy.copy(self), self.shape
        other.shape, other.origin = (
            (k, size - len(self.origin) + rows.shape[1]),
            np.zeros(rows.shape[1]),
        )
        other.cost = other._cost_of(rows)
        other._hold(rows, self.codes, self.weights)
        return other

    def prior(self) -> np.ndarray:
        """Return the best parameters that have no weights."""
        totals, parameters = self.class_totals(), np.zeros(self.shape)
        # A fold may lack a class.
        logs = np.log(np.where(totals > 0, totals, 1e-9 * totals.sum())) * self.has_intercept
        parameters[:, -1] = logs[1] - logs[0] if len(logs) == 2 else logs - logs.mean()
        return parameters

    def class_totals(self) -> np.ndarray:
        """Return the weight of each class."""
        return np.bincount(self.codes, self.weights if len(self.weights) else None, self.n_classes)

    def part(self, picks: np.ndarray, weights: np.ndarray) -> "Likelihood":
        """Return a copy of some rows, with the same origin and other weights."""
        return self._of(take(self.rows, picks), picks, weights)

    def _rule(self, parameters: np.ndarray) -> Any:
        """Return what `pull` takes."""
        return Odds(len(parameters))

    def _model(self, parameters: np.ndarray) -> Model:
        kind: Any = Linear if self._is_turned else ByColumn
        if not self._is_turned and len(parameters) == 1:
            # The processor loses track of four middling rows that are read side by side.
            is_middling = 64 < len(self.origin) < 1024
            kind = RowWise if self._is_sparse or is_middling else Abreast
        weights, offsets = parameters[:, : len(self.origin)], parameters[:, len(self.origin)]
        weights = weights.T if kind is ByColumn else weights
        return kind(*map(frozen, (offsets.copy(), self.origin, weights.copy())))

    def scores(self, parameters: np.ndarray) -> np.ndarray:
        return score(self._model(parameters), self.rows, SCORES, self.n_jobs)

    def evaluate(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the loss, and minus its gradient."""
        model, rule, k = self._model(parameters), self._rule(parameters), len(parameters)
        size, width = model.weights.size, len(self.origin)

        def work(part: slice) -> np.ndarray:
            space = self._spaces.of(model, part, len(self._blocks))
            out = np.zeros(parameters.size + 1)
            pulls = np.empty((capacity(space.scores), k))
            sums = out[:size].reshape(model.weights.shape), out[size:-1]
            for step, own in windows(self.rows, part, self.cost):
                out[-1] += _evaluate(
                    model, rule, own, self.codes[step], self.weights[step], space, pulls, *sums
                )
            return out

        total = sum_blocks(work, self._blocks, self.n_jobs)
        forces, slopes = np.empty(self.shape), total[:size].reshape(model.weights.shape)
        forces[:, :width] = slopes.T if isinstance(model, ByColumn) else slopes
        forces[:, width:] = total[size:-1].reshape(k, -1) if self.has_intercept else 0
        return float(total[-1]), forces

    def _weighed(self, values: np.ndarray, part: slice = slice(None)) -> np.ndarray:
        return values * self.weights[part] if len(self.weights) else values

    def _bends(self, parameters: np.ndarray, model: Model, rows: Rows, y: np.ndarray) -> np.ndarray:
        if len(parameters) == 1:
            return logistic_bends(only_scores(model, rows))
        shares = score(model, rows, SHARES, 1)
        return np.maximum(1 - np.einsum("ik,ik->i", shares, shares), 1e-16) / (self.n_classes - 1)

    def completed(self, inverse: Any, parameters: np.ndarray) -> Any:
        """Return an inverse of all parameters' curvature, given one of the weights and offsets."""
        return inverse

    def bends(self, parameters: np.ndarray) -> np.ndarray:
        """Return each row's curvature, on average over the directions among classes."""
        model, out = self._model(parameters), np.empty(len(self.codes))

        def work(part: slice) -> None:
            for step, own in windows(self.rows, part, _BENT_COST * len(parameters)):
                out[step] = self._weighed(
                    self._bends(parameters, model, own, self.codes[step]), step
                )

        map_blocks(work, self._blocks, self.n_jobs)
        return out

    def bent_data(self, parameters: np.ndarray, columns: np.ndarray | None = None) -> Data:
        """Return the rows, or some of their columns, with their `bends` as weights."""
        rows = self.rows if columns is None else take_columns(self.rows, columns)
        data = data_of(rows, self.bends(parameters))
        return data._replace(n_jobs=self.n_jobs, is_centred=self.has_intercept)

    def bent_spread(self, parameters: np.ndarray) -> Spread:
        """Return the `Spread` of `bent_data`."""
        return spread(self.rows, self.bends(parameters), self.n_jobs)

    def shared_curvature(self, parameters: np.ndarray, dtype: type = np.float64) -> np.ndarray:
        """Return one class's block of the Hessian, were all classes alike."""
        bends, picks = self.bends(parameters), EVERY
        # Such rows add nothing that float32 can hold, but their subnormal products are slow.
        if dtype == np.float32 and not (is_felt := bends > 1e-9 * bends.max()).all():
            picks = is_felt.nonzero()[0]
        matrix = moments(self.rows, bends, self.origin, self.n_jobs, picks=picks, dtype=dtype)
        if not self.has_intercept:
            matrix[-1] = matrix[:, -1] = 0
        return matrix

    def curvature(self, parameters: np.ndarray) -> np.ndarray:
        """Return the Hessian."""
        k, width = self.shape
        if k == 1:
            return self.shared_curvature(parameters)
        find = self._pair_moments if k <= max(_FEW_CLASSES, width / 4) else self._pair_products
        pairs, own = find(self._model(parameters)), np.arange(k)
        # A class's own block is the sum of those with the others, which takes no subtraction.
        pairs[own, :, own] = 0
        pairs[own, :, own] = -pairs.sum(axis=2)
        return -pairs.reshape(k * width, k * width)

    def _pair_moments(self, model: Model) -> np.ndarray:
        """Return for two different classes the rows' moments, weighed by both their shares."""
        k, width = self.shape
        shares = np.maximum(score(model, self.rows, SHARES, self.n_jobs), 1e-100)
        pairs = np.zeros((k, width, k, width))
        for a, b in combinations(range(k), 2):
            bends = frozen(self._weighed(shares[:, a] * shares[:, b]))
            pairs[a, :, b] = pairs[b, :, a] = moments(self.rows, bends, self.origin, self.n_jobs)
        if not self.has_intercept:
            pairs[:, -1] = pairs[..., -1] = 0
        return pairs

    def _pair_products(self, model: Model) -> np.ndarray:
        """Like `_pair_moments`, by one product of all pairs of classes with all of features."""
        k, width = self.shape

        def work(part: slice) -> np.ndarray:
            rows, design = row_window(self.rows, part), np.empty((width, part.stop - part.start))
            design[:-1], design[-1] = (as_dense(rows) - self.origin).T, self.has_intercept
            roots = np.sqrt(self._weighed(np.ones(design.shape[1]), part))
            shares = np.maximum(score(model, rows, SHARES, 1).T, 1e-100, order="C") * roots
            return _in_pairs(shares) @ _in_pairs(design).T

        n_lines, cost = (k**2 + width**2) // 2, k * width * (1 + 0.01 * k * width)
        total = sum_blocks(
            work, split(len(self.codes), cost, at_most=2**17 // n_lines + 256), self.n_jobs
        )
        return total[_pair_numbers(k)[:, None, :, None], _pair_numbers(width)[:, None]]


def weights_of(
    parameters: np.ndarray, likelihood: Likelihood, kept: Any, width: int
) -> dict[str, Any]:
    """Return the `coef_` and `intercept_` of parameters for the `kept` columns."""
    coef = np.zeros((len(parameters), width), likelihood.rows.dtype)
    coef[:, kept] = parameters[:, :-1]
    intercept = parameters[:, -1] - coef[:, kept] @ likelihood.anchor()
    return {"coef_": coef, "intercept_": intercept - intercept.mean() * (len(coef) > 1)}
