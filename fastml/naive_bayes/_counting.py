"""Naive Bayes for counts, and for features that are present or absent."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from .._core import simd
from .._core.blocks import map_blocks, split, sum_blocks
from .._core.jit import kernel
from .._core.memory import frozen, require_memory
from .._core.parameters import check_real
from .._core.rows import Csr, Rows, entry, entry_range, row_width, stored_values, windows
from .._core.sharding.shards import add_pairs
from .._linalg.products import NoOrigin, add_row, product_cost
from .._linalg.scoring import linear_model, score
from ._base import Smoothed
from ._chunks import Batch, Chunk
from ._scorers import count_weights, presence_weights

# Values that are made binary at one time.
_PIECE = 2**17
# Sizes that make a check look at every value.
_UNKNOWN = np.array([np.nan])


@kernel
def _add_by_class(rows: Rows, codes: np.ndarray, weights: np.ndarray, out: np.ndarray) -> int:
    """Add each row to its class's, and count the negative values."""
    n_negative = 0
    for i in range(len(codes)):
        weight = weights[i] if len(weights) else 1.0
        add_row(rows, i, NoOrigin(), weight, out[simd.natural(codes[i])])
        start, stop = entry_range(rows, i)
        for position in range(start, stop):
            n_negative += entry(rows, i, position)[1] < 0
    return n_negative


class _Counting(Smoothed):
    feature_count_: np.ndarray
    feature_log_prob_: np.ndarray

    def _model_width(self) -> int:
        return self.feature_log_prob_.shape[1]

    def _pieces(self, rows: Rows, part: slice) -> Iterator[tuple[slice, Rows]]:
        """Yield the rows of `part` as they are counted."""
        return windows(rows, part, product_cost(rows))

    def _log_chances(
        self, counts: np.ndarray, alphas: np.ndarray, totals: np.ndarray
    ) -> np.ndarray:
        raise NotImplementedError

    def _check_values(self, check: Any) -> None:
        """Raise for any values whose faults will not show in the counts."""

    def _count(self, rows: Rows, batch: Batch) -> tuple[np.ndarray, int]:
        """Return the sums of each class's rows, and the number of negative values."""
        shape, negatives = (batch.n_classes, rows.shape[1]), []

        def work(part: slice) -> np.ndarray:
            out = np.zeros(shape)
            for step, own in self._pieces(rows, part):
                negatives.append(
                    _add_by_class(own, frozen(batch.codes[step]), batch.weights[step], out)
                )
            return out

        at_least = int(3 * shape[0] * shape[1] / row_width(rows))
        blocks = split(rows.shape[0], product_cost(rows), at_least=at_least)
        return sum_blocks(work, blocks, batch.n_jobs), sum(negatives)

    def _learn(self, X: Any, chunk: Chunk) -> Self:
        rows, schema, check = self._read_chunk(X, chunk)
        self._check_values(check)
        alphas, shape = self._alphas(rows.shape[1]), (len(chunk.classes), rows.shape[1])
        require_memory(40 * shape[0] * shape[1], "The counts", "Use fewer features.")

        counts, n_negative = chunk.total(rows, self.n_jobs, self._count, add_pairs)
        if n_negative:
            check(_UNKNOWN)
            raise ValueError("Negative values in data: the counts in X cannot be below 0.")
        check(np.array([counts.max()]))
        if chunk.earlier:
            counts += self.feature_count_
        logs = self._log_chances(counts, alphas, totals := chunk.totals())
        found = {"feature_count_": counts, "feature_log_prob_": logs, **self._priors(totals)}
        return self._keep_learnt(schema, chunk, **found)

    def _log_shares(self, counts: np.ndarray, alphas: np.ndarray, wholes: np.ndarray) -> np.ndarray:
        """Return log((counts + alphas) / wholes)."""
        out = np.empty(counts.shape)

        def work(part: slice) -> None:
            own = np.add(counts[part], alphas, out=out[part])
            own /= np.where(wholes[part] > 0, wholes[part], 1)
            with np.errstate(divide="ignore"):
                np.log(own, out=own)

        map_blocks(work, split(len(out), 2.0 * counts.shape[1]), self.n_jobs)
        return out

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.classifier_tags.poor_score = True
        tags.input_tags.positive_only = not hasattr(self, "binarize")
        return tags


class MultinomialNB(_Counting):
    """Naive Bayes for counts, such as those of words.

    Parameters
    ----------
    alpha : float or array-like of shape (n_features,), default=1.0
        What is added to each count.
    force_alpha : bool, default=True
        If not, `alpha` is at least 1e-10.
    fit_prior : bool, default=True
        If not, all classes are equally likely.
    class_prior : array-like of shape (n_classes,), default=None
    n_jobs : int, default=None
        The number of threads. None is all cores.

    Attributes
    ----------
    feature_count_, feature_log_prob_ : ndarray of shape (n_classes, n_features)
    classes_, class_count_, class_log_prior_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from fastml.naive_bayes import MultinomialNB
    >>> model = MultinomialNB().fit([[3, 0], [0, 3]], ["ham", "spam"])
    >>> model.predict_proba([[1, 0]]).round(3).tolist()
    [[0.8, 0.2]]
    """

    _needs_tidy_rows = False

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _log_chances(
        self, counts: np.ndarray, alphas: np.ndarray, totals: np.ndarray
    ) -> np.ndarray:
        extra = alphas.sum() if alphas.ndim else alphas * counts.shape[1]
        return self._log_shares(counts, alphas, counts.sum(axis=1, keepdims=True) + extra)

    def _answer(self, X: Any, wanted: int) -> np.ndarray:
        rows, check = self._read_for_products(X)
        model = linear_model(rows, *count_weights(self))
        return score(model, rows, wanted, self.n_jobs, check=check)


class BernoulliNB(_Counting):
    """Naive Bayes for features that are present or absent. Absence is evidence too.

    Parameters
    ----------
    binarize : float or None, default=0.0
        Values above this are present. None takes X to hold only 0 and 1.
    alpha, force_alpha, fit_prior, class_prior, n_jobs
        As in `MultinomialNB`, whose attributes it has.

    Examples
    --------
    >>> from fastml.naive_bayes import BernoulliNB
    >>> model = BernoulliNB().fit([[3, 0], [0, 3]], ["ham", "spam"])
    >>> model.predict_proba([[9, 0]]).round(3).tolist()
    [[0.8, 0.2]]
    """

    binarize: float | None

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _check_values(self, check: Any) -> None:
        check(_UNKNOWN)
        if self.binarize is not None:
            check_real("binarize", self.binarize)

    def _binary(self, rows: Rows) -> Rows:
        values = stored_values(rows)
        if self.binarize is None:
            if not 0 <= values.min(initial=0) <= values.max(initial=0) <= 1:
                raise ValueError("With binarize=None, the values of X must be from 0 to 1.")
            return rows
        values = frozen((values > self.binarize).astype(np.float32))
        if not isinstance(rows, Csr):
            return values.reshape(rows.shape)
        indices = rows.indices[rows.indptr[0] : rows.indptr[-1]]
        return Csr(values, indices, frozen(rows.indptr - rows.indptr[0]), rows.shape)

    def _pieces(self, rows: Rows, part: slice) -> Iterator[tuple[slice, Rows]]:
        for step, own in windows(rows, part, 5e7 * row_width(rows) / _PIECE):
            yield step, self._binary(own)

    def _log_chances(
        self, counts: np.ndarray, alphas: np.ndarray, totals: np.ndarray
    ) -> np.ndarray:
        return self._log_shares(counts, alphas, totals[:, None] + 2 * alphas)

    def _answer(self, X: Any, wanted: int) -> np.ndarray:
        rows = self._read_query(X)
        self._check_values(lambda _: None)
        model = linear_model(rows, *presence_weights(self, self.n_jobs))

        def work(part: slice) -> np.ndarray:
            return np.concatenate(
                [score(model, own, wanted, 1) for _, own in self._pieces(rows, part)]
            )

        return np.concatenate(
            map_blocks(work, split(rows.shape[0], 3 * product_cost(rows)), self.n_jobs)
        )
