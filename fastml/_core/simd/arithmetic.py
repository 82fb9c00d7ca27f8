"""Lane-wise operations. Scalars are broadcast, and named operations take them too."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import types
from numba.core.typing import templates
from numba.extending import intrinsic, lower_builtin

from .target import HAS_FMA
from .vector import I32, Lowering, VectorType, call_llvm, shuffle, splat


def _common_type(*operands: Any) -> Any:
    vectors = {operand for operand in operands if isinstance(operand, VectorType)}
    if len(vectors) > 1:
        raise TypeError(f"Vectors of different types: {operands}")
    return vectors.pop() if vectors else types.unliteral(operands[0])


def _promote(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    common = _common_type(*kinds)

    def promote(kind: Any, value: Any) -> Any:
        if isinstance(kind, VectorType):
            return value
        if not isinstance(common, VectorType):
            return context.cast(builder, value, kind, common)
        scalar = context.cast(builder, value, kind, common.dtype)
        return splat(builder, scalar, common.lanes)

    return list(map(promote, kinds, values))


def _is_integer(value: Any) -> bool:
    return isinstance(getattr(value.type, "element", value.type), ir.IntType)


def _lanewise(emit: Callable[..., Any], *kinds: Any) -> Lowering:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit(builder, *_promote(context, builder, signature.args, args))

    return _common_type(*kinds)(*kinds), generate


def _define_operator(function: Any, for_integers: str, for_floats: str, *comparison: str) -> None:
    @templates.infer_global(function)
    class Typing(templates.AbstractTemplate):
        def generic(self, args: Any, kwargs: Any) -> Any:
            if not any(isinstance(arg, VectorType) for arg in args):
                return None
            common = _common_type(*args)
            mask = VectorType(types.boolean, common.lanes)
            return (mask if comparison else common)(*args)

    @lower_builtin(function, VectorType, VectorType)
    @lower_builtin(function, VectorType, types.Number)
    @lower_builtin(function, types.Number, VectorType)
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right = _promote(context, builder, signature.args, args)
        emit = getattr(builder, for_integers if _is_integer(left) else for_floats)
        return emit(*comparison, left, right)


_define_operator(operator.add, "add", "fadd")
_define_operator(operator.sub, "sub", "fsub")
_define_operator(operator.mul, "mul", "fmul")
_define_operator(operator.truediv, "sdiv", "fdiv")
_define_operator(operator.and_, "and_", "and_")
_define_operator(operator.or_, "or_", "or_")
_define_operator(operator.lt, "icmp_signed", "fcmp_ordered", "<")
_define_operator(operator.le, "icmp_signed", "fcmp_ordered", "<=")
_define_operator(operator.gt, "icmp_signed", "fcmp_ordered", ">")
_define_operator(operator.ne, "icmp_signed", "fcmp_unordered", "!=")


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Lowering:
    """Return `a * b + c`, rounded once where the processor can."""

    def emit(builder: Any, a: Any, b: Any, c: Any) -> Any:
        if HAS_FMA:
            return call_llvm(builder, "fma", a.type, [a, b, c])
        return builder.fadd(builder.fmul(a, b), c)

    return _lanewise(emit, a, b, c)


@intrinsic
def product_error(typing: Any, a: Any, b: Any) -> Lowering:
    """Return exactly what rounding takes from `a * b`. Slow without hardware for `fma`."""

    def emit(builder: Any, a: Any, b: Any) -> Any:
        return call_llvm(builder, "fma", a.type, [a, b, builder.fneg(builder.fmul(a, b))])

    return _lanewise(emit, a, b)


def _choose(comparison: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        compare = builder.icmp_signed if _is_integer(a) else builder.fcmp_ordered
        return builder.select(compare(comparison, a, b), a, b)

    return emit


@intrinsic
def minimum(typing: Any, a: Any, b: Any) -> Lowering:
    """Return the smaller operand, or `b` if either is NaN."""
    return _lanewise(_choose("<"), a, b)


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Lowering:
    """Return the larger operand, or `b` if either is NaN."""
    return _lanewise(_choose(">"), a, b)


def _unary(name: str) -> Callable[..., Any]:
    return lambda builder, value: call_llvm(builder, name, value.type, [value])


@intrinsic
def absolute(typing: Any, value: Any) -> Lowering:
    """Return the magnitude of floats."""
    return _lanewise(_unary("fabs"), value)


@intrinsic
def sqrt(typing: Any, value: Any) -> Lowering:
    """Return the square root of floats."""
    return _lanewise(_unary("sqrt"), value)


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, other: Any) -> Lowering:
    """Return `chosen` where `mask` holds, and `other` elsewhere."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = _promote(context, builder, signature.args[1:], args[1:])
        return builder.select(args[0], *operands)

    return _common_type(chosen, other)(mask, chosen, other), generate


@intrinsic
def add_pair_products(typing: Any, total: Any, pairs: Any, pair: Any) -> Lowering:
    """Add to each int32 lane the dot product of two words, each read as two int16."""

    def emit(builder: Any, total: Any, *words: Any) -> Any:
        halves = 2 * total.type.count
        narrow, wide = ir.VectorType(ir.IntType(16), halves), ir.VectorType(I32, halves)
        left, right = (builder.sext(builder.bitcast(w, narrow), wide) for w in words)
        # LLVM turns this shape into pmaddwd, and with the last add into vpdpwssd.
        products = builder.mul(left, right)
        even = shuffle(builder, products, products, range(0, halves, 2))
        odd = shuffle(builder, products, products, range(1, halves, 2))
        return builder.add(total, builder.add(even, odd))

    return _lanewise(emit, total, pairs, pair)
