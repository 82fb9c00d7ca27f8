"""What CategoricalNB and MixedNB share: nominal columns, whose categories grow chunk by chunk."""

from functools import partial
from itertools import pairwise, starmap
from typing import Any

import numpy as np

from .._core.arrays import is_collection
from .._core.categories import code_column, in_order, number_values, recode
from .._core.inputs import read_with_gaps
from .._core.memory import require_memory
from .._core.parameters import check_jobs
from .._core.rows import dense_only
from .._core.storage import is_mapped
from .._linalg.tables import tally
from ._base import Smoothed
from ._chunks import Chunk
from ._scorers import logarithm


def _all_levels(values: list[Any], counts: np.ndarray) -> np.ndarray:
    return np.fromiter(in_order([value for value in values if value is not None]), object)


def _log_chances(smoothed: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return log(count / its column's total in its class). `starts` are those of the columns."""
    sizes = np.diff(starts)
    totals = np.add.reduceat(smoothed, starts[:-1][sizes > 0], axis=1).repeat(sizes[sizes > 0], 1)
    # A class that never had a value gives all categories the same chance.
    even = np.ones(smoothed.shape) / sizes.repeat(sizes)
    return logarithm(np.divide(smoothed, totals, out=even, where=totals > 0))


class Nominal(Smoothed):
    """Base class. `categories_` lists the values of each column that does not hold codes."""

    categories_: dict[int, np.ndarray]
    category_count_: list[np.ndarray]
    feature_log_prob_: list[np.ndarray]
    n_categories_: np.ndarray

    def _model_width(self) -> int:
        return len(self.feature_log_prob_)

    def _is_blank(self, j: int) -> bool:
        return j < len(self.category_count_) and not self.category_count_[j].any()

    def _read_levels(
        self, X: Any, chunk: Chunk, find_nominal: Any
    ) -> tuple[np.ndarray, Any, dict[int, Any]]:
        """Return rows with nominal columns coded, their schema if it is new, and the categories."""
        if is_collection(X):
            manner = {"find_nominal": find_nominal, "choose_levels": _all_levels}
            parts = chunk.read_sharded(self, X, takes_gaps=True, **manner)
            return dense_only(parts, type(self).__name__), parts.schema, parts.categories
        levels = dict(self.categories_) if chunk.earlier else {}
        # A column that has been all missing can still turn out to be nominal.
        new = (
            j
            for j in sorted(find_nominal(X))
            if j not in levels and (not chunk.earlier or self._is_blank(j))
        )
        levels |= dict.fromkeys(new, np.empty(0, object))

        def code(j: int, column: Any, name: str) -> np.ndarray:
            values, codes = number_values(column, name)
            is_used = np.bincount(codes % len(values), minlength=len(values)) > 0
            known = {None, *levels[j]}
            new = {value for value, used in zip(values, is_used, strict=True) if used} - known
            levels[j] = np.fromiter([*levels[j], *in_order(list(new))], object)
            return recode(values, codes, levels[j])

        coders: Any = {j: partial(code, j) for j in levels}
        if chunk.earlier:
            rows, schema = self._read_coded(X, coders)[0], None
        else:
            check_jobs(self.n_jobs)
            rows, schema, _ = read_with_gaps(X, "X", self.n_jobs, coders, streams=is_mapped(X))[0]
        chunk.read(len(dense_only(rows, type(self).__name__)))
        return rows, schema, levels

    def _read_rows(self, X: Any) -> np.ndarray:
        self._check_fitted()
        coders = {j: partial(code_column, levels) for j, levels in self.categories_.items()}
        return dense_only(self._read_coded(X, coders)[0], type(self).__name__)

    def _counted(self, rows: np.ndarray, chunk: Chunk, sizes: np.ndarray) -> dict[str, Any]:
        alphas = np.full(len(sizes), self._alphas(len(sizes)))
        sizes = np.maximum(sizes, self.n_categories_) if chunk.earlier else sizes
        advice = "Number the categories from 0, or give the columns a categorical dtype."
        require_memory(64 * (len(chunk.classes) + 4) * sizes.sum(), "The table of counts", advice)
        starts = np.append(0, sizes.astype(np.intp).cumsum())
        table = chunk.total(rows, self.n_jobs, tally, np.add, starts)
        sizes, parts = np.diff(starts), list(starmap(slice, pairwise(starts.tolist())))
        counts = [table[:, part] for part in parts]
        if chunk.earlier:
            for own, earlier in zip(counts, self.category_count_, strict=False):
                own[:, : earlier.shape[1]] += earlier
        chances = _log_chances(table + alphas.repeat(sizes), starts)
        logs = [chances[:, part] for part in parts]
        found = {"category_count_": counts, "feature_log_prob_": logs, "n_categories_": sizes}
        return found | self._priors(chunk.totals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
