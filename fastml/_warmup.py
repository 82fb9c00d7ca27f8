"""Filling the compile cache, so that the first real call does not wait for it."""

import importlib
import inspect
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.utils import get_tags

from . import FAMILIES, embed, load
from ._core.staging.plan import METHODS, UnsupportedError

# Few and many features take different kernels, and so do short and long calls.
_WIDTHS, _FEW_ROWS, _N_ROWS, _MANY_VALUES = (3, 100), 60, 600, 2**20 + 1
_TEXTS = ["a first text", "a second text"]
_BRIEF = {"max_iter": 3, "n_estimators": 20, "random_state": 0}


def _ask(model: Any, X: Any) -> None:
    for name in (*METHODS, "kneighbors"):
        if hasattr(model, name):
            getattr(model, name)(X)


def _ask_at_each_size(model: Any, X: np.ndarray) -> None:
    for rows in (
        X[:1],
        X[:1].tolist(),
        X,
        np.resize(X, (_MANY_VALUES // X.shape[1] + 1, X.shape[1])),
    ):
        _ask(model, rows)


def _link(model: Any) -> Any:
    """Compile a model's predictor, and return it if there is one."""
    with suppress(UnsupportedError):
        handle = embed.compiled(model)
        for method in METHODS:
            with suppress(UnsupportedError):
                handle._program(method)
        return handle
    return None


def _warm_estimator(kind: Any) -> None:
    taken = inspect.signature(kind).parameters
    options: dict[str, Any] = {name: value for name, value in _BRIEF.items() if name in taken}
    if "estimators" in taken:
        role = "Classifier" if kind.__name__.endswith("Classifier") else "Regressor"
        options["estimators"] = [("tree", _public()[f"DecisionTree{role}"]())]
    if not (tags := get_tags(kind(**options)).input_tags).two_d_array:
        _link(model := kind().fit(_TEXTS))
        model.transform(_TEXTS)
        return
    for width in _WIDTHS:
        X = np.random.default_rng(0).integers(9, size=(_N_ROWS, width))
        for dtype, n_classes in (
            (np.float64, 2),
            (np.float64, 3),
            (np.float32, 2),
            (np.float32, 3),
        ):
            rows, y = X.astype(dtype), 1 + X[:, 0] % n_classes
            _link(model := kind(**options).fit(rows, y))
            _ask_at_each_size(model, rows)
            _ask(kind(**options).fit(columns := np.asfortranarray(rows), y), columns)
            if "fit_intercept" in taken and width > _FEW_ROWS:
                # Linear models solve in other ways with fewer rows than features.
                kind(**options).fit(rows[:_FEW_ROWS], y[:_FEW_ROWS])
        if tags.sparse:
            _ask(kind(**options).fit(csr_array(X * 1.0), y), csr_array(X * 1.0))
    if tags.sparse and ("fit_intercept" in taken or "decision_function_shape" in taken):
        # Thin rows are multiplied entry by entry, and few of them with each other.
        thin = csr_array(X * (X == 1))
        for part in (slice(None), slice(_FEW_ROWS)):
            for dtype in (np.float64, np.float32):
                kind(**options).fit(thin[part].astype(dtype), y[part])
    if "decision_function_shape" in taken:
        # Many classes share their kernel values.
        for data in (X * 1.0, X.astype(np.float32)):
            kind(**options).fit(data, np.arange(_N_ROWS) % 10)
    if "n_clusters" in taken or "covariance_type" in taken:
        # Many wide rows are seeded and labelled by other kernels.
        many = np.resize(X, (_MANY_VALUES // width, width)).astype(float)
        for data in (many, many.astype(np.float32), *[csr_array(many)] * tags.sparse):
            kind(**options).fit(data)


def _warm_file(path: Path) -> None:
    model = load(path)
    handle = _link(model) if hasattr(model, "fit") else None
    if handle is not None and handle.features and not handle.categories:
        for dtype in (np.float64, np.float32):
            # Zeros may be no category of an encoder's, by when its stages have been compiled.
            with suppress(ValueError):
                _ask_at_each_size(model, np.zeros((_N_ROWS, len(handle.features)), dtype))


def _warm_rules(apriori: Any) -> None:
    apriori(np.random.default_rng(0).random((_N_ROWS, 20)) < 0.5, min_support=0.2).rules(0.5)


def _warm_process(kind: Any) -> Any:
    chances = np.random.default_rng(0).dirichlet(np.ones(20), (20, 2))
    for P in (chances, csr_array(np.eye(20).repeat(2, axis=0))):
        process = kind(P, chances[..., 0], 0.9)
        getattr(process, "uniformised", process).simulate(process.solve().policy)
    return process


def _warm_agent(kind: Any, make_process: Callable[[], Any]) -> None:
    kind(n_steps=99).fit(make_process())


def _warm_mixed(kind: Any) -> None:
    _warm_estimator(kind)
    X, groups = np.random.default_rng(0).random((_N_ROWS, 3)), np.arange(_N_ROWS) % 9
    for rows in (X, X.astype(np.float32)):
        kind(random_slopes=[0]).fit(rows, groups + X[:, 0] ** 2, groups).predict(rows, groups)


def _public() -> dict[str, Any]:
    names = (name.replace("extraction", "extraction.text") for name in FAMILIES)
    families = [importlib.import_module(f"{__package__}.{name}") for name in names]
    return {name: getattr(family, name) for family in families for name in family.__all__}


def _tasks(names: list[str]) -> Iterator[tuple[str, Callable[[], Any]]]:
    public = _public()
    known: dict[str, Callable[[], Any]] = {
        name: partial(_warm_estimator, kind)
        for name, kind in public.items()
        if hasattr(kind, "fit")
    }
    known["apriori"] = partial(_warm_rules, public["apriori"])
    known["MDP"] = partial(_warm_process, public["MDP"])
    known["ContinuousTimeMDP"] = partial(_warm_process, public["ContinuousTimeMDP"])
    for name in ("QLearning", "DynaQ", "Reinforce"):
        known[name] = partial(_warm_agent, public[name], known["MDP"])
    known["MixedLinearRegression"] = partial(_warm_mixed, public["MixedLinearRegression"])
    for name in names or known:
        if name not in known and not Path(name).is_file():
            raise ValueError(f"{name!r} is neither a saved model nor one of {', '.join(known)}.")
        yield name, known.get(name) or partial(_warm_file, Path(name))


def warm_up(names: list[str]) -> None:
    """Compile what some estimators, or some saved models, need. Without names, do all."""
    for name, task in list(_tasks(names)):
        start = time.perf_counter()
        with warnings.catch_warnings(action="ignore"):
            task()
        print(f"{name}: {time.perf_counter() - start:.1f} s", flush=True)
