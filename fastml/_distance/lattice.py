"""Bounds on Euclidean distances from 16-bit integers, at twice the speed of float32.

A row is shifted, scaled, pulled into a ball if it lies outside, and rounded: that is its
code. Pulling onto a ball never lengthens a distance, and rounding moves a row by its
known `error`, at most sqrt(n_features) / 2. So, by the triangle inequality,

    |code(a) - code(b)|  <=  scale * |a - b| + error(a) + error(b)

and the reverse holds too if neither row was pulled in. Integer sums are exact, and the
ball is small enough for them to fit int32. The choice of ball affects only speed.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .._core import simd
from .._core.jit import inline, kernel
from .._core.simd import SQUARE, Vector
from .exact import STREAMS, features, row_scale
from .metrics import Cosine, Metric, step
from .tiles import TILE_ROWS, WORD_LANES, initial, tile_height

_SAMPLE_ROWS = 192
_HEADROOM = 1.25
# Up to here, moving words one by one is faster than turning squares of them.
_FEW_WORDS = 2
_INT32_MAX = 2**31 - 1
# In lattice steps: far more than float64 loses while encoding, or float32 in `errors`.
_MARGIN = 0.01


class Lattice(NamedTuple):
    """The ball around `origin` (one row), and lattice steps for each unit of length."""

    origin: np.ndarray
    radius: float
    scale: float
    step: float  # 1 / scale
    worst_error: float


class Codes(NamedTuple):
    """Encoded rows. As a tile's rule, scores a mirrored row r as |r|**2 / 2 - r.lane."""

    words: np.ndarray  # int32, two coordinates in each
    half_norms: np.ndarray  # int32, rounded down
    errors: np.ndarray  # float32, in lattice steps
    norms: np.ndarray  # float64: squared distance of the row itself from the origin


@step.register
def _lattice_step(rule: Codes, total: Vector, pairs: Vector, pair: Any) -> Vector:
    return simd.add_pair_products(total, pairs, pair)


@tile_height.register
def _lattice_height(rule: Codes) -> int:
    return TILE_ROWS


@initial.register
def _lattice_initial(rule: Codes, row: int) -> Any:
    return rule.half_norms[row]


def fit_lattice(metric: Metric, *row_sets: np.ndarray) -> Lattice:
    """Return a lattice over the bulk of the rows, judged from a sample of each set."""
    sample = np.concatenate([_sample(rows) for rows in row_sets], dtype=np.float64)
    if isinstance(metric, Cosine):
        sample /= np.maximum(_lengths(sample), 1e-150)[:, None]
    origin = sample.sum(axis=0, keepdims=True) / len(sample)
    lengths = _lengths(sample - origin)
    order, last_in_bulk = lengths.argsort(), max(len(sample) * 31 // 32 - 1, 0)
    longest = lengths[order[-1]]
    if longest > 3 * lengths[order[last_in_bulk]]:
        # Outliers must neither drag the origin away nor coarsen the lattice.
        origin = sample[order[: last_in_bulk + 1]].mean(axis=0, keepdims=True)
        lengths = np.sort(_lengths(sample - origin))
        longest = min(lengths[-1], 16 * lengths[last_in_bulk])
    radius = max(_HEADROOM * float(longest), 1e-140)
    worst_error = math.sqrt(sample.shape[1]) / 2 + _MARGIN
    scale = (32766 - worst_error) / radius
    return Lattice(origin, radius, scale, 1 / scale, worst_error)


def _sample(rows: np.ndarray) -> np.ndarray:
    wanted = min(max(len(rows) // 32, 1024 // rows.shape[1], 12), _SAMPLE_ROWS)
    return rows[:: len(rows) // wanted | 1]


def _lengths(rows: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", rows, rows))


def empty_codes(n_rows: int, n_features: int) -> Codes:
    """Return room for codes, with the spare words that `pack_words` may read."""
    n_words = (n_features + 1) // 2
    words = np.empty((n_rows + SQUARE // n_words + 1, n_words), np.int32)
    return Codes(words, np.empty(n_rows, np.int32), np.empty(n_rows, np.float32), np.empty(n_rows))


@kernel
def encode(
    metric: Metric, lattice: Lattice, rows: np.ndarray, sign: float, first_code: int, out: Codes
) -> None:
    """Encode `rows` from `out[first_code]` on. `sign` is -1 to mirror them."""
    for i in range(len(rows)):
        code = simd.natural(first_code + i)
        own_scale = row_scale(metric, rows, i)
        factor = sign * lattice.scale
        # Only a row that turns out to lie outside the ball is encoded twice.
        for _ in range(2):
            squares = length = misses = simd.broadcast(0.0, STREAMS)
            for j in range(0, rows.shape[1], STREAMS):
                offset = features(rows, i, j) * own_scale - features(lattice.origin, 0, j)
                point = simd.rint(offset * factor)
                miss = simd.fma(offset, -factor, point)
                squares = simd.fma(offset, offset, squares)
                length = simd.fma(point, point, length)
                misses = simd.fma(miss, miss, misses)
                pairs = simd.reinterpret(
                    simd.convert(simd.convert(point, np.int32), np.int16), np.int32
                )
                simd.store_within(out.words, (code, j >> 1), pairs)
            out.norms[code] = norm = simd.lane_sum(squares)
            if norm <= lattice.radius * lattice.radius:
                break
            factor = sign * lattice.scale * lattice.radius / simd.sqrt(norm)
        out.half_norms[code] = 0.5 * simd.lane_sum(length)
        out.errors[code] = simd.sqrt(simd.lane_sum(misses)) + _MARGIN


def panel_shape(codes: Codes) -> tuple[int, int]:
    """Return the shape of a panel that `pack_words` can fill from `codes`."""
    return -(-codes.words.shape[1] // SQUARE) * SQUARE, WORD_LANES


@inline
def pack_words(codes: Codes, picks: np.ndarray, first: int, panel: np.ndarray) -> None:
    """Lay the codes `picks[first:]` into `panel`, and start loading the next panel's."""
    n_words = codes.words.shape[1]
    if n_words <= _FEW_WORDS:
        for j in range(n_words):
            for lane in range(WORD_LANES):
                pick = simd.natural(picks[simd.natural(first) + lane])
                panel[j, lane] = codes.words[pick, j]
        return
    for lane in range(0, WORD_LANES, SQUARE):
        for j in range(0, n_words, SQUARE):
            simd.transpose_words(codes.words, picks, first + lane, (j, lane), panel)
            for ahead in range(WORD_LANES, WORD_LANES + SQUARE):
                simd.prefetch(codes.words, (picks[simd.natural(first + lane + ahead)], j))


@inline
def score_limit(lattice: Lattice, lanes: Codes, i: int, squared: float) -> int:
    """Return a score that no row within a `squared` distance of point `i` exceeds."""
    steps = simd.sqrt(squared) * lattice.scale + lanes.errors[i] + lattice.worst_error
    return int(simd.minimum(0.5 * steps * steps - lanes.half_norms[i] + 1, _INT32_MAX))


@inline
def steps_apart(lanes: Codes, i: int, score: int) -> float:
    """Return the distance of point `i`'s code from a row's, less up to sqrt(2)."""
    return simd.sqrt(simd.maximum(2.0 * score + 2.0 * lanes.half_norms[i], 0.0))
