"""Stages that know no algorithm: checking, moving and comparing values."""

from typing import Any, NamedTuple

import numpy as np

from .. import simd
from ..inputs import LARGEST
from ..jit import generic, inline
from ..memory import frozen
from ..rows import Csr, Rows, compress_row, entry
from .parking import viewed
from .plan import EITHER, SPARSE, Stage

_LANES, _CHECKED_LANES = 16, 32
_LARGEST_SINGLE = float(np.finfo(np.float32).max)
FINITE = float(np.finfo(np.float64).max)
ABOVE, CLIP, EXP, SINGLE = range(4)
OPERATIONS = np.add, np.multiply, np.divide
_ADD, _TIMES, _OVER = range(len(OPERATIONS))


class Limits(NamedTuple):
    """What a model takes."""

    takes_gaps: bool
    largest: float


class Mapping(NamedTuple):
    """1 where a value is ABOVE `low`, or 0; it CLIPped to the two; its EXP; or it as a SINGLE."""

    function: int
    low: float = 0.0
    high: float = 0.0


class Arithmetic(NamedTuple):
    """One of OPERATIONS, of each column and its operand."""

    operation: int
    operands: np.ndarray


class Choice(NamedTuple):
    """The place of each row's highest value. Ties go to the first."""


class Picks(NamedTuple):
    """Some columns."""

    columns: np.ndarray


class Pool(NamedTuple):
    """The sum of a row's equal parts, each times its weight, over `total`."""

    weights: np.ndarray
    total: float


@inline
def _check(limits: Limits, rows: np.ndarray, space: Any, out: Any) -> int:
    values = viewed(rows, (rows.size,))
    largest = (
        limits.largest if rows.itemsize == 8 else simd.minimum(limits.largest, _LARGEST_SINGLE)
    )
    for at in range(0, len(values), _CHECKED_LANES):
        sizes = simd.absolute(simd.load_within(values, at, _CHECKED_LANES))
        if simd.bits(sizes <= largest) != (1 << _CHECKED_LANES) - 1:
            flaws = simd.bits(sizes > largest) | (
                0 if limits.takes_gaps else simd.bits(sizes != sizes)
            )
            if flaws:
                return (at + simd.lowest_bit(flaws)) % rows.shape[1] + 1
    return 0


def checked(width: int, takes_gaps: bool = False, largest: float = LARGEST) -> Stage:
    """Return the stage that a model begins with. It writes nothing: its rows go on as they are."""
    causes = ["NaN"] * (not takes_gaps) + ["infinity"]
    causes += [f"a value above {largest:g}"] * (largest < FINITE)
    complaint = f"holds {' or '.join(causes)}"
    return Stage(
        _check,
        Limits(takes_gaps, largest),
        width,
        0.04 * width,
        complaint=complaint,
        takes_singles=True,
    )


def is_check(step: Any) -> bool:
    """Tell whether a step is `checked`."""
    return isinstance(step, Stage) and step.body is _check


@inline
def _widen(model: Any, rows: np.ndarray, space: Any, out: np.ndarray) -> int:
    values, copies = viewed(rows, (rows.size,)), viewed(out, (out.size,))
    for at in range(0, len(values), _LANES):
        simd.store_within(
            copies, at, simd.convert(simd.load_within(values, at, _LANES), np.float64)
        )
    return 0


def widened(width: int) -> Stage:
    """Return the stage that copies numbers of any type as float64."""
    return Stage(_widen, (), width, 0)


@inline
def _mapped(mapping: Mapping, value: float) -> float:
    if mapping.function == ABOVE:
        return 1.0 if value > mapping.low else 0.0
    if mapping.function == EXP:
        return np.exp(value)
    if mapping.function == SINGLE:
        return np.float64(np.float32(value))
    return mapping.low if value < mapping.low else mapping.high if value > mapping.high else value


@inline
def copy_pattern(rows: Csr, out: Csr) -> None:
    """Give `out` the entries of one sparse row."""
    out.indptr[0], out.indptr[1] = 0, rows.indptr[1]
    for at in range(rows.indptr[1]):
        out.indices[at], out.data[at] = rows.indices[at], rows.data[at]


@generic
def _map_values(rows: np.ndarray, mapping: Mapping, out: np.ndarray) -> None:
    for i in range(len(rows)):
        for j in range(rows.shape[1]):
            out[i, j] = _mapped(mapping, rows[i, j])


@_map_values.register
def _map_stored(rows: Csr, mapping: Mapping, out: Csr) -> None:
    copy_pattern(rows, out)
    for at in range(rows.indptr[1]):
        out.data[at] = _mapped(mapping, rows.data[at])


@inline
def _map(mapping: Mapping, rows: Rows, space: Any, out: Rows) -> int:
    _map_values(rows, mapping, out)
    return 0


def mapped(width: int, function: int, low: float = 0.0, high: float = 0.0) -> Stage:
    """Return a `Mapping` of every value. Sparse rows stay so if zeros do."""
    stage = Stage(_map, Mapping(function, float(low), float(high)), width, 1 + width)
    return stage._replace(reads=EITHER, writes=EITHER) if function == ABOVE and low >= 0 else stage


def rounded(width: int, dtype: Any) -> tuple[Stage, ...]:
    """Return any stage that drops the digits that an array of this type would."""
    return (mapped(width, SINGLE),) if dtype == np.float32 else ()


@inline
def _compute(own: Arithmetic, rows: np.ndarray, space: Any, out: np.ndarray) -> int:
    operation = own.operation
    for i in range(len(rows)):
        for j in range(rows.shape[1]):
            a, b = rows[i, j], own.operands[j]
            out[i, j] = a + b if operation == _ADD else a * b if operation == _TIMES else a / b
    return 0


def computed(operation: np.ufunc, operands: np.ndarray) -> Stage:
    """Return the stage of some `Arithmetic`."""
    model = Arithmetic(OPERATIONS.index(operation), frozen(operands.astype(np.float64)))
    return Stage(_compute, model, len(operands), 1 + 0.5 * len(operands))


@inline
def _choose(choice: Choice, rows: np.ndarray, space: Any, out: np.ndarray) -> int:
    for i in range(len(rows)):
        best, highest = 0, rows[i, 0]
        for j in range(1, rows.shape[1]):
            best = simd.where(rows[i, j] > highest, j, best)
            highest = simd.maximum(rows[i, j], highest)
        out[i, 0] = best
    return 0


def chosen(width: int) -> Stage:
    """Return the `Choice` among so many columns."""
    return Stage(_choose, Choice(), 1, 1 + width)


@inline
def _pick(picks: Picks, rows: np.ndarray, space: Any, out: np.ndarray) -> int:
    for i in range(len(rows)):
        for j in range(len(picks.columns)):
            out[i, j] = rows[i, simd.natural(picks.columns[j])]
    return 0


def picked(columns: Any, width: int) -> Stage:
    """Return the stage that keeps some of `width` columns."""
    columns = frozen(np.arange(width)[np.asarray(columns, np.intp)])
    return Stage(_pick, Picks(columns), len(columns), 1 + 0.5 * len(columns))


@inline
def _pool(pool: Pool, rows: np.ndarray, space: Any, out: np.ndarray) -> int:
    for i in range(len(rows)):
        for j in range(out.shape[1]):
            total = 0.0
            for part in range(len(pool.weights)):
                total += pool.weights[part] * rows[i, simd.natural(part * out.shape[1] + j)]
            out[i, j] = total / pool.total
    return 0


def pooled(width: int, weights: Any, total: float) -> Stage:
    """Return the `Pool` of rows of `width` values."""
    weights = frozen(np.array(weights, np.float64, ndmin=1))
    return Stage(_pool, Pool(weights, float(total)), width // len(weights), 1 + width)


@inline
def _place(model: tuple[int], rows: np.ndarray, space: Any, out: np.ndarray) -> int:
    for i in range(len(rows)):
        for j in range(0, rows.shape[1], _LANES):
            part = out[i, model[0] : model[0] + rows.shape[1]]
            simd.store_within(part, j, simd.load_within(rows, (i, j), _LANES))
    return 0


def placed(column: int, width: int) -> Stage:
    """Return the stage that writes its rows into wider ones, from a column on."""
    return Stage(_place, (column,), width, 0)


@inline
def _densify(model: Any, rows: Csr, space: Any, out: np.ndarray) -> int:
    for j in range(out.shape[1]):
        out[0, j] = 0.0
    for at in range(rows.indptr[1]):
        column, value = entry(rows, 0, at)
        out[0, column] = value
    return 0


def densified(width: int) -> Stage:
    """Return the stage that spreads out a sparse row."""
    return Stage(_densify, (), width, 0, reads=SPARSE)


@inline
def _compress(model: Any, rows: np.ndarray, space: Any, out: Csr) -> int:
    out.indptr[0] = 0
    out.indptr[1] = compress_row(rows, 0, 0, out.data, out.indices)
    return 0


def compressed(width: int) -> Stage:
    """Return the stage that makes a row sparse."""
    return Stage(_compress, (), width, 0, writes=SPARSE)
