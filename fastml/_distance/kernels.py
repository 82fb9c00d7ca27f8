"""Kernel functions. Each is a function, `weigh`, of its metric's total."""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._core import simd
from .._core.jit import generic
from .._core.simd import Vector
from .metrics import Manhattan, Product, SingleSquares, SquaredEuclidean

Kernel: TypeAlias = Any


class Rbf(NamedTuple):
    """2 ** (-rate * |a - b|**2). The default body of `weigh`."""

    rate: float
    metric: SquaredEuclidean = SquaredEuclidean()


class Laplacian(NamedTuple):
    """2 ** (-rate * sum |a - b|), by the same body."""

    rate: float
    metric: Manhattan = Manhattan()


class SingleRbf(NamedTuple):
    """`Rbf` in float32, which is about SINGLE_ERROR out."""

    rate: float
    metric: SingleSquares = SingleSquares()


class Polynomial(NamedTuple):
    """(gamma * a . b + offset) ** degree."""

    gamma: float
    offset: float
    degree: int
    metric: Product = Product()


class Sigmoid(NamedTuple):
    """tanh(gamma * a . b + offset)."""

    gamma: float
    offset: float
    metric: Product = Product()


class Linear(NamedTuple):
    """-|a - b|**2 / 2, which stays exact far from the origin.

    It differs from a . b by terms in a alone and b alone, so either serves where
    coefficients sum to 0.
    """

    metric: SquaredEuclidean = SquaredEuclidean()


class Flat(NamedTuple):
    """1 where |a - b|**2 is at most `reach`, and 0 beyond."""

    reach: float
    metric: SquaredEuclidean = SquaredEuclidean()


class Bell(NamedTuple):
    """`Rbf` where |a - b|**2 is at most `reach`, and 0 beyond."""

    rate: float
    reach: float
    metric: SquaredEuclidean = SquaredEuclidean()


SINGLE_ERROR = 2e-7


def rate_of(gamma: float) -> float:
    """Return the `rate` that gives exp(-gamma * |a - b|**2)."""
    return min(gamma / math.log(2), 1e300)


def named_kernel(form: dict[str, Any]) -> Kernel:
    """Return the kernel of a name and its numbers, as models keep them."""
    name, gamma = form["name"], form["gamma"]
    if name in ("rbf", "laplacian"):
        return (Rbf if name == "rbf" else Laplacian)(rate_of(gamma))
    if name == "poly":
        return Polynomial(gamma, form["coef0"], form["degree"])
    return Sigmoid(gamma, form["coef0"]) if name == "sigmoid" else Linear()


def check_form(form: Any, names: tuple[str, ...]) -> str:
    """Check the `State` of what `named_kernel` takes, and return its name."""
    for number in ("gamma", "coef0"):
        form.require(math.isfinite(form.get(number, float)), number, "finite")
    form.require(form.get("gamma") >= 0 and type(form.get("degree")) is int, "the kernel", "sound")
    form.count("degree")
    return form.choice("name", names)


def lane_type(kernel: Kernel) -> type:
    """Return the type in which a kernel's totals are summed."""
    return np.float32 if isinstance(kernel, SingleRbf) else np.float64


@generic
def weigh(kernel: Kernel, totals: Vector) -> Vector:
    """Return the kernel's values, as float64."""
    return simd.half_to(totals * kernel.rate)


@weigh.register
def _weigh_single(kernel: SingleRbf, totals: Vector) -> Vector:
    return simd.convert(simd.half_to_single(totals * kernel.rate), np.float64)


@weigh.register
def _weigh_polynomial(kernel: Polynomial, totals: Vector) -> Vector:
    base = simd.fma(totals, kernel.gamma, kernel.offset)
    return simd.whole_power(base, kernel.degree)


@weigh.register
def _weigh_sigmoid(kernel: Sigmoid, totals: Vector) -> Vector:
    return simd.tanh(simd.fma(totals, kernel.gamma, kernel.offset))


@weigh.register
def _weigh_linear(kernel: Linear, totals: Vector) -> Vector:
    return totals * -0.5


@weigh.register
def _weigh_flat(kernel: Flat, totals: Vector) -> Vector:
    return simd.where(totals <= kernel.reach, simd.filled_like(totals, 1.0), 0.0)


@weigh.register
def _weigh_bell(kernel: Bell, totals: Vector) -> Vector:
    return simd.where(totals <= kernel.reach, simd.half_to(totals * kernel.rate), 0.0)
