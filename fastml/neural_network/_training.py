"""Passes over the training rows, which change a network or find its gradient."""

from functools import partial
from itertools import pairwise

import numpy as np

from .._core.blocks import in_steps, map_blocks
from .._core.memory import frozen
from .._core.relay import new_relay
from .._core.rows import Csr, Rows, at_hand, row_width
from .._core.storage import Stored
from .._core.threads import thread_count
from ._network import IDENTITY, Network, Sheets
from ._optimisers import GATHER, Rule
from ._outputs import new_blocks
from ._products import STRIP, new_tiles
from ._sweeps import SWEEP, Bench, Lessons, run_sweeps

# In nanoseconds: the least work that repays a thread's part in a sweep, and in a call.
_SWEEP_SHARE, _CALL_SHARE = 15_000, 100_000


class Trainer:
    """Works on `network` in place. `means` and `squares` are the optimiser's state."""

    def __init__(
        self, network: Network, rows: Rows, goals: np.ndarray, weights: np.ndarray,
        batch_size: int, n_jobs: int | None,
    ) -> None:  # fmt: skip
        self.network, self.rows = network, rows
        self.goals, self.weights = frozen(goals), frozen(weights)
        self.n_rows, self._batch_size, self._n_jobs = len(goals), batch_size, n_jobs
        sizes, values = network.sizes.tolist(), network.weights.values
        height = min(batch_size, SWEEP)
        self.gradient, self.means, self.squares = (network.weights.blank() for _ in range(3))
        self._cost = 2.5 * height * network.cost(row_width(rows)) + 0.3 * values.size
        worth = min(self._cost / _SWEEP_SHARE, self._cost * len(goals) / height / _CALL_SHARE)
        n_seats = min(thread_count(n_jobs), int(worth)) if worth >= 2 else 1
        strips = [(k, i) for k, size in enumerate(sizes[:-1]) for i in range(0, size + 1, STRIP)]
        self._bench = Bench(
            turned=Sheets.of([(0, 0), *((n, m) for m, n in pairwise(sizes[1:]))], values.dtype),
            units=network.row_buffers(height, not isinstance(rows, Csr)),
            errors=Sheets.of([(0, 0), *((height, size) for size in sizes[1:])], values.dtype),
            gradient=self.gradient.values,
            means=self.means.values,
            squares=self.squares.values,
            strips=np.array(strips),
            # Each task has a cache line of its own.
            losses=np.zeros((max(len(strips), SWEEP // STRIP), 8)),
            tiles=new_tiles(n_seats, values.dtype),
            blocks=new_blocks(n_seats, network),
        )

    def count_batches(self, n_rows: int) -> int:
        return -(-n_rows // self._batch_size)

    def run(self, order: np.ndarray, rule: Rule) -> tuple[float, float]:
        """Make one pass, and return the mean loss of the rows and the mean penalty."""
        bench, rows, weights, size = self._bench, self.rows, self.weights, self._batch_size
        starts = np.arange(0, len(order), size)
        totals = (
            np.add.reduceat(weights[order], starts)
            if len(weights)
            else np.minimum(len(order) - starts, size)
        )
        totals, per_batch = totals.astype(float), -(-size // SWEEP)
        bench.losses[:], seats = 0, range(len(bench.tiles))
        most = rows.piece // min(size, SWEEP) + 1 if isinstance(rows, Stored) else None
        for step in in_steps(slice(0, len(starts) * per_batch), self._cost, most):
            first, stop = (
                k // per_batch * size + k % per_batch * SWEEP for k in (step.start, step.stop)
            )
            first = min(first, len(order) - 1)
            data = at_hand(rows, self.goals, weights, order[first:stop])
            lessons = Lessons(*data, totals, size, first, len(order))
            terms = rule, bench, step.start, step.stop, new_relay(len(bench.losses))
            map_blocks(partial(run_sweeps, self.network, lessons, *terms), seats, self._n_jobs)
        loss, penalty = (bench.losses[:, :2].sum(axis=0) / len(order)).tolist()
        return loss, penalty

    def measure(self, order: np.ndarray, alpha: float) -> tuple[float, float]:
        """Like `run` with one batch, but leave the sum of the gradients and take no step."""
        self.gradient.values[:] = 0
        return self.run(order, Rule(GATHER, alpha))

    def reported(self, loss: float, penalty: float) -> float:
        """Return the loss as scikit-learn states it, with squared errors as a mean over outputs."""
        return (
            loss / (int(self.network.sizes[-1]) if self.network.link == IDENTITY else 1) + penalty
        )
