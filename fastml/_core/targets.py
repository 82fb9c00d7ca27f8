"""Checking what comes with each row: class labels, numeric targets and weights."""

import numbers
import warnings
from typing import Any

import numpy as np
from narwhals.dependencies import is_pandas_series
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.class_weight import compute_class_weight

from ._lexicon import number_fixed, number_objects
from .arrays import as_array, as_numbers
from .frames import as_frame, is_frame, read_columns
from .inputs import LARGEST
from .memory import frozen
from .parameters import refuse
from .sparse import is_sparse


def _check_targets_shape(shape: tuple[int, ...], n_rows: int) -> None:
    if len(shape) not in (1, 2) or 0 in shape[1:]:
        raise ValueError(f"y should be a 1d array or a 2d array, got shape {shape}.")
    if shape[0] != n_rows:
        raise ValueError(f"X and y have inconsistent numbers of samples: {n_rows} and {shape[0]}.")


def _dense_targets(y: Any) -> Any:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    return y.toarray() if is_sparse(y) else y


def _check_real_and_finite(values: np.ndarray, argument: str) -> None:
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {argument} must hold real numbers.")
    if values.dtype.kind not in "fiub":
        raise ValueError(f"{argument} must hold real numbers, got {values.dtype}.")
    if not np.isfinite(values).all():
        cause = "NaN" if np.isnan(values).any() else "infinity"
        raise ValueError(f"{argument} contains {cause}.")


def read_values(y: Any, n_rows: int) -> np.ndarray:
    """Return a float copy of regression targets, with one axis or two."""
    y = _dense_targets(y)
    values = read_columns(y, "y")[0][:] if is_frame(y) else as_numbers(y, "y")
    _check_targets_shape(values.shape, n_rows)
    _check_real_and_finite(values, "y")
    if np.abs(values).max() > np.float64(LARGEST):
        raise ValueError(f"y has values above {LARGEST:g} in size. Rescale it.")
    dtype = np.float32 if values.dtype == np.float32 else np.float64
    return frozen(np.array(values, dtype, order="C"))


def read_value_rows(y: Any, n_rows: int) -> tuple[np.ndarray, bool]:
    """Return targets as float64 rows, which may be the caller's, and whether y had two axes."""
    values = None
    if type(y) is np.ndarray and y.dtype.kind == "f" and y.shape == (n_rows,):
        # Two reductions are the quickest check, and the slow way has the errors.
        values = y if float(y.min()) >= -LARGEST and float(y.max()) <= LARGEST else None
    values = read_values(y, n_rows) if values is None else values
    return frozen(np.require(values.reshape(n_rows, -1), float, ["C", "A"])), values.ndim == 2


def _code_objects(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    distinct, codes = number_objects(labels)
    if not any(all(isinstance(v, kind) for v in distinct) for kind in (str, bytes)):
        if all(isinstance(value, bool) for value in distinct):
            return _code(labels.astype(bool))
        found = sorted({type(value).__name__ for value in distinct})
        raise ValueError(
            f"Unknown label type: y holds objects of type {', '.join(found)}. Labels must "
            "be all strings or of a numeric dtype, with none missing (NaN or None)."
        )
    return _in_order(np.array(distinct, object), codes)


def _in_order(distinct: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    classes, places = np.unique(distinct, return_inverse=True)
    return classes, places.take(codes)


def _code(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if labels.dtype.kind in "OT":
        return _code_objects(labels.astype(object, copy=False))
    if labels.dtype.kind in "iu" and labels.min() >= 0 and labels.max() < len(labels):
        labels_as_codes = labels.astype(np.intp)
        is_used = np.bincount(labels_as_codes) > 0
        classes = np.flatnonzero(is_used).astype(labels.dtype)
        return classes, labels_as_codes if is_used.all() else is_used.cumsum()[labels] - 1
    classes, codes = _in_order(*number_fixed(labels))
    if classes.dtype.kind in "Mm" and np.isnat(classes).any():
        raise ValueError("y contains a missing time (NaT).")
    if classes.dtype.kind in "fc":
        _check_real_and_finite(classes, "y")
        if (classes != np.floor(classes)).any():
            raise ValueError(
                "Unknown label type: continuous. y holds fractions, so use a regressor."
            )
    return classes, codes


def _label_columns(y: Any, n_rows: int) -> tuple[list[np.ndarray], bool]:
    """Return the labels of each output, and whether `y` has two axes."""
    if is_frame(y):
        frame = as_frame(y, "y")
        _check_targets_shape(frame.shape, n_rows)
        # Column by column, since they may have no common dtype.
        return [as_array(column.to_native(), "y") for column in frame.iter_columns()], True
    labels = as_array(_dense_targets(y), "y")
    _check_targets_shape(labels.shape, n_rows)
    if labels.dtype.kind == "U" and isinstance(y, list | tuple):
        # NumPy would turn a NaN among strings into a class named "nan".
        _code_objects(np.array(y, object).ravel())
    return list(labels.reshape(n_rows, -1).T), labels.ndim == 2


def _warn_of_column() -> None:
    message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel()."
    warnings.warn(message, DataConversionWarning, stacklevel=4)


def _check_one_output(n_outputs: int) -> None:
    if n_outputs > 1:
        raise ValueError(f"y should be a 1d array, but has {n_outputs} columns.")


def read_value_column(y: Any, n_rows: int) -> np.ndarray:
    """Return regression targets of one output, as float64."""
    values = read_values(y, n_rows)
    if values.ndim == 2:
        _check_one_output(values.shape[1])
        _warn_of_column()
    return frozen(values.reshape(-1).astype(np.float64, copy=False))


def read_label_column(y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes and the codes of one output."""
    classes, codes = read_labels(y, n_rows)
    _check_one_output(len(classes))
    return classes[0], codes[0]


def read_labels(y: Any, n_rows: int) -> tuple[list[np.ndarray], np.ndarray]:
    """Return each output's sorted classes, and codes shaped (n_outputs, n_rows)."""
    if is_pandas_series(y) and not isinstance(y.dtype, np.dtype) and len(y) == n_rows:
        # pandas' own kinds of strings are quicker to number than to turn into objects.
        places, distinct = y.array.factorize(use_na_sentinel=False)
        found, own = _code(as_array(distinct, "y"))
        return [found], frozen(own.take(places)[None])
    columns, has_two_axes = _label_columns(y, n_rows)
    if has_two_axes and len(columns) == 1:
        _warn_of_column()
    classes, codes = zip(*map(_code, columns), strict=True)
    return list(classes), frozen(np.array(codes))


def given_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    """Like `read_weights`, but empty if none are given."""
    return frozen(np.empty(0)) if sample_weight is None else read_weights(sample_weight, n_rows)


def read_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    """Return one non-negative float64 weight for each row."""
    if sample_weight is None:
        return frozen(np.ones(n_rows))
    if isinstance(sample_weight, numbers.Real):
        sample_weight = np.full(n_rows, sample_weight)
    weights = as_numbers(sample_weight, "sample_weight")
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, expected ({n_rows},).")
    _check_real_and_finite(weights, "sample_weight")
    weights = np.require(weights, np.float64, ["C", "A"])
    if weights.min() < 0:
        raise ValueError("Negative values in sample_weight are not allowed.")
    if not weights.any():
        raise ValueError("sample_weight must hold at least one weight that is not zero.")
    if not LARGEST**-0.5 <= weights.max() <= LARGEST**0.5:
        raise ValueError("The largest sample_weight must be between 1e-50 and 1e50.")
    return frozen(weights)


def class_factors(
    rule: Any, labels: np.ndarray, codes: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the weight that a `class_weight` of one output gives each class."""
    if rule is None:
        return np.ones(len(labels))
    if isinstance(rule, dict):
        factors = compute_class_weight(rule, classes=labels, y=labels)
    elif isinstance(rule, str) and rule == "balanced":
        totals = np.bincount(codes, weights, len(labels))
        factors = totals.sum() / np.count_nonzero(totals) / np.where(totals, totals, np.inf)
    else:
        raise refuse("class_weight", rule, "None, 'balanced' or a dict")
    _check_weighed(rule, weights * factors[codes])
    return factors


def _check_weighed(class_weight: Any, weighed: np.ndarray) -> None:
    if not (weighed.min() >= 0 and 0 < weighed.max() < LARGEST):
        raise refuse("class_weight", class_weight, "finite, not negative, and not all zero")


def weigh_classes(
    class_weight: Any, classes: list[np.ndarray], codes: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return `weights` times the weight of each row's class, in every output."""
    if class_weight is None:
        return weights
    rules = class_weight if isinstance(class_weight, list) else [class_weight] * len(classes)
    if len(rules) != len(classes) or (isinstance(class_weight, dict) and len(classes) > 1):
        raise refuse("class_weight", class_weight, "a list with a dict for each output")
    weighed = weights
    for rule, labels, column in zip(rules, classes, codes, strict=True):
        weighed = weighed * class_factors(rule, labels, column, weights)[column]
    _check_weighed(class_weight, weighed)
    return frozen(weighed)
