"""Drawing a few rows from all parts in one pass.

The first to finish in a race of exponential clocks are a draw without replacement (Efraimidis and
Spirakis, 2006), and the winners of parts can race again.
"""

from typing import NamedTuple

import numpy as np

from ..rows import Rows, as_dense, take


class Draw(NamedTuple):
    """Up to `most` rows, by their times."""

    most: int
    times: np.ndarray
    rows: np.ndarray

    @staticmethod
    def of(rows: Rows, chances: np.ndarray, count: int, seed: tuple[int, ...]) -> "Draw":
        """Return one part's winners. A row whose chance is 0 never finishes."""
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
            times = np.random.default_rng(seed).standard_exponential(len(chances)) / chances
        picks = times.argpartition(min(count, len(times) - 1))[:count]
        picks = picks[times[picks].argsort()][: np.count_nonzero(times[picks] < np.inf)]
        return Draw(count, times[picks], as_dense(take(rows, picks)))

    def merged(self, other: "Draw") -> "Draw":
        times = np.append(self.times, other.times)
        picks = times.argsort(kind="stable")[: self.most]
        return Draw(self.most, times[picks], np.vstack([self.rows, other.rows])[picks])
