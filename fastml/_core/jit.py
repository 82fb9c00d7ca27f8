"""The only place that sets Numba options.

Compiled code here cannot allocate: drivers own every buffer. That spares each array
argument its atomic reference counts, and much of the compile time.
"""

import functools
import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import types
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import is_jitted, overload
from numba.np.arrayobj import get_cfarray_intrinsic

from .cache import KernelCache
from .compilers import HelperCompiler, KernelCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "error_model": "numpy",
    "fastmath": False,
    "no_cfunc_wrapper": True,
}
_INLINED = _OPTIONS | {
    "forceinline": True,
    "no_cpython_wrapper": True,
    "pipeline_class": HelperCompiler,
}

if hasattr(os, "register_at_fork"):
    # A child forked while another thread compiles would inherit the lock for ever.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


# Views a pointer as an array of some shape. `numba.carray` would need the allocating runtime.
array_at = get_cfarray_intrinsic("C", None)


def kernel(function: Function) -> Function:
    """Compile `function` on first call, cached on disk, to run without the GIL."""
    dispatcher: Any = numba.njit(function, nogil=True, pipeline_class=KernelCompiler, **_OPTIONS)
    dispatcher._cache = KernelCache(f"{function.__module__}.{function.__qualname__}")
    return cast(Function, dispatcher)


def callback(signature: Any) -> Callable[[Callable[..., Any]], Callable[[], int]]:
    """Like `kernel`, for Cython to call. Calling the result gives the function's address."""

    def wrap(function: Callable[..., Any]) -> Callable[[], int]:
        parts = signature.args, signature.return_type
        options = _OPTIONS | {"no_cfunc_wrapper": False}
        compiled = CFunc(function, parts, {}, options, KernelCompiler)
        compiled._cache = KernelCache(f"{function.__module__}.{function.__qualname__}")

        def address() -> int:
            if compiled.address is None:
                compiled.compile()
            return compiled.address

        return address

    return wrap


is_compiled = is_jitted


@functools.lru_cache(32)
def guarded(function: Any, signature: Any, failure: Any) -> Any:
    """Return a user's compiled function of three arguments as a value that kernels can call.

    It has one type for all such functions, and returns `failure` in place of raising.
    """
    convert = numba.njit(signature)(lambda a, b, c: function(a, b, c))

    def call(a: Any, b: Any, c: Any) -> Any:
        try:
            return convert(a, b, c)
        except Exception:
            return failure

    return numba.cfunc(signature)(call)


def inline(function: Function) -> Function:
    """Let compiled code call `function`, which is inlined there."""
    overload(function, jit_options=_INLINED, strict=False)(lambda *args: function)
    return function


def generic(default: Callable[..., Any]) -> Any:
    """Like `inline`, with the body chosen by the class of the first argument.

    Variants are added as with `functools.singledispatch`, for NamedTuple classes or
    `np.ndarray`. The choice is made while compiling and costs nothing at run time.
    Give each variant its own name, which Numba puts in the compiled symbol.
    """
    function = functools.singledispatch(default)

    def choose(first: Any, *rest: Any) -> Callable[..., Any]:
        is_array = isinstance(first, types.Array)
        return function.dispatch(np.ndarray if is_array else first.instance_class)

    overload(function, jit_options=_INLINED, strict=False)(choose)
    return function
