"""Writing ONNX nodes. What two outputs have in common is written once."""

import hashlib
from typing import Any

import numpy as np
from onnx import helper, numpy_helper


class Graph:
    """Values are known by their names. Floats that are given to a node take the graph's type."""

    def __init__(self, dtype: np.dtype) -> None:
        self.dtype, self.nodes, self.constants = dtype, list[Any](), list[Any]()
        self._names: dict[bytes, str] = {}

    def _name(self, proto: Any, stem: str) -> tuple[str, bool]:
        key, n_known = hashlib.sha256(proto.SerializeToString()).digest(), len(self._names)
        return self._names.setdefault(key, f"{stem}_{n_known}"), len(self._names) > n_known

    def tensor(self, values: Any) -> Any:
        array = np.asarray(values)
        with np.errstate(over="ignore"):
            kind: Any = {"f": self.dtype, "i": np.int64}.get(array.dtype.kind, array.dtype)
            return numpy_helper.from_array(array.astype(kind))

    def constant(self, tensor: Any) -> str:
        tensor.name, is_new = self._name(tensor, "constant")
        self.constants += [tensor] * is_new
        return tensor.name

    def __call__(self, operator: str, *inputs: Any, n_outputs: int = 1, **attributes: Any) -> str:
        """Return the name of a node's first output. Its others add their numbers to that."""
        names = [own if type(own) is str else self.constant(self.tensor(own)) for own in inputs]
        node = helper.make_node(operator, names, [], **attributes)
        name, is_new = self._name(node, operator)
        node.output.extend([name, *(f"{name}_{k}" for k in range(1, n_outputs))])
        self.nodes += [node] * is_new
        return name

    def cast(self, value: str, dtype: Any = None) -> str:
        return self(
            "Cast", value, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype or self.dtype))
        )

    def columns(self, value: str, places: Any) -> str:
        return self("Gather", value, np.asarray(places, np.int64), axis=1)

    def affine(self, value: str, matrix: np.ndarray, offsets: Any = 0.0) -> str:
        """Return `value @ matrix + offsets`."""
        product = self("MatMul", value, np.asarray(matrix, float))
        return self("Add", product, np.asarray(offsets, float)) if np.any(offsets) else product

    def total(self, value: str, axis: int, operator: str = "ReduceSum") -> str:
        return self(operator, value, [axis], keepdims=0)
