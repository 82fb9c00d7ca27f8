"""The outputs of a fitted network."""

import numpy as np

from .._core import simd
from .._core.blocks import map_blocks, split
from .._core.jit import kernel
from .._core.memory import require_memory
from .._core.rows import Csr, Rows, row_width, windows
from .._core.storage import store_turned
from .._distance.tiles import TILE_ROWS
from .._linalg.turned import EVERY
from ._layers import forward
from ._network import Network, Sheets
from ._outputs import apply_link, new_blocks, read_outputs
from ._products import STRIP, new_tiles


@kernel
def _answer(
    network: Network, rows: Rows, every: np.ndarray, units: Sheets, tile: np.ndarray,
    blocks: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    for start in range(0, len(out), STRIP):
        count = simd.minimum(len(out) - start, STRIP)
        forward(network, rows, every, start, count, units, 0, tile)
        read_outputs(network, units, 0, count, blocks)
        apply_link(network, count, blocks[0])
        store_turned(blocks[0], 0, out[start : start + count])


def outputs(network: Network, rows: Rows, n_jobs: int | None) -> np.ndarray:
    """Return the outputs for each row, in the network's type."""
    shape, dtype = (rows.shape[0], int(network.sizes[-1])), network.weights.values.dtype
    require_memory(8 * shape[0] * shape[1], "The result", "Pass fewer rows at a time.")
    out, cost = np.empty(shape, dtype), network.cost(row_width(rows))

    def work(part: slice) -> None:
        units = network.row_buffers(min(STRIP, shape[0]), not isinstance(rows, Csr))
        space = units, new_tiles(1, dtype)[0], new_blocks(1, network)[0]
        for step, own in windows(rows, part, cost):
            _answer(network, own, EVERY, *space, out[step])

    map_blocks(work, split(shape[0], cost, multiple=TILE_ROWS), n_jobs)
    return out
