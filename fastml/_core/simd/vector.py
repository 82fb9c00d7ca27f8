"""A Numba type whose values are LLVM vectors, of any number of lanes."""

from collections.abc import Iterable
from typing import Any, TypeAlias

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import models, register_model

# For annotations: a vector exists only inside compiled code.
Vector: TypeAlias = Any
# What an intrinsic's typing function returns: a signature and a code generator.
Lowering: TypeAlias = tuple[Any, Any]

I32 = ir.IntType(32)


class VectorType(types.Type):
    """`lanes` values of `dtype`. LLVM splits it over as many registers as it needs."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype = dtype
        self.lanes = lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def shuffle(builder: Any, first: Any, second: Any, order: Iterable[int]) -> Any:
    """Emit the lanes `order` of two vectors laid end to end."""
    lanes = list(order)
    mask = ir.Constant(ir.VectorType(I32, len(lanes)), lanes)
    return builder.shuffle_vector(first, second, mask)


def splat(builder: Any, scalar: Any, lanes: int) -> Any:
    """Emit a vector with `scalar` in every lane."""
    empty = ir.Constant(ir.VectorType(scalar.type, lanes), ir.Undefined)
    single = builder.insert_element(empty, scalar, I32(0))
    return shuffle(builder, single, empty, [0] * lanes)


def _suffix(llvm_type: Any) -> str:
    if isinstance(llvm_type, ir.VectorType):
        return f"v{llvm_type.count}{llvm_type.element.intrinsic_name}"
    return "p0" if isinstance(llvm_type, ir.PointerType) else llvm_type.intrinsic_name


def call_llvm(
    builder: Any, name: str, result: Any, args: Any, variant: Any = None, **flags: Any
) -> Any:
    """Emit a call to an LLVM intrinsic, overloaded on `variant` or on its result."""
    signature = ir.FunctionType(result, [arg.type for arg in args])
    full_name = f"llvm.{name}.{_suffix(variant or result)}"
    function = cgutils.get_or_insert_function(builder.module, signature, full_name)
    return builder.call(function, args, **flags)
