"""What a family says about how a model answers. Nothing here is compiled yet."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..inputs import LARGEST
from ..storage import float_type

METHODS = "predict", "predict_proba", "decision_function", "transform"
DENSE, SPARSE, EITHER = range(3)
FLOAT64 = np.dtype(np.float64)
# By column: the categories whose places the column holds, or None if it is never read.
Levels: TypeAlias = Mapping[int, list[Any] | None]
NO_LEVELS: Levels = MappingProxyType({})


class UnsupportedError(TypeError):
    """A model, or one of its settings, that has no stages."""


class Stage(NamedTuple):
    """`body(model, rows, space, out)` returns 0, or 1 more than a column that it refuses.

    `model` and `space` are tuples of C-ordered arrays and scalars. The arrays of `space` only
    lend their shapes: the body gets them in the caller's scratch, holding anything.
    """

    body: Callable[..., int]
    model: Any
    width: int
    # Rough nanoseconds for one row.
    cost: float
    space: Any = ()
    reads: int = DENSE
    # EITHER stands for whichever it read.
    writes: int = DENSE
    # Whether it is worth compiling for float32 rows too, to spare their copy.
    takes_singles: bool = False
    # What is wrong with a refused column, and the name and columns of the model that says so.
    complaint: str = ""
    owner: tuple[str, Any] | None = None


class Branches(NamedTuple):
    """Chains that all read the same rows, and whose results lie side by side."""

    chains: tuple[tuple["Step", ...], ...]

    @property
    def width(self) -> int:
        return sum(chain[-1].width for chain in self.chains)

    @property
    def cost(self) -> float:
        return sum(10 + step.cost for chain in self.chains for step in chain)


Step: TypeAlias = Stage | Branches


class Ask(NamedTuple):
    """The method that is wanted, for X of some type."""

    method: str
    dtype: np.dtype = FLOAT64
    # The columns of the result that the next step of a pipeline takes as codes.
    levels: Levels = NO_LEVELS
    # Whether the plan stands in for the estimator's own method, with its edits and warnings.
    is_live: bool = False

    def result_type(self, *fitted: Any) -> np.dtype:
        """Return the type of an answer that is made of X and some fitted arrays."""
        return np.result_type(float_type(self.dtype), *(float_type(a.dtype) for a in fitted))


class Plan(NamedTuple):
    """Steps from rows of float64 to an answer. `result` is its dtype, or labels that it indexes."""

    n_features: int
    steps: tuple[Step, ...]
    result: Any = FLOAT64
    is_flat: bool = False
    levels: Levels = NO_LEVELS
    names: tuple[str, ...] | None = None
    # The columns that held times in `fit`, and their kinds.
    kinds: Mapping[int, str] = MappingProxyType({})
    # Arrays, lists, dicts and estimators whose contents were copied into the steps.
    sources: tuple[Any, ...] = ()
    # Up to so many rows, this is quicker than the general route whatever it costs.
    always: int = 1
    # For a model of texts: makes the function from a document to its row of counts.
    read_text: Callable[[], Callable[[Any], np.ndarray]] | None = None

    @property
    def width(self) -> int:
        return self.steps[-1].width

    @property
    def cost(self) -> float:
        return sum(step.cost for step in self.steps)

    def then(self, *steps: Step, **changes: Any) -> "Plan":
        """Return a plan that goes on from this one's answer."""
        return self._replace(steps=self.steps + steps, **changes)

    def flat_if_narrow(self) -> "Plan":
        """Return a plan whose answer is a vector, if it has one column."""
        return self._replace(is_flat=self.width == 1)

    def labelled(self, classes: Any) -> "Plan":
        """Return a plan whose one column is a place among `classes`."""
        if not isinstance(classes, np.ndarray):
            raise UnsupportedError("it has several outputs of classes")
        return self._replace(result=classes, is_flat=True)


def only(ask: Ask, *methods: str) -> None:
    """Raise unless one of these methods is asked for."""
    if ask.method not in methods:
        raise UnsupportedError(f"it has no {ask.method}")


def finite(values: Any, name: str) -> np.ndarray:
    """Return a fitted matrix as C-ordered floats, copied only if it must be, or raise."""
    array = np.asarray(values)
    if array.ndim != 2 or not array.size or not np.abs(array).max() <= np.float64(LARGEST):
        raise ValueError(
            f"{name} must be a matrix of numbers that are at most {LARGEST:g} in size."
        )
    return np.require(array, float_type(array.dtype), ["C", "A"])


def unless_shared(source: Any, used: np.ndarray) -> tuple[Any, ...]:
    """Return a source that must be watched, or none if a stage reads it where it lies."""
    return () if np.may_share_memory(source, used) else (source,)
