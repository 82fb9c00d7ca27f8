"""The labels of a fit's rows, and summing statistics over those rows wherever they lie."""

import functools
from typing import Any, NamedTuple

import numpy as np

from .._core.blocks import in_steps
from .._core.classes import codes_among
from .._core.sharding.partitions import blaming
from .._core.sharding.reading import LABELS, Part, Sharded
from .._core.storage import block_rows, is_mapped
from .._core.targets import given_weights, read_label_column


class Batch(NamedTuple):
    """What goes with some rows. Empty `weights` are 1 for each."""

    codes: np.ndarray
    weights: np.ndarray
    n_classes: int
    n_jobs: int | None


def _of_part(part: Part, work: Any, n_classes: int, *arguments: Any) -> Any:
    with blaming(part.number):
        return work(part.rows, Batch(part.y, part.weights, n_classes, 1), *arguments)


class Chunk:
    """The classes, codes and weights of some rows. `earlier` is the model so far, or None."""

    def __init__(self, y: Any, sample_weight: Any, classes: Any, earlier: Any) -> None:
        self._given, self.earlier = (y, sample_weight, classes), earlier
        self._totals: np.ndarray | None = None

    def read(self, n_rows: int) -> None:
        y, sample_weight, classes = self._given
        self.classes, self.codes = read_label_column(y, n_rows)
        self.weights = given_weights(sample_weight, n_rows)
        if classes is not None:
            self.classes, self.codes = classes, codes_among(self.classes, self.codes, classes)

    def read_sharded(self, model: Any, X: Any, **manner: Any) -> Sharded:
        """Like `read`, for a Dask collection, whose parts keep their own codes and weights."""
        y, sample_weight, _ = self._given
        parts = model._read_sharded(X, y, sample_weight, target=LABELS, streams=True, **manner)
        self.classes, self._totals = parts.classes, parts.class_totals.astype(float)
        return parts

    def totals(self) -> np.ndarray:
        """Return the weight of each class, with that of earlier chunks."""
        if self._totals is not None:
            return self._totals
        weights = self.weights if len(self.weights) else None
        own = np.bincount(self.codes, weights, len(self.classes)).astype(float)
        return own + self.earlier.class_count_ if self.earlier else own

    def total(
        self, rows: Any, n_jobs: Any, work: Any, merge: Any, *arguments: Any, copies: bool = False
    ) -> Any:
        """Return the merge of `work(rows, batch, *arguments)` over all parts of the rows.

        Work that `copies` its rows gets a memory map a block at a time.
        """
        n_classes = len(self.classes)
        if isinstance(rows, Sharded):
            return rows.shards.reduce(_of_part, merge, work, n_classes, *arguments)
        if not (copies and is_mapped(rows)):
            return work(rows, Batch(self.codes, self.weights, n_classes, n_jobs), *arguments)

        def of_block(step: slice) -> Any:
            batch = Batch(self.codes[step], self.weights[step], n_classes, n_jobs)
            return work(rows[step], batch, *arguments)

        steps = in_steps(slice(0, len(rows)), 1, block_rows(rows.shape[1]) or 1)
        return functools.reduce(merge, map(of_block, steps))
