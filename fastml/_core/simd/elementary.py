"""Exponentials, logarithms and powers of float64 vectors, to a few ulp."""

import math

import numpy as np

from ..jit import inline
from .arithmetic import absolute, fma, maximum, minimum, where
from .lanes import filled_like, reinterpret
from .vector import Vector

# ln 2 in two parts, the first short enough that whole multiples of it are exact.
_LN2_HIGH = 45426 / 65536
_LN2_LOW = 1.4286068203094173e-06
_LOG2_E = 1 / math.log(2)
_ROUNDER = 1.5 * 2.0**52
_MANTISSA = 2**52
_SQRT_HALF_BITS, _ROUNDER_BITS = np.array([math.sqrt(0.5), _ROUNDER]).view(np.int64).tolist()
_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(13, -1, -1))
_ATANH_SERIES = tuple(2 / n for n in range(21, 0, -2))
_TANH_SERIES = -17 / 315, 2 / 15, -1 / 3, 1.0


def _doubling_series(degree: int) -> tuple[float, ...]:
    """Return a polynomial close to 2 ** x from -1/2 to 1/2, and exact at 0."""
    slope = np.polynomial.Chebyshev.interpolate(
        lambda x: math.log(2) * np.polyval(_EXP_SERIES[:-1], x * math.log(2)),
        degree - 1,
        (-0.5, 0.5),
    )
    return (*slope.convert(kind=np.polynomial.Polynomial).coef[::-1].tolist(), 1.0)


_DOUBLE_SERIES, _SINGLE_SERIES = _doubling_series(9), _doubling_series(5)


@inline
def rint(value: Vector) -> Vector:
    """Return the nearest whole number, for magnitudes below 2**51."""
    return (value + _ROUNDER) - _ROUNDER


@inline
def _polynomial(x: Vector, coefficients: tuple[float, ...]) -> Vector:
    total = filled_like(x, coefficients[0])
    for coefficient in coefficients[1:]:
        total = fma(total, x, coefficient)
    return total


@inline
def _two_to(exponent: Vector) -> Vector:
    # Below AVX-512, converting between floats and 64-bit integers goes lane by lane.
    return reinterpret(reinterpret(exponent + (_ROUNDER + 1023), np.int64) * _MANTISSA, np.float64)


@inline
def exp(x: Vector) -> Vector:
    """Return e ** x, for any x but NaN."""
    x = minimum(maximum(x, -750.0), 750.0)
    doublings = rint(x * _LOG2_E)
    rest = (x - doublings * _LN2_HIGH) - doublings * _LN2_LOW
    # Two factors, so that overflow and gradual underflow come out by themselves.
    half = rint(doublings * 0.5)
    return _polynomial(rest, _EXP_SERIES) * _two_to(half) * _two_to(doublings - half)


@inline
def log(x: Vector) -> Vector:
    """Return the natural logarithm of positive, finite x."""
    subnormal = x < 2.0**-1022
    word = reinterpret(where(subnormal, x * 2.0**64, x), np.int64)
    # Splits x into 2**exponent times a factor between sqrt(1/2) and sqrt(2).
    field = (word + (1023 * _MANTISSA - _SQRT_HALF_BITS)) & (2047 * _MANTISSA)
    factor = reinterpret(word - field + 1023 * _MANTISSA, np.float64)
    exponent = reinterpret(field / _MANTISSA + _ROUNDER_BITS, np.float64) - (_ROUNDER + 1023)
    doublings = where(subnormal, exponent - 64.0, exponent)
    ratio = (factor - 1.0) / (factor + 1.0)
    rest = ratio * _polynomial(ratio * ratio, _ATANH_SERIES)
    return doublings * _LN2_HIGH + (rest + doublings * _LN2_LOW)


@inline
def power(base: Vector, exponent: float) -> Vector:
    """Return finite `base >= 0` to a positive power, by squaring if that is whole."""
    if exponent > 64 or exponent != int(exponent):
        return where(base > 0.0, exp(log(base) * exponent), base)
    return whole_power(base, int(exponent))


@inline
def whole_power(base: Vector, exponent: int) -> Vector:
    """Return any `base` to a power that is not negative, by squaring."""
    result = base if exponent & 1 else filled_like(base, 1.0)
    while exponent > 1:
        base, exponent = base * base, exponent >> 1
        if exponent & 1:
            result = result * base
    return result


@inline
def _half_to(x: Vector, series: tuple[float, ...], rounder: float) -> tuple[Vector, Vector]:
    """Return 2 ** -x as a factor near 1, and a float whose low bits count the doublings."""
    shifted = rounder - x
    return _polynomial((rounder - shifted) - x, series), shifted


@inline
def half_to(x: Vector) -> Vector:
    """Return 2 ** -x for x >= 0, to 1e-13 of its size, or 2 ** -500 if that is more."""
    factor, doublings = _half_to(minimum(x, 500.0), _DOUBLE_SERIES, _ROUNDER)
    word = reinterpret(factor, np.int64) + reinterpret(doublings, np.int64) * _MANTISSA
    return reinterpret(word, np.float64)


@inline
def half_to_single(x: Vector) -> Vector:
    """Like `half_to` for float32, to 3e-7 of its size, or 2 ** -120 if that is more."""
    factor, doublings = _half_to(minimum(x, 120.0), _SINGLE_SERIES, 1.5 * 2.0**23)
    word = reinterpret(factor, np.int32) + reinterpret(doublings, np.int32) * 2**23
    return reinterpret(word, np.float32)


@inline
def tanh(x: Vector) -> Vector:
    """Return the hyperbolic tangent, to 1e-12 of its size."""
    # Near 0 the quotient would cancel.
    near = x * _polynomial(x * x, _TANH_SERIES)
    return where(absolute(x) < 0.01, near, 1.0 - 2.0 / (exp(x + x) + 1.0))
