"""Rows with missing values: each component's normal distribution of what is missing.

Rows that lack equally many values are worked on together (Ghahramani and Jordan, 1994). The
caller holds BLAS to one thread.
"""

import numpy as np
from scipy.special import logsumexp

from .._core.blocks import split
from .._core.distinct import distinct_rows
from .._linalg.gaussians import Diagonal, Full

_BLOCK_VALUES = 2**18
_HALF_LOG_TAU = np.log(2 * np.pi) / 2


def gappy_blocks(rows: np.ndarray, n_components: int) -> list[np.ndarray]:
    """Return the numbers of the rows with gaps, in blocks whose rows lack equally many."""
    counts, blocks = np.count_nonzero(np.isnan(rows), axis=1), []
    for count in np.unique(counts[counts > 0]):
        picks, size = np.flatnonzero(counts == count), n_components * (rows.shape[1] + count**2)
        blocks += [
            picks[part]
            for part in split(len(picks), 10.0 * size, at_most=_BLOCK_VALUES // size + 1)
        ]
    return blocks


class Posterior:
    """`logs` are each component's weighted log-densities of what is there.

    `gaps` are the rows less each mean, with what is missing at its expectation.
    """

    def __init__(self, model: Diagonal | Full, rows: np.ndarray) -> None:
        self._model, self._is_missing = model, np.isnan(rows)
        self.gaps = np.where(self._is_missing, 0, rows - model.means[:, None])
        self._places = self._is_missing.nonzero()[1].reshape(len(rows), -1)
        self.logs = model.offsets[:, None] + self._places.shape[1] * _HALF_LOG_TAU
        if isinstance(model, Diagonal):
            whitened = self.gaps * model.scales[:, None]
            self.logs = self.logs - np.log(model.scales) @ self._is_missing.T
        else:
            self._fill(model.scales.swapaxes(1, 2) @ model.scales)
            whitened = self.gaps @ model.scales.swapaxes(1, 2)
        self.logs -= np.einsum("krd,krd->kr", whitened, whitened) / 2
        self.totals = logsumexp(self.logs, axis=0)
        self.shares = np.exp(self.logs - self.totals)

    def _fill(self, precisions: np.ndarray) -> None:
        firsts, self._numbers = distinct_rows(self._places)
        self._patterns = own = self._places[firsts]
        blocks = precisions[:, own[:, :, None], own[:, None]]
        sizes = np.sqrt(blocks.diagonal(axis1=2, axis2=3))
        sizes = sizes[..., None] * sizes[:, :, None]
        self._spreads = np.linalg.inv(blocks / sizes) / sizes
        self.logs = self.logs - np.linalg.slogdet(blocks)[1][:, self._numbers] / 2
        lines = np.arange(len(self._places))[:, None]
        pulls = (self.gaps @ precisions)[:, lines, self._places]
        self.gaps[:, lines, self._places] = -np.einsum(
            "krab,krb->kra", self._spreads[:, self._numbers], pulls
        )

    def imputed(self) -> np.ndarray:
        """Return the expected rows."""
        return np.einsum("kr,krd->rd", self.shares, self.gaps + self._model.means[:, None])

    def statistics(self, weights: np.ndarray) -> np.ndarray:
        """Return what `expect_complete` does."""
        shares, (k, d) = self.shares * weights, self._model.means.shape
        weighed = self.gaps * shares[..., None]
        if isinstance(self._model, Diagonal):
            squares = (weighed * self.gaps).sum(
                axis=1
            ) + shares @ self._is_missing / self._model.scales**2
            totals = shares.sum(axis=1, keepdims=True).repeat(d, axis=1)
            return np.append(
                np.stack([squares, weighed.sum(axis=1), totals], 1), weights @ self.totals
            )
        out = np.zeros((k, d + 1, d + 1))
        out[:, :d, :d] = weighed.swapaxes(1, 2) @ self.gaps
        out[:, d, :d], out[:, d, d] = weighed.sum(axis=1), shares.sum(axis=1)
        cells = (self._patterns[:, :, None] * (d + 1) + self._patterns[:, None]).ravel()
        for own, share, spreads in zip(out, shares, self._spreads, strict=True):
            terms = spreads * np.bincount(self._numbers, share)[:, None, None]
            own += np.bincount(cells, terms.ravel(), own.size).reshape(own.shape)
        return np.append(out, weights @ self.totals)
