"""Python values as JSON, and back. docs/model_files.md lists the forms."""

import datetime
import decimal
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.inspection import State
from .._core.rows import Csr, to_scipy
from .._core.sparse import is_sparse
from .archive import PLAIN_KINDS, Reader, Writer
from .objects import state_of

_AS_THEY_ARE = {str, int, bool, type(None)}
_COLLECTIONS = {kind.__name__: kind for kind in (tuple, set, frozenset)}
_TYPES = {
    kind.__name__: kind
    for kind in (*np.sctypeDict.values(), np.number, np.integer, np.floating, np.inexact)
} | {f"builtins.{kind.__name__}": kind for kind in (float, int, bool, str, object)}
_TYPE_NAMES = {kind: name for name, kind in _TYPES.items()}
# How each is made from its text.
_SPELT: dict[str, Callable[[str], Any]] = {
    "float": float,
    "bytes": bytes.fromhex,
    "decimal": decimal.Decimal,
    "datetime": datetime.datetime.fromisoformat,
    "date": datetime.date.fromisoformat,
    "time": datetime.time.fromisoformat,
    "dtype": np.dtype,
}
# How each is made from a list of its arguments.
_MADE: dict[str, Any] = {"slice": slice, "range": range, "timedelta": datetime.timedelta}
_FORMS = {*_SPELT, *_COLLECTIONS, *_MADE, "same", "type", "array", "dict", "objects", "class"}
_FORMS |= {"scalar", "generator", "sparse"}


def _spelt(value: Any) -> dict[str, Any] | None:
    if type(value) in (float, decimal.Decimal):
        return {type(value).__name__.lower(): str(value)}
    if type(value) is bytes:
        return {"bytes": value.hex()}
    if isinstance(value, np.dtype) and value.kind in PLAIN_KINDS + "O":
        return {"dtype": value.str}
    if isinstance(value, type) and value in _TYPE_NAMES:
        return {"type": _TYPE_NAMES[value]}
    for kind in (datetime.datetime, datetime.date, datetime.time):
        # pandas' times are subclasses, and may have more digits.
        if isinstance(value, kind) and kind.fromisoformat(value.isoformat()) == value:
            return {kind.__name__: value.isoformat()}
    return None


class Encoder:
    """Turns a model into JSON and arrays. What occurs twice is written once."""

    def __init__(self, writer: Writer) -> None:
        self._writer, self._met = writer, dict[int, tuple[int, Any]]()

    def _all(self, values: Any, path: str) -> list[Any]:
        values = list(values)
        if set(map(type, values)) <= _AS_THEY_ARE:
            return values
        return [self.encode(value, f"{path}[{k}]") for k, value in enumerate(values)]

    def _shareable(self, value: Any, path: str) -> dict[str, Any]:
        if type(value) is dict:
            return {"dict": self._all(value, path), "values": self._all(value.values(), path)}
        if type(value) is np.ndarray:
            return {"objects": self._all(value.ravel().tolist(), path), "shape": list(value.shape)}
        kind, state = state_of(value, path)
        encoded = {name: self.encode(own, f"{path}.{name}") for name, own in state.items()}
        return {"class": kind, "state": encoded}

    def _built_in(self, value: Any, path: str) -> dict[str, Any] | None:
        kind = type(value)
        if kind in _COLLECTIONS.values():
            return {kind.__name__: self._all(value, path)}
        if kind in (slice, range):
            return {kind.__name__: self._all((value.start, value.stop, value.step), path)}
        if isinstance(value, datetime.timedelta):
            sizes = [value.days, value.seconds, value.microseconds]
            return {"timedelta": sizes} if datetime.timedelta(*sizes) == value else None
        if kind is np.random.RandomState and isinstance(state := value.get_state(), tuple):
            return {"generator": self.encode(state, path)}
        if is_sparse(value) and value.ndim == 2:
            own = value.tocsr(copy=True).astype(np.result_type(value.dtype, np.float32))
            own.sum_duplicates()
            parts = own.data, own.indices.astype(np.int32), own.indptr.astype(np.intp), own.shape
            return {"sparse": self.encode(parts, path), "is_matrix": "matrix" in kind.__name__}
        return _spelt(value)

    def encode(self, value: Any, path: str) -> Any:
        """Return the JSON of a value. `path` is what an error calls it."""
        kind = type(value)
        if kind in _AS_THEY_ARE or (kind is float and math.isfinite(value)):
            return value
        if kind is list or (
            kind.__module__.startswith("pandas") and getattr(value, "ndim", 0) == 1
        ):
            return self._all(value if kind is list else value.tolist(), path)
        if kind in (np.ndarray, np.memmap) or isinstance(value, np.generic):
            if value.dtype.kind in PLAIN_KINDS:
                array = np.asarray(value, value.dtype if value.dtype.itemsize else value.dtype.kind)
                place = self._writer.add(array)
                return {"scalar": place} if isinstance(value, np.generic) else place
            if value.dtype.kind not in "OT":
                raise TypeError(f"Cannot save {path}, which is an array of {value.dtype}.")
        elif (found := self._built_in(value, path)) is not None:
            return found
        if id(value) in self._met:
            return {"same": self._met[id(value)][0]}
        encoded = self._shareable(value, path)
        # The value is kept, so that no other takes its address.
        self._met[id(value)] = len(self._met), value
        return encoded | {"id": len(self._met) - 1}


class Decoder:
    """The way back. `build` makes an object from its class's name and its state."""

    def __init__(self, reader: Reader, build: Callable[[str, dict[str, Any]], Any]) -> None:
        self._reader, self._build, self._met = reader, build, dict[int, Any]()

    def _all(self, values: list[Any]) -> list[Any]:
        if type(values) is not list:
            raise ValueError("its manifest has something else in place of a list")
        return values if set(map(type, values)) <= _AS_THEY_ARE else [*map(self.decode, values)]

    def _shareable(self, form: str, entry: dict[str, Any]) -> Any:
        if form == "dict":
            return dict(zip(self._all(entry["dict"]), self._all(entry["values"]), strict=True))
        if form == "objects":
            values = self._all(entry["objects"])
            return np.fromiter(values, object, len(values)).reshape(entry["shape"])
        state = {name: self.decode(own) for name, own in entry["state"].items()}
        return self._build(entry["class"], state)

    def _numpy(self, form: str, entry: dict[str, Any]) -> Any:
        state = State("a parameter", {form: self.decode(entry[form])})
        if form == "scalar":
            return state.array(form, "")[()]
        if form == "generator":
            state.generator(form)
            (generator := np.random.RandomState(0)).set_state(state.get(form))
            return generator
        from scipy.sparse import csr_matrix

        state.rows(form, "n")
        rows = to_scipy(Csr(*state.get(form, tuple)))
        return csr_matrix(rows) if entry["is_matrix"] else rows

    def decode(self, entry: Any) -> Any:
        """Return the value that some JSON stands for."""
        if type(entry) is not dict:
            return self._all(entry) if type(entry) is list else entry
        form = next((name for name in entry if name in _FORMS), None)
        if form is None:
            raise ValueError(f"its manifest has an entry of an unknown form: {list(entry)[:3]}")
        own = entry[form]
        if form == "array":
            return self._reader.take(entry)
        if form in ("dict", "objects", "class"):
            value = self._met[entry["id"]] = self._shareable(form, entry)
            return value
        if form in ("scalar", "generator", "sparse"):
            return self._numpy(form, entry)
        if form in _SPELT:
            return _SPELT[form](str.__str__(own))
        if form in _COLLECTIONS:
            return _COLLECTIONS[form](self._all(own))
        if form in _MADE:
            return _MADE[form](*self._all(own))
        return self._met[own] if form == "same" else _TYPES[own]
