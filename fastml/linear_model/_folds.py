"""Cross-validation's folds, and the scatters that they share."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv

from .._core.memory import frozen
from .._core.rows import Rows, as_public, take
from .._linalg.factor import Data, Scatter
from .._linalg.moments import moments

Fold = tuple[np.ndarray, np.ndarray]


def read_folds(
    cv: Any, X: Any, y: Any, n_rows: int, groups: Any, is_classifier: bool = False
) -> list[Fold]:
    """Return the training and the test rows of each fold."""
    folds, every = [], np.arange(n_rows)
    for parts in check_cv(cv, y, classifier=is_classifier).split(X, y, groups):
        try:
            train, test = (every[np.asarray(part)] for part in parts)
        except IndexError:
            raise ValueError(
                f"cv must give row numbers below {n_rows}, and no empty part."
            ) from None
        folds.append((train, test))
    if not folds or not min(len(part) for fold in folds for part in fold):
        raise ValueError("cv must give at least one fold, with rows to train on and to test.")
    return folds


def weights_in(picks: np.ndarray, weights: np.ndarray, n_rows: int) -> np.ndarray:
    """Return weights that are 0 but for some rows."""
    own = np.bincount(picks, minlength=n_rows) * (weights if len(weights) else 1.0)
    if not own.any():
        raise ValueError("A part of a fold of cv has no row with any sample_weight.")
    return frozen(own)


class Scorer:
    """A user's `scoring`, on the test rows of one fold."""

    def __init__(
        self, model: Any, rows: Rows, y: np.ndarray, weights: np.ndarray, test: np.ndarray
    ) -> None:
        self._score, own = check_scoring(model, model.scoring), take(rows, test)
        self._data = as_public(own), y[test]
        self._options = {"sample_weight": weights[test]} if len(weights) else {}

    def __call__(self, fitted: Any) -> float:
        return self._score(fitted, *self._data, **self._options)


class Sums(NamedTuple):
    """The `moments` of some rows and their targets."""

    matrix: np.ndarray
    origin: np.ndarray
    is_centred: bool

    def scatter(self) -> Scatter:
        if not self.matrix[-1, -1]:
            raise ValueError("A part of a fold of cv has no row with any sample_weight.")
        return Scatter.of(self.matrix, self.origin, self.is_centred, np.float64)

    def mean_squares(self, coefs: np.ndarray, mean: np.ndarray, target: int = 0) -> np.ndarray:
        """Return the mean squared error of each row of `coefs`, as a fit through `mean`."""
        own, width = self.scatter(), coefs.shape[1]
        lines = np.zeros((len(coefs), len(mean)))
        lines[:, :width], lines[:, width + target] = coefs, -1
        squares = np.maximum(((lines @ own.matrix) * lines).sum(axis=1), 0)
        return squares / own.total + (lines @ (own.mean - mean)) ** 2


def shared_sums(data: Data, folds: list[Fold]) -> tuple[Sums, list[tuple[Sums, Sums]]]:
    """Return the sums of all rows, and of each fold's parts. k folds take one pass, not k."""
    rows, weights, targets, n_rows = data.rows, data.weights, data.targets, len(data.targets)
    origin = data.typical() * data.is_centred

    def sums(picks: np.ndarray) -> np.ndarray:
        return moments(rows, weights, origin, data.n_jobs, picks=picks, targets=targets)

    def is_all(parts: Any) -> bool:
        return sum(map(len, parts)) == n_rows and np.bincount(np.concatenate(parts)).max() == 1

    width, tests = rows.shape[1], [sums(test) for _, test in folds]
    if not np.isfinite(tests).all():
        data.check(np.array([np.nan]))
    if is_all([test for _, test in folds]) and all(map(is_all, folds)):
        # Sums of the others, since a difference would leave rounding in a constant column.
        before, after = (np.cumsum([0 * tests[0], *own], axis=0) for own in (tests, tests[::-1]))
        whole, trains = before[-1], list(before[:-1] + after[-2::-1])
    else:
        whole, trains = sums(np.arange(n_rows)), [sums(train) for train, _ in folds]
    data.check(np.sqrt(whole.diagonal()[:width] / whole[-1, -1]) + np.abs(origin[:width]))
    pairs = [
        (Sums(a, origin, data.is_centred), Sums(b, origin, data.is_centred))
        for a, b in zip(trains, tests, strict=True)
    ]
    return Sums(whole, origin, data.is_centred), pairs
