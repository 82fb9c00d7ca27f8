"""Checking the state in a model file, before an estimator or a kernel is given it.

A shape is written as the names or numbers of its axes, such as "k d". A name takes the size that
it is first met with. "d" is always the number of features.
"""

from typing import Any

import numpy as np

from .schema import DATETIME, DURATION, NUMBER
from .sparse import is_sparse

_MOST_FEATURES = 2**31 - 1
# Private state that any estimator may have.
COMMON = {"_format_version", "_column_kinds", "_sklearn_output_config", "_english"}
COMMON |= {"_metadata_request"}


class State:
    """Named values. Each method returns one that has passed, or raises a ValueError."""

    def __init__(self, owner: str, values: Any, sizes: dict[str, int] | None = None) -> None:
        self.owner, self.values, self._seen = owner, values, set[Any]()
        self.sizes = {} if sizes is None else sizes

    def require(self, holds: Any, name: Any, wanted: str) -> None:
        if not holds:
            raise ValueError(f"{name} of {self.owner} must be {wanted}")

    def get(self, name: Any, kind: Any = object) -> Any:
        self.require(name in self.values, name, "there")
        self._seen.add(name)
        self.require(isinstance(self.values[name], kind), name, "of another type")
        return self.values[name]

    def has(self, name: Any) -> bool:
        """Tell whether a value that may be left out, or be None, is there."""
        self._seen.add(name)
        return self.values.get(name) is not None

    def within(self, name: Any, kind: Any = dict, length: str | None = None) -> "State":
        """Return the items of a dict, a list or a tuple, by key or by place."""
        items = self.get(name, kind)
        self.require(length is None or self._fits(length, (len(items),)), name, "of another length")
        by_key = items if isinstance(items, dict) else dict(enumerate(items))
        return State(f"{name} of {self.owner}", by_key, self.sizes)

    def set_size(self, axis: str, size: int) -> None:
        self.require(self.sizes.setdefault(axis, size) == size, "the sizes", "consistent")

    def _fits(self, pattern: str, shape: tuple[int, ...]) -> bool:
        axes, sizes = pattern.split(), dict(self.sizes)
        fits = len(axes) == len(shape) and all(
            axis == "_" or size == (int(axis) if axis.isdecimal() else sizes.setdefault(axis, size))
            for axis, size in zip(axes, shape, strict=True)
        )
        self.sizes.update(sizes if fits else {})
        return fits

    def array(self, name: Any, *shapes: str, types: Any = None) -> np.ndarray:
        """Return an array of one of some shapes, in which "_" is any size."""
        array = self.get(name, np.ndarray)
        self.require(types is None or array.dtype in types, name, f"not of type {array.dtype}")
        fits = any(self._fits(shape, array.shape) for shape in shapes)
        self.require(fits, name, f"of a shape that suits the rest, and not {array.shape}")
        return array

    def numbers(self, name: Any, *shapes: str, may_be_sparse: bool = False) -> Any:
        """Like `array`, for real numbers. "" admits a scalar."""
        value = self.get(name)
        if may_be_sparse and is_sparse(value):
            self.require(self._fits(shapes[0], value.shape), name, "of a shape that suits the rest")
            return value
        if "" in shapes and isinstance(value, int | float | np.integer | np.floating):
            return value
        return self.array(name, *shapes, types=(np.float64, np.float32, np.int64, np.int32))

    def floats(self, name: Any, *shapes: str) -> np.ndarray:
        return self.array(name, *shapes, types=(np.float64, np.float32))

    def doubles(self, name: Any, *shapes: str) -> np.ndarray:
        return self.array(name, *shapes, types=(np.float64,))

    def indices(self, name: Any, shape: str, stop: Any, types: Any = (np.intp,)) -> np.ndarray:
        """Return whole numbers from 0 and below `stop`."""
        array = self.array(name, shape, types=types)
        self.require(((array >= 0) & (array < stop)).all(), name, "within range")
        return array

    def count(self, name: Any, least: int = 0, most: int = 2**62) -> int:
        value = self.get(name, int | np.integer)
        self.require(least <= value <= most, name, f"from {least} to {most}")
        return int(value)

    def choice(self, name: Any, choices: Any) -> str:
        self.require(self.get(name, str) in choices, name, f"one of {', '.join(choices)}")
        return self.values[name]

    def labels(self, name: Any, length: str = "_") -> np.ndarray:
        """Return a vector of categories or classes."""
        array = self.array(name, length)
        self.require(len(set(array.tolist())) == len(array), name, "distinct")
        return array

    def classes(self, at_least: int = 1) -> int:
        """Return the number of `classes_`, whose axis is "c"."""
        self.require(len(self.labels("classes_", "c")) >= at_least, "classes_", "more")
        return self.sizes["c"]

    def class_counts(self) -> tuple[int, ...]:
        """Return the number of `classes_` in each output."""
        if not isinstance(self.get("classes_"), list):
            return (self.classes(),)
        outputs = self.within("classes_", list)
        return tuple(len(outputs.labels(k)) for k in outputs.values)

    def categories(self, name: str, width: int) -> dict[int, np.ndarray]:
        """Return the categories of some of so many columns."""
        columns = self.within(name)
        for j in columns.values:
            self.require(type(j) is int and 0 <= j < width, name, "about columns of X")
            columns.labels(j)
        return columns.values

    def rows(self, name: Any, n_rows: str) -> None:
        """Check dense rows, or the fields of a Csr."""
        if not isinstance(self.get(name), tuple):
            self.floats(name, f"{n_rows} d")
            return
        parts = self.within(name, tuple, "4")
        shape = parts.within(3, tuple, "2")
        self.set_size(n_rows, shape.count(0))
        self.set_size("d", width := shape.count(1, 1, _MOST_FEATURES))
        size = len(parts.floats(0, "_"))
        columns = parts.indices(1, str(size), width, (np.int32,))
        starts = parts.indices(2, str(shape.count(0) + 1), size + 1)
        self.require((starts[1:] >= starts[:-1]).all(), name, "rows in order")
        falls = np.flatnonzero(np.diff(columns[starts[0] : starts[-1]]) <= 0) + starts[0] + 1
        self.require(np.isin(falls, starts).all(), name, "rows whose columns are in order")

    def generator(self, name: Any) -> None:
        """Check the state of a RandomState, whose place NumPy takes on trust."""
        parts = self.within(name, tuple, "5")
        parts.choice(0, ["MT19937"])
        parts.array(1, "624", types=(np.uint32,))
        parts.count(2, 0, 624)

    def finish(self) -> None:
        """Check what describes the columns, and that no private state has gone unseen."""
        if self.has("n_features_in_"):
            self.set_size("d", self.count("n_features_in_", 1, _MOST_FEATURES))
        self.require(self.sizes.get("d", 1) > 0, "the number of features", "above 0")
        if self.has("feature_names_in_"):
            names = self.array("feature_names_in_", "d").tolist()
            self.require(set(map(type, names)) == {str}, "feature_names_in_", "strings")
        if self.has("_column_kinds"):
            kinds = self.within("_column_kinds", tuple, "d")
            for j in kinds.values:
                kinds.choice(j, (NUMBER, DATETIME, DURATION))
        for name in self.values.keys() - self._seen - COMMON:
            self.require(not name.startswith("_"), name, "left out")
