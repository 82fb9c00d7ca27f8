"""Racing a model against its scikit-learn counterpart, on the user's own data."""

import importlib
import inspect
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import train_test_split

from ._core.arrays import refuse_collection
from ._core.sparse import is_sparse
from ._core.staging.kinds import public_name

# A call is repeated until it has taken so many seconds in all, or has been made so often.
_BUDGET, _MOST_ROUNDS = 1.0, 20
_HARMLESS = "n_jobs", "verbose"


class Comparison(NamedTuple):
    """What `compare` found. Each pair is fastml's, and then scikit-learn's. Times are seconds."""

    fit: tuple[float, float]
    answer: tuple[float, float]
    score: tuple[float, float] | None
    agreement: float
    compiling: float


def _counterpart(value: Any) -> Any:
    """Return a copy of a parameter in which each of our estimators is scikit-learn's."""
    if type(value) in (list, tuple):
        return type(value)(map(_counterpart, value))
    if not isinstance(value, BaseEstimator):
        return value
    given = {name: _counterpart(own) for name, own in value.get_params(deep=False).items()}
    family, _, name = public_name(type(value)).rpartition(".")
    if not family.startswith("fastml."):
        return type(value)(**given)
    try:
        kind = getattr(importlib.import_module(family.replace("fastml", "sklearn")), name)
    except (ImportError, AttributeError):
        raise TypeError(f"scikit-learn has no {name} to compare with.") from None
    ours, theirs = (inspect.signature(own).parameters for own in (type(value), kind))
    given = {k: own for k, own in given.items() if repr(own) != repr(ours[k].default)}
    if lacking := sorted(given.keys() - theirs.keys() - set(_HARMLESS)):
        raise TypeError(f"scikit-learn's {name} has no parameter {lacking[0]!r}.")
    # Our default is all cores, where its own is one. Its logistic regression no longer takes any.
    given = {"n_jobs": -1} | given
    taken = theirs.keys() - {"n_jobs"} if name == "LogisticRegression" else theirs.keys()
    return kind(**{key: own for key, own in given.items() if key in taken})


def _timed(call: Callable[[], Any]) -> tuple[float, float, Any]:
    """Return the seconds of the first call and of the quickest, and the result."""
    times: list[float] = []
    while len(times) < 2 or (sum(times[1:]) < _BUDGET and len(times) < _MOST_ROUNDS):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return times[0], min(times), result


def _agreement(model: Any, method: str, ours: Any, theirs: Any) -> tuple[str, float]:
    if is_classifier(model):
        return "the share of equal labels", float(np.mean(np.equal(ours, theirs)))
    if method == "predict" and not is_regressor(model):
        return "the adjusted Rand index", float(adjusted_rand_score(ours, theirs))
    if method == "kneighbors":
        ours, theirs = ours[0], theirs[0]
    ours, theirs = (own if is_sparse(own) else np.asarray(own, float) for own in (ours, theirs))
    if ours.shape != theirs.shape:
        return "their shapes differ", 0.0
    if is_sparse(ours) and is_sparse(theirs):
        gaps, spread = (ours - theirs).power(2).sum(), theirs.power(2).sum()
    else:
        ours, theirs = (
            np.nan_to_num(own.toarray() if is_sparse(own) else own) for own in (ours, theirs)
        )
        gaps, spread = ((ours - theirs) ** 2).sum(), ((theirs - theirs.mean(axis=0)) ** 2).sum()
    return "R2 of ours for theirs", float(1 - gaps / spread if spread else gaps == 0)


def _report(found: Comparison, method: str, measure: str) -> str:
    lines = [f"{'':<12}{'fastml':>13}{'scikit-learn':>15}"]
    for title, (ours, theirs) in (("fit", found.fit), (method, found.answer)):
        lines.append(
            f"{title:<12}{1000 * ours:>10.2f} ms{1000 * theirs:>12.2f} ms{theirs / ours:>8.1f}x"
        )
    if found.score is not None:
        lines.append(f"{'score':<12}{found.score[0]:>13.6g}{found.score[1]:>15.6g}")
    lines.append(f"Agreement: {found.agreement:.4f} ({measure})")
    lines.append(
        f"Compiling, or loading from the cache: {found.compiling:.2f} s, not counted above"
    )
    return "\n".join(lines)


def compare(model: Any, X: Any, y: Any = None) -> Comparison:
    """Time a model beside its scikit-learn counterpart, and print what that shows.

    Copies of both are fitted on three quarters of the rows, chosen at random, and are asked about
    the rest. Each call is made at least twice, and its best time is given.

    Parameters
    ----------
    model : estimator
        One of fastml's, or a `Pipeline` or search of them. It is left as it is.
    X, y
        As `fit` takes them, in memory.

    Returns
    -------
    Comparison
        With the fields `fit`, `answer`, `score`, `agreement` and `compiling`.

    Examples
    --------
    >>> import fastml
    >>> from sklearn.datasets import load_iris
    >>> found = fastml.compare(fastml.svm.SVC(), *load_iris(return_X_y=True))  # doctest: +ELLIPSIS
                       fastml   scikit-learn
    fit ...
    Agreement: 1.0000 (the share of equal labels)
    Compiling, or loading from the cache: ... s, not counted above
    """
    if not isinstance(model, BaseEstimator):
        raise TypeError(f"compare takes an estimator, not {model!r:.60}.")
    refuse_collection(X, "X")
    pair = clone(model), _counterpart(clone(model))
    parts = train_test_split(X, *[y] * (y is not None), random_state=0)
    training, held = parts[::2], parts[1::2]
    fits = [_timed(lambda: pair[0].fit(*training))]
    try:
        fits.append(_timed(lambda: pair[1].fit(*training)))
    except (TypeError, ValueError) as error:
        raise ValueError(f"fastml fits this, but scikit-learn cannot: {error}") from error
    method = next(own for own in ("predict", "transform", "kneighbors") if hasattr(pair[0], own))
    answers = [_timed(lambda own=own: getattr(own, method)(held[0])) for own in pair]  # type: ignore[misc]
    measure, agreement = _agreement(model, method, answers[0][2], answers[1][2])
    has_score = all(hasattr(own, "score") for own in pair)
    found = Comparison(
        (fits[0][1], fits[1][1]),
        (answers[0][1], answers[1][1]),
        (pair[0].score(*held), pair[1].score(*held)) if has_score else None,
        agreement,
        sum(first - best for first, best, _ in (fits[0], answers[0])),
    )
    print(_report(found, method, measure))
    return found
