"""The last steps of a quasi-Newton method, and what they say of the curvature (Nocedal, 1980).

With steps s, changes y of the gradient and bends s.y, a direction is found in two loops:
from the newest pair back, q -= (a := s.q / s.y) y; then r = H q; and from the oldest on,
r += (a - y.r / s.y) s.
"""

import numpy as np

from .._core.jit import kernel
from .._linalg.products import NoOrigin, add_row, row_dot
from ._inverses import Inverse

_MEMORY = 10


@kernel
def _go_back(
    steps: np.ndarray, changes: np.ndarray, bends: np.ndarray, count: int, shares: np.ndarray,
    forces: np.ndarray,
) -> None:  # fmt: skip
    for number in range(count - 1, max(count - _MEMORY, 0) - 1, -1):
        k = number % _MEMORY
        shares[k] = row_dot(steps, k, NoOrigin(), forces) / bends[k]
        add_row(changes, k, NoOrigin(), -shares[k], forces)


@kernel
def _go_on(
    steps: np.ndarray, changes: np.ndarray, bends: np.ndarray, count: int, shares: np.ndarray,
    direction: np.ndarray,
) -> None:  # fmt: skip
    for number in range(max(count - _MEMORY, 0), count):
        k = number % _MEMORY
        share = shares[k] - row_dot(changes, k, NoOrigin(), direction) / bends[k]
        add_row(steps, k, NoOrigin(), share, direction)


class History:
    """Pairs of a step and the change that it made, in rings. `count` is of all since `clear`."""

    def __init__(self, size: int) -> None:
        self._steps, self._changes = np.empty((2, _MEMORY, size))
        self._bends, self._shares = np.empty((2, _MEMORY))
        self.count = 0

    def clear(self) -> None:
        self.count = 0

    def add(self, step: np.ndarray, change: np.ndarray) -> None:
        """Keep a pair, unless the objective did not bend upwards along it."""
        if (bend := np.vdot(step, change)) > 0:
            k, self.count = self.count % _MEMORY, self.count + 1
            self._steps[k], self._changes[k], self._bends[k] = step.ravel(), change.ravel(), bend

    def direction(self, forces: np.ndarray, inverse: Inverse, rescales: bool) -> np.ndarray:
        """Return the step for these forces. If it `rescales`, the last pair sizes `inverse`."""
        if not self.count:
            return inverse(forces)
        pairs, forces = (self._steps, self._changes, self._bends, self.count), forces.copy()
        _go_back(*pairs, self._shares, forces.reshape(-1))
        direction = np.ascontiguousarray(inverse(forces))
        if rescales:
            change = self._changes[k := (self.count - 1) % _MEMORY].reshape(forces.shape)
            direction *= self._bends[k] / np.vdot(change, inverse(change))
        _go_on(*pairs, self._shares, direction.reshape(-1))
        return direction
