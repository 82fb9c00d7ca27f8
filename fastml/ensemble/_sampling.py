"""Drawing the rows and features of members. A seed draws what it does in scikit-learn."""

import numbers
import threading
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.random import sample_without_replacement

from .._core.memory import require_memory
from .._core.parameters import check_integer, check_real

_local = threading.local()


def seeded(seed: int) -> np.random.RandomState:
    """Return this thread's generator, seeded afresh, in 2 us where a new one takes 40."""
    if not hasattr(_local, "random"):
        _local.random = np.random.RandomState()
    _local.random.seed(seed)
    return _local.random


def count_draws(max_samples: Any, weights: np.ndarray) -> int:
    """Return how many rows `max_samples` stands for. A float is a share of the total weight."""
    if max_samples is None:
        return int(np.count_nonzero(weights))
    if isinstance(max_samples, numbers.Integral):
        wanted: float = check_integer("max_samples", max_samples, 1)
    else:
        wanted = check_real("max_samples", max_samples, positive=True) * weights.sum()
    require_memory(16 * wanted, "The rows drawn for one member", "Lower max_samples.")
    return max(int(wanted), 1)


def draw_by_weight(random: Any, shares: np.ndarray, n_draws: int, any_order: bool) -> np.ndarray:
    """Return rows drawn with replacement, given their running shares of the weight."""
    marks = random.random_sample(n_draws)
    return shares.searchsorted(np.sort(marks) if any_order else marks, "right")


def _draw_evenly(random: Any, n_items: int, n_draws: int, replaces: bool) -> np.ndarray:
    if replaces:
        return random.randint(0, n_items, n_draws)
    return sample_without_replacement(n_items, n_draws, random_state=random)


class Sampler(NamedTuple):
    """How each member's rows and features are drawn. It is saved as a dict."""

    n_rows: int
    # 0 stands for all rows, with their own weights.
    n_draws: int
    replaces: bool
    # The rows with any weight, unless that is all; and their running shares, unless even.
    counted: np.ndarray | None
    shares: np.ndarray | None
    # 0 stands for no draw of features.
    n_features: int = 0
    n_feature_draws: int = 0
    replaces_features: bool = False

    def draw(self, seed: int, any_order: bool = False) -> tuple[np.ndarray, np.ndarray | None]:
        """Return a member's rows, and its features unless it has all."""
        random, features = seeded(seed), None
        if self.n_features:
            drawn = _draw_evenly(
                random, self.n_features, self.n_feature_draws, self.replaces_features
            )
            features = drawn if self.replaces_features or len(drawn) < self.n_features else None
        n_counted = self.n_rows if self.counted is None else len(self.counted)
        if not self.n_draws:
            rows = np.arange(n_counted)
        elif self.shares is None:
            rows = _draw_evenly(random, n_counted, self.n_draws, self.replaces)
        elif self.replaces:
            rows = draw_by_weight(random, self.shares, self.n_draws, any_order)
        else:
            # The first to finish in a race of exponential clocks (Efraimidis and Spirakis, 2006).
            with np.errstate(divide="ignore"):
                times = random.standard_exponential(n_counted) / np.diff(self.shares, prepend=0)
            rows = np.argsort(times)[: self.n_draws]
        return rows if self.counted is None else self.counted[rows], features


def row_sampler(weights: np.ndarray, n_draws: int, replaces: bool) -> Sampler:
    """Return a sampler that draws rows in proportion to `weights`."""
    counted = None if weights.all() else np.flatnonzero(weights)
    positive, shares = weights if counted is None else weights[counted], None
    if n_draws > len(positive) and not replaces:
        raise ValueError(f"max_samples is {n_draws} rows, but only {len(positive)} can be drawn.")
    if n_draws and (positive != positive[0]).any():
        shares = np.cumsum(positive)
        shares /= shares[-1]
    return Sampler(len(weights), n_draws, replaces, counted, shares)
