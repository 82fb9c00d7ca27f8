"""What each of our classes needs besides the public attributes of scikit-learn's."""

from typing import Any

import numpy as np

from .. import neighbors
from .._core.inputs import read_matrix
from .._core.rows import Csr
from .._core.sparse import is_sparse
from ..kernel_ridge._kernel_ridge import KernelRidge, dual_state
from .trees import plain_columns


def _dense(values: Any) -> np.ndarray:
    return np.array(values.toarray() if is_sparse(values) else values, float, order="C")


def linear_classifier(model: Any) -> dict[str, Any]:
    """Of any class that predicts its highest score."""
    if getattr(getattr(model, "_label_binarizer", None), "y_type_", "").startswith("multilabel"):
        raise TypeError("it has several labels")
    coef = model.coef_ if is_sparse(model.coef_) else np.atleast_2d(model.coef_)
    return {"coef_": coef.copy(), "classes_": model.classes_.copy()}


def linear_regressor(model: Any) -> dict[str, Any]:
    """Of any class that predicts a linear function."""
    return {"coef_": _dense(model.coef_).ravel()} if is_sparse(model.coef_) else {}


def generalised(model: Any) -> dict[str, Any]:
    """Of a generalised linear model."""
    power = {"Poisson": 1, "Gamma": 2}.get(type(model).__name__.removesuffix("Regressor"))
    is_logarithmic = type(model._base_loss.link).__name__ == "LogLink"
    return {"_family": (float(power or model.power), is_logarithmic)}


def kernel_ridge(model: Any) -> dict[str, Any]:
    """Of kernel ridge regression."""
    rows = read_matrix(model.X_fit_.copy()).rows
    form = KernelRidge(**model.get_params())._describe_kernel(rows.shape[1])
    return dual_state(form, rows, _dense(model.dual_coef_))


def kernel_machine(model: Any) -> dict[str, Any]:
    """Of a support vector classifier or regressor."""
    if callable(model.kernel) or getattr(model, "probability", False) is True:
        raise TypeError("its kernel is a function, or it has probability=True")
    support, vectors = model.support_.astype(np.int32), np.empty((0, 0))
    if model.kernel != "precomputed":
        vectors = np.empty((0, model.shape_fit_[1]))
        vectors = read_matrix(model.support_vectors_.copy()).rows if len(support) else vectors
    numbers = {"gamma": model._gamma, "coef0": model.coef0, "tol": model.tol}
    form = {name: float(value) for name, value in numbers.items()}
    state = {
        "_form": form | {"name": model.kernel, "degree": int(model.degree)},
        "_support": support,
        "_counts": np.array(
            model.n_support_ if hasattr(model, "classes_") else [len(support)], "i4"
        ),
        "_duals": _dense(model.dual_coef_),
        "_intercepts": _dense(model.intercept_),
        "_vectors": tuple(vectors) if isinstance(vectors, Csr) else vectors,
    }
    return state | {"_weights": _dense(model.coef_)} if model.kernel == "linear" else state


def nearest(model: Any) -> dict[str, Any]:
    """Of a neighbour estimator, which is its training data."""
    ours, y = getattr(neighbors, type(model).__name__)(), getattr(model, "_y", None)
    if isinstance(classes := getattr(model, "classes_", None), list):
        y = np.column_stack([own[codes] for own, codes in zip(classes, model._y.T, strict=True)])
    elif classes is not None:
        y = classes[y]
    return ours.set_params(**model.get_params()).fit(model._fit_X, y).__getstate__()


def gaussian_bayes(model: Any) -> dict[str, Any]:
    """Of GaussianNB: what `partial_fit` goes on from."""
    totals = _dense(model.class_count_)[:, None]
    return {"_spread": (totals, _dense(model.theta_), (model.var_ - model.epsilon_) * totals)}


def range_scaler(model: Any) -> dict[str, Any]:
    """Of MinMaxScaler."""
    scale, offset = _dense(model.scale_), _dense(model.min_)
    line = scale, offset, model.data_min_, 1 / scale, np.full(len(scale), model.feature_range[0])
    state = {"scale_": scale, "min_": offset, "_fitted_line": np.array(line, float)}
    return state | {"_is_converted": True}


def encoder(model: Any) -> dict[str, Any]:
    """Of the one-hot and the ordinal encoder: the places of their pooled categories."""
    pooled = getattr(model, "infrequent_categories_", [None] * len(model.categories_))
    rare = []
    for categories, own in zip(model.categories_, pooled, strict=True):
        # Spelt out, since NaN is no other NaN.
        wanted = set(map(repr, [] if own is None else own.tolist()))
        rare.append(np.flatnonzero([repr(value) in wanted for value in categories.tolist()]))
    return {"_rare": rare}


def imputer(model: Any) -> dict[str, Any]:
    """Of SimpleImputer."""
    fills = model.statistics_
    if fills.dtype != object or model._fit_dtype.kind != "O":
        fills = _dense(fills)
    indicated = model.indicator_ and model.indicator_.features_.astype(np.intp)
    return {"statistics_": fills.copy(), "_indicated": indicated}


def vectoriser(model: Any) -> dict[str, Any]:
    """Of the vectorisers and TfidfTransformer."""
    state = {"idf_": model.idf_.copy()} if getattr(model, "use_idf", False) else {}
    if hasattr(model, "vocabulary_"):
        state["vocabulary_"] = {term: int(column) for term, column in model.vocabulary_.items()}
    return state


def committee(model: Any) -> dict[str, Any]:
    """Of AdaBoost."""
    return plain_columns(getattr(model, "n_features_in_", 0))


def average(model: Any) -> dict[str, Any]:
    """Of forests and bagging, which here do not know the rows that their members drew."""
    return committee(model) | {"_seeds": np.empty(0, np.int64)}


def stack(model: Any) -> dict[str, Any]:
    """Of stacking."""
    classes = getattr(model, "classes_", None)
    if isinstance(classes, list):
        raise TypeError("it has several labels")
    if classes is not None and model.cv != "prefit":
        classes = np.arange(len(classes))
    return {"_member_classes": classes, "_widths": list(model._n_feature_outs)}
