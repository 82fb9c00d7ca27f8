"""Weighted rows that may have gaps, and their moments under a mixture."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from .._core.blocks import split, sum_blocks
from .._core.memory import frozen
from .._core.rows import Rows
from .._core.storage import Stored, is_mapped
from .._core.targets import read_weights
from .._linalg.gaussians import Diagonal, Full
from .._linalg.scoring import Workspaces
from .._linalg.spread import Spread, spread
from ._gaps import Posterior, gappy_blocks
from ._parameters import Parameters
from ._statistics import EXACT, Draws, expect_complete

# The values of a memory map that are sorted by their gaps at one time.
_PIECE = 2**19
# Gives each component's share of each row of a sample, times the row's weight.
Sharing = Callable[["Sample"], Iterable[np.ndarray]]


def medians(rows: Rows, weights: np.ndarray) -> np.ndarray:
    """Return a typical value of each column, or NaN if it has none."""
    found, is_counted = np.full(rows.shape[1], np.nan), weights > 0 if len(weights) else True
    for j in range(len(found)):
        column = rows[:, j]
        if len(there := column[(column == column) & is_counted]):
            found[j] = np.median(there)
    return found


class _Filled(Stored):
    """Rows of a memory map, whose gaps are filled as they are read."""

    def __init__(self, rows: Rows, fills: np.ndarray) -> None:
        vars(self).update(vars(rows if isinstance(rows, Stored) else Stored(rows)))
        self._fills = fills

    def __getitem__(self, index: Any) -> np.ndarray:
        values = super().__getitem__(index)
        return frozen(np.where(values != values, self._fills, values))


def filled(rows: Rows, fills: np.ndarray | None) -> Rows:
    """Return rows with a column's value of `fills` in each of its gaps."""
    if fills is None:
        return rows
    fills = fills.astype(rows.dtype)
    return _Filled(rows, fills) if is_mapped(rows) else frozen(np.where(rows != rows, fills, rows))


class Sample:
    """`fills` is None if there are no gaps. `filled` has none, and serves to start from."""

    def __init__(
        self, rows: Rows, weights: np.ndarray, fills: np.ndarray | None, n_jobs: int | None,
        number: int = 0,
    ) -> None:  # fmt: skip
        self._rows, self.weights, self._fills, self._n_jobs = rows, weights, fills, n_jobs
        self.number, self._spaces = number, Workspaces()
        self._complete, self._blocks = (rows, frozen(weights)), None
        self._whole: Any = slice(None)

    @staticmethod
    def of_part(part: Any, fills: np.ndarray | None) -> "Sample":
        weights = part.weights if len(part.weights) else read_weights(None, len(part.rows))
        return Sample(part.rows, weights, fills, 1, part.number)

    def filled(self) -> Rows:
        return filled(self._rows, self._fills)

    def columns(self) -> Spread:
        return spread(self.filled(), self.weights, self._n_jobs)

    def expect(self, model: Diagonal | Full, n_draws: int = 0, seed: int = 0) -> np.ndarray:
        """Return what `expect_complete` does."""
        if not n_draws:
            return self._expect(model, EXACT)
        marks = np.random.default_rng((seed, self.number)).random(len(self.weights))
        return self._expect(model, Draws(n_draws, marks))

    def _expect(self, model: Diagonal | Full, draws: Draws) -> np.ndarray:
        rows, weights = self._rows, self.weights

        def of_piece(part: slice) -> np.ndarray:
            piece = Sample(frozen(rows[part].copy()), weights[part], self._fills, 1)
            return piece._expect(model, draws.of(part))

        def of_gappy(picks: np.ndarray) -> np.ndarray:
            found = Posterior(model, rows[picks])
            found.shares = draws.of(picks).shares(found.shares)
            return found.statistics(weights[picks])

        if self._fills is not None and is_mapped(rows):
            pieces = split(len(rows), rows.shape[1], at_most=_PIECE // rows.shape[1] + 1)
            return sum_blocks(of_piece, pieces, self._n_jobs)
        if self._fills is not None and self._blocks is None:
            self._whole = is_whole = ~np.isnan(rows).any(axis=1)
            self._complete = frozen(rows[is_whole]), frozen(weights[is_whole])
            self._blocks = gappy_blocks(rows, len(model.means))  # type: ignore[assignment]
        total = expect_complete(
            model, *self._complete, self._n_jobs, self._spaces, draws.of(self._whole)
        )
        return total + sum_blocks(of_gappy, self._blocks, self._n_jobs) if self._blocks else total

    def moments(self, is_full: bool, centres: np.ndarray, sharing: Sharing) -> np.ndarray:
        """Return each component's moments about its centre, flat."""
        rows, found = self.filled(), []
        kind, unit = ("tied", np.eye(rows.shape[1])) if is_full else ("spherical", np.ones(1))
        for centre, own in zip(centres, sharing(self), strict=True):
            model = Parameters(kind, np.ones(1), centre[None], unit, unit).densities()
            picks = own.nonzero()[0]
            is_copied = 2 * len(picks) <= len(own) and not is_mapped(rows)
            data: tuple[Rows, np.ndarray] = (
                (frozen(rows[picks]), frozen(own[picks])) if is_copied else (rows, frozen(own))
            )
            found.append(expect_complete(model, *data, self._n_jobs, Workspaces())[:-1])
        return np.array(found)


def by_cluster(means: Any, sample: Sample) -> Iterator[np.ndarray]:
    """Share out the rows as a fitted KMeans does."""
    labels = means.labels_ if hasattr(means, "labels_") else means.predict(sample.filled())
    return (sample.weights * (labels == k) for k in range(means.n_clusters))


def undivided(sample: Sample) -> list[np.ndarray]:
    """Give all the rows to one component."""
    return [sample.weights]


def at_random(count: int, source: Any, sample: Sample) -> Iterator[np.ndarray]:
    """Share out each row at random. `source` is a generator, or a seed for all parts."""
    random = np.random.default_rng((source, sample.number)) if isinstance(source, int) else source
    shares = random.uniform(size=(len(sample.weights), count))
    shares *= (sample.weights / shares.sum(axis=1))[:, None]
    return map(np.copy, shares.T)
