"""Telling when epochs have stopped paying."""

from typing import NamedTuple

import numpy as np


class Patience(NamedTuple):
    """The lowest loss so far, and for how many epochs it has not fallen by enough."""

    best: float = np.inf
    n_idle: int = 0

    def after(self, loss: float, tol: float) -> "Patience":
        """Return the state after one more epoch."""
        return Patience(min(self.best, loss), (self.n_idle + 1) * bool(loss > self.best - tol))
