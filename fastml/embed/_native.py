"""A predictor as a value in users' compiled code.

It is one array there, with a line for each method's C function. Their addresses are read when
the code runs, so nothing about a model is frozen into the user's cache.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, errors, types
from numba.core.imputils import lower_constant
from numba.extending import (
    NativeValue,
    intrinsic,
    make_attribute_wrapper,
    models,
    overload,
    register_jitable,
    register_model,
    unbox,
)

from .._core.staging.plan import METHODS

_DIRECTORY = types.Array(types.int64, 2, "C", readonly=True)
# The columns of the directory, which are the first fields of a `CFunction`.
_ADDRESS, _CONTEXT, _N_FEATURES, _N_OUTPUTS, _SCRATCH_SIZE = range(5)
_PREDICT, _PROBA, _TRANSFORM = map(METHODS.index, ("predict", "predict_proba", "transform"))


class PredictorType(types.Type):
    """`answer` is what `predict_row` gives: an "index", a "value" or "values"."""

    def __init__(self, answer: str) -> None:
        self.answer = answer
        # Users' cached code knows the lines of the directory. If they change, so must the 1.
        super().__init__(f"fastml_predictor_1({answer})")


@register_model(PredictorType)
class _Model(models.StructModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, [("directory", _DIRECTORY)])


make_attribute_wrapper(PredictorType, "directory", "_directory")


@unbox(PredictorType)
def _unbox(kind: Any, handle: Any, context: Any) -> Any:
    value = cgutils.create_struct_proxy(kind)(context.context, context.builder)
    directory = context.pyapi.object_getattr_string(handle, "_directory")
    has_failed = cgutils.alloca_once_value(context.builder, cgutils.true_bit)
    with context.builder.if_then(cgutils.is_not_null(context.builder, directory)):
        array = context.unbox(_DIRECTORY, directory)
        value.directory = array.value
        context.builder.store(array.is_error, has_failed)
        context.pyapi.decref(directory)
    return NativeValue(value._getvalue(), is_error=context.builder.load(has_failed))


@lower_constant(PredictorType)
def _refuse_global(*arguments: Any) -> None:
    raise errors.TypingError(
        "Pass the fastml predictor as an argument. As a global or in a closure, it would be "
        "frozen into the compiled function and go stale."
    )


@intrinsic
def _call(typing: Any, address: Any, context: Any, row: Any, scratch: Any, out: Any) -> Any:
    def generate(target: Any, builder: Any, signature: Any, args: Any) -> Any:
        function = ir.FunctionType(ir.IntType(32), [cgutils.voidptr_t] * 4).as_pointer()
        pointers = [builder.inttoptr(own, cgutils.voidptr_t) for own in args[1:]]
        return builder.call(builder.inttoptr(args[0], function), pointers)

    return types.int32(*[types.int64] * 5), generate


@register_jitable(forceinline=True)
def _scratch_size(directory: np.ndarray) -> int:
    size = 0
    for method in range(len(directory)):
        n_values = directory[method, _N_FEATURES] + directory[method, _N_OUTPUTS]
        size = max(size, n_values + directory[method, _SCRATCH_SIZE])
    return size


@register_jitable(forceinline=True)
def _run(directory: np.ndarray, method: int, row: Any, scratch: np.ndarray) -> np.ndarray:
    """The scratch holds the row as float64, then the answer, and then what the stages need."""
    address, context = directory[method, _ADDRESS], directory[method, _CONTEXT]
    n_features = directory[method, _N_FEATURES]
    stop = n_features + directory[method, _N_OUTPUTS]
    if not address:
        raise TypeError("The predictor does not have this method.")
    if len(row) != n_features:
        raise ValueError("The row does not have the predictor's number of features.")
    if len(scratch) < stop + directory[method, _SCRATCH_SIZE]:
        raise ValueError("The scratch is too small. Make it with fastml.embed.scratch(handle).")
    for j in range(n_features):
        scratch[j] = row[j]
    first = np.int64(scratch.ctypes.data)
    if _call(address, context, first, first + 8 * stop, first + 8 * n_features):
        raise ValueError("The row has NaN, infinity or a category that the model does not take.")
    return scratch[n_features:stop]


def scratch(handle: Any) -> np.ndarray:
    """Return the working memory for `predict_row` and its siblings. Each thread needs its own.

    Parameters
    ----------
    handle : Predictor

    Examples
    --------
    >>> from fastml import embed, linear_model
    >>> handle = embed.compiled(linear_model.LinearRegression().fit([[0], [1]], [1, 3]))
    >>> embed.scratch(handle).dtype
    dtype('float64')
    """
    return np.zeros(_scratch_size(handle._directory))


def predict_row(handle: Any, row: np.ndarray, scratch: np.ndarray) -> Any:
    """Return one row's class index or value, in Numba's compiled code or in Python.

    Parameters
    ----------
    handle : Predictor
        It must reach compiled code as an argument.
    row : 1-d array
        Numbers, with the codes of any `handle.categories`.
    scratch : ndarray
        From `scratch(handle)`.

    Returns
    -------
    int, float or ndarray
        Several outputs come as a view of `scratch`.

    Examples
    --------
    >>> import numba
    >>> import numpy as np
    >>> from fastml import embed, tree
    >>> @numba.njit
    ... def count_ones(handle, X):
    ...     scratch = embed.scratch(handle)
    ...     return sum([embed.predict_row(handle, row, scratch) for row in X])
    >>> X = np.array([[0.0], [1.0], [2.0]])
    >>> count_ones(embed.compiled(tree.DecisionTreeClassifier().fit(X, [0, 1, 1])), X)
    2
    """
    found, answer = handle._answer_row("predict", row), handle._numba_type_.answer
    return found if answer == "values" else (int if answer == "index" else float)(found[0])


def predict_proba_row(handle: Any, row: np.ndarray, scratch: np.ndarray) -> np.ndarray:
    """Like `predict_row`, for the probability of each class. The next call may overwrite them.

    Examples
    --------
    >>> import numpy as np
    >>> from fastml import embed, tree
    >>> handle = embed.compiled(tree.DecisionTreeClassifier().fit([[0], [1]], ["a", "b"]))
    >>> embed.predict_proba_row(handle, np.ones(1), embed.scratch(handle))
    array([0., 1.])
    """
    return handle._answer_row("predict_proba", row)


def transform_row(handle: Any, row: np.ndarray, scratch: np.ndarray) -> np.ndarray:
    """Like `predict_row`, for a transformer's result. The next call may overwrite it.

    Examples
    --------
    >>> import numpy as np
    >>> from fastml import embed, preprocessing
    >>> handle = embed.compiled(preprocessing.MinMaxScaler().fit([[0], [4]]))
    >>> embed.transform_row(handle, np.ones(1), embed.scratch(handle))
    array([0.25])
    """
    return handle._answer_row("transform", row)


@overload(scratch, strict=False)
def _compiled_scratch(handle: Any) -> Any:
    if isinstance(handle, PredictorType):
        return lambda handle: np.zeros(_scratch_size(handle._directory))
    return None


def _overload_row(function: Callable[..., Any], method: int) -> None:
    @overload(function, jit_options={"forceinline": True}, strict=False)
    def choose(handle: Any, row: Any, scratch: Any) -> Any:
        if not isinstance(handle, PredictorType) or scratch != types.float64[::1]:
            raise errors.TypingError("Expected a fastml predictor, a row, and its scratch.")
        if method != _PREDICT or handle.answer == "values":
            return lambda handle, row, scratch: _run(handle._directory, method, row, scratch)
        kind = np.intp if handle.answer == "index" else np.float64
        return lambda handle, row, scratch: kind(_run(handle._directory, method, row, scratch)[0])


_overload_row(predict_row, _PREDICT)
_overload_row(predict_proba_row, _PROBA)
_overload_row(transform_row, _TRANSFORM)
