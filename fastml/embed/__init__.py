"""Fitted models for request handlers, compiled code and hosts without Python."""

from typing import TYPE_CHECKING

from .._lazy import lazy_exports

if TYPE_CHECKING:
    from ._native import predict_proba_row, predict_row, scratch, transform_row
    from ._onnx.export import to_onnx
    from ._predictor import Predictor, compiled, load

__all__ = [
    "Predictor",
    "compiled",
    "load",
    "predict_proba_row",
    "predict_row",
    "scratch",
    "to_onnx",
    "transform_row",
]
__getattr__, __dir__ = lazy_exports(
    __name__,
    dict.fromkeys(["Predictor", "compiled", "load"], "_predictor")
    | dict.fromkeys(["predict_proba_row", "predict_row", "scratch", "transform_row"], "_native")
    | {"to_onnx": "_onnx.export"},
)
