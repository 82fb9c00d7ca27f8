"""The metrics. Each is a total over the features, built by `step`, and its `root`."""

from typing import Any, NamedTuple, TypeAlias

from .._core import simd
from .._core.jit import generic, inline
from .._core.simd import Vector

# Covers the rounding of a float64 total, in any order, over millions of features.
SLACK = 1e-9
# Covers totals whose terms underflowed.
FLOOR = 1e-290


class Euclidean(NamedTuple):
    """sqrt(sum (a - b)**2). The default body of each generic function below."""


class SquaredEuclidean(NamedTuple):
    """sum (a - b)**2."""


class SingleSquares(NamedTuple):
    """The same, summed in float32."""


class Product(NamedTuple):
    """sum a * b, which is no distance but is summed like one."""


class Cosine(NamedTuple):
    """Half the squared distance of the unit vectors; 1 if either row is all zero."""


class Manhattan(NamedTuple):
    """sum |a - b|."""


class Chebyshev(NamedTuple):
    """max |a - b|."""


class Minkowski(NamedTuple):
    """(sum |a - b|**p)**(1 / p), with differences summed at `zoom` times their size."""

    p: float
    zoom: float = 1.0


class Hamming(NamedTuple):
    """The fraction of the features in which a and b differ."""

    n_features: float


Metric: TypeAlias = Any


@generic
def step(metric: Metric, total: Vector, a: Vector, b: Any) -> Vector:
    """Return `total` with one more feature's term, lane by lane."""
    # This way round, a load of `a` is part of the subtraction and takes no register.
    difference = b - a
    return simd.fma(difference, difference, total)


@step.register
def _product_step(metric: Product, total: Vector, a: Vector, b: Any) -> Vector:
    return simd.fma(a, b, total)


@step.register
def _manhattan_step(metric: Manhattan, total: Vector, a: Vector, b: Any) -> Vector:
    return total + simd.absolute(b - a)


@step.register
def _chebyshev_step(metric: Chebyshev, total: Vector, a: Vector, b: Any) -> Vector:
    return simd.maximum(total, simd.absolute(b - a))


@step.register
def _minkowski_step(metric: Minkowski, total: Vector, a: Vector, b: Any) -> Vector:
    return total + simd.power(simd.absolute(b - a) * metric.zoom, metric.p)


@step.register
def _hamming_step(metric: Hamming, total: Vector, a: Vector, b: Any) -> Vector:
    return simd.where(a != b, total + 1.0, total)


@generic
def merge(metric: Metric, first: Any, second: Any) -> Any:
    """Return the total over two disjoint sets of features."""
    return first + second


@merge.register
def _chebyshev_merge(metric: Chebyshev, first: Any, second: Any) -> Any:
    return simd.maximum(first, second)


@generic
def merge_lanes(metric: Metric, totals: Vector) -> float:
    """Return what `merge` gives over the lanes, from first to last."""
    return simd.ordered_sum(totals)


@merge_lanes.register
def _chebyshev_merge_lanes(metric: Chebyshev, totals: Vector) -> float:
    return simd.lane_max(totals)


@generic
def remainder(metric: Metric, whole: Vector, part: Vector) -> Vector:
    """Return the total over the features outside `part`, or less if it is unknown."""
    return whole - part


@remainder.register
def _chebyshev_remainder(metric: Chebyshev, whole: Vector, part: Vector) -> Vector:
    return simd.where(part < whole, whole, 0.0)


@generic
def root(metric: Metric, total: Any) -> Any:
    """Return the distance that a total stands for."""
    return simd.sqrt(total)


@root.register(SquaredEuclidean | Product | Manhattan | Chebyshev)
def _plain_root(metric: Metric, total: Any) -> Any:
    return total


@root.register
def _cosine_root(metric: Cosine, total: Any) -> Any:
    return simd.minimum(0.5 * total, 2.0)


@root.register
def _minkowski_root(metric: Minkowski, total: float) -> float:
    return total ** (1.0 / metric.p) / metric.zoom


@root.register
def _hamming_root(metric: Hamming, total: Any) -> Any:
    return total / metric.n_features


@generic
def _unroot(metric: Metric, distance: float) -> float:
    return distance * distance


@_unroot.register(SquaredEuclidean | Manhattan | Chebyshev)
def _plain_unroot(metric: Metric, distance: float) -> float:
    return distance


@_unroot.register
def _cosine_unroot(metric: Cosine, distance: float) -> float:
    return 2.0 * distance


@_unroot.register
def _minkowski_unroot(metric: Minkowski, distance: float) -> float:
    return (distance * (1.0 + SLACK)) ** metric.p


@_unroot.register
def _hamming_unroot(metric: Hamming, distance: float) -> float:
    return distance * metric.n_features


@inline
def reach(metric: Metric, distance: float) -> float:
    """Return a total that no pair within `distance` exceeds, however it is summed."""
    return _unroot(metric, distance) * (1.0 + SLACK) + FLOOR


def step_cost(metric: Metric) -> float:
    """Return rough nanoseconds for one feature of one pair."""
    return 1.0 if isinstance(metric, Minkowski) else 0.04
