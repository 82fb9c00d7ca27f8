"""`Data` whose rows lie on Dask. It has a scatter, and so serves every method for tall data."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .factor import Data, already_checked
from .moments import NO_TARGETS
from .turned import EQUAL


def data_of(rows: Any, weights: np.ndarray, targets: Any = None) -> Data:
    """Return one part's `Data`."""
    return Data(rows, weights, 1, already_checked, NO_TARGETS if targets is None else targets)


def _of_part(part: Any) -> Data:
    return data_of(part.rows, part.weights, part.y)


class ShardedData(Data):
    """`rows` is a `Sharded` whose parts are `Data`. `targets` has only its shape."""

    @staticmethod
    def of(parts: Any, is_centred: bool = True) -> "ShardedData":
        """Return the data of `Part`s, whose values are yet to be seen."""
        n_targets = len(parts.typical) - parts.shape[1]
        targets = np.broadcast_to(np.nan, (parts.shape[0], n_targets))
        return ShardedData(parts.derive(_of_part), EQUAL, 1, parts.check, targets, is_centred)

    def total(self, work: Callable[..., Any], *arguments: Any) -> Any:
        return self.rows.shards.sum(work, *arguments)

    def typical(self) -> np.ndarray:
        return self.rows.typical

    def weight(self) -> float:
        return self.rows.weights.sum()

    def of_targets(self, is_kept: np.ndarray) -> Data:
        typical = self.rows.typical[np.append(np.ones(self.rows.shape[1], bool), is_kept)]
        rows = self.rows.derive(Data.of_targets, is_kept)._replace(typical=typical)
        return self._replace(rows=rows, targets=self.targets[:, : is_kept.sum()])
