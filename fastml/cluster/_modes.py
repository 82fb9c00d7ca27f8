"""Mean shift (Comaniciu and Meer, 2002): seeds climb to modes, and near modes are merged."""

import numpy as np

from .._core.distinct import distinct_rows
from .._core.inputs import Matrix
from .._core.memory import frozen
from .._core.schema import Schema
from .._distance.choice import build_index
from .._distance.metrics import Euclidean
from .._distance.pairwise import pairwise
from .._distance.search import Index, nearest, within
from ._windows import Windows

# As shares of the bandwidth: the shift at which a seed has arrived, and the mesh on which
# seeds that differ only by rounding are found to have met.
_ARRIVED, _MESH = 1e-3, 2.0**-32
_BATCH = 256


def index_of(points: np.ndarray, n_jobs: int | None) -> Index:
    """Return an index for Euclidean searches."""
    matrix = Matrix(frozen(points), Schema(points.shape[1]), False)
    return build_index(Euclidean(), matrix, "auto", 1, n_jobs)


def binned_seeds(
    points: np.ndarray, counts: np.ndarray, total: float, windows: Windows, size: float, fewest: int
) -> np.ndarray:
    """Return the middles of the cells of a grid that hold at least `fewest` rows.

    As in scikit-learn, the points serve if there are as many cells as their `total` weight.
    """
    with np.errstate(all="ignore"):
        cells = np.rint(points / size)
    firsts, numbers = distinct_rows(cells)
    if not np.isfinite(cells).all() or (len(firsts) == total and fewest == 1):
        return points
    firsts = firsts[np.bincount(numbers, counts) >= fewest]
    if not len(firsts):
        raise ValueError(f"No cell holds min_bin_freq={fewest} rows. Lower it, or raise bandwidth.")
    middles = cells[firsts] * size
    # With over four features, a cell's middle can be out of reach of every point.
    is_stranded = np.linalg.norm(middles - points[firsts], axis=1) > size
    is_stranded[is_stranded] = windows.means(middles[is_stranded])[1] == 0
    seeds, spares = middles[~is_stranded], frozen(points[firsts[is_stranded]])
    if len(seeds) and len(spares):
        # Its own point stands in for it, where no other seed is near enough to serve.
        spares = spares[nearest(index_of(seeds, 1), spares, 1, False, 1).distances[:, 0] > 2 * size]
    return np.concatenate([seeds, spares])


class Climb:
    """Seeds that move together. Those that meet go on as one."""

    def __init__(
        self, windows: Windows, seeds: np.ndarray, origin: np.ndarray, bandwidth: float
    ) -> None:
        self._windows, self._origin, self._bandwidth = windows, origin, bandwidth
        self.places, self._masses = seeds, np.zeros(len(seeds))
        self._before = seeds
        self._arrived: list[tuple[np.ndarray, np.ndarray]] = []

    def step(self) -> None:
        """Move each seed that has not arrived to the mean of its window."""
        means, masses = self._windows.means(self.places)
        # Only rounding can carry a seed out of reach of every point. It then goes back.
        is_lost = masses == 0
        means[is_lost], masses[is_lost] = self._before[is_lost], self._masses[is_lost]
        shifts = np.linalg.norm(means - self.places, axis=1)
        has_arrived = is_lost | (shifts <= _ARRIVED * self._bandwidth)
        self._arrived.append((means[has_arrived], masses[has_arrived]))
        going = np.flatnonzero(~has_arrived)
        going = going[self._distinct(means[going])]
        self._before, self.places, self._masses = self.places[going], means[going], masses[going]

    def _distinct(self, places: np.ndarray) -> np.ndarray:
        mesh = max(self._bandwidth * _MESH, 1e-200)
        return distinct_rows(np.rint((places - self._origin) / mesh))[0]

    def modes(self, n_jobs: int | None) -> np.ndarray:
        """Return where seeds have got to, densest first, without those near a denser one."""
        places, masses = map(
            np.concatenate, zip(*self._arrived, (self.places, self._masses), strict=True)
        )
        if not masses.any():
            raise ValueError(
                f"No point was within bandwidth={self._bandwidth:g} of any seed. "
                "Raise bandwidth, or change the seeds."
            )
        places, masses = places[masses > 0], masses[masses > 0]
        order = np.lexsort((*places.T[::-1], masses))[::-1]
        return _thin_out(places[order[self._distinct(places[order])]], self._bandwidth, n_jobs)


def _thin_out(places: np.ndarray, radius: float, n_jobs: int | None) -> np.ndarray:
    """Return each place that is not within `radius` of an earlier one that is returned."""
    is_kept, start = np.ones(len(places), bool), 0
    index = index_of(places, n_jobs) if len(places) > _BATCH else None
    while start < len(places):
        batch = start + np.flatnonzero(is_kept[start : start + 64 * _BATCH])[:_BATCH]
        start = batch[-1] + 1 if len(batch) else start + 64 * _BATCH
        if not len(batch):
            continue
        own, is_clear = frozen(places[batch]), np.ones(len(batch), bool)
        covers = np.triu(pairwise(Euclidean(), own, own, n_jobs) <= radius, 1)
        for k in np.flatnonzero(covers.any(axis=1)):
            if is_clear[k]:
                is_clear &= ~covers[k]
        is_kept[batch] = is_clear
        if index is not None:
            radii = np.full(is_clear.sum(), radius)
            near = within(index, frozen(own[is_clear]), radii, False, False, n_jobs).indices
            is_kept[near[near >= start]] = False
    return places[is_kept]
