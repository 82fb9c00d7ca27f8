"""What each category of a fitted encoder becomes. In every table, unknown values come last."""

from typing import Any

import numpy as np

from .._core.categories import is_missing
from .._core.staging.lookup import NOWHERE
from ._levels import groups_of


def one_hot_layout(model: Any, j: int) -> tuple[np.ndarray, int | None, int]:
    """Return a feature's group for each category, the one that is dropped, and its width."""
    groups = groups_of(len(model.categories_[j]), model._rare[j])
    place = None if model.drop_idx_ is None else model.drop_idx_[j]
    return groups, None if place is None else groups[place], int(groups.max()) + (place is None)


def one_hot_places(model: Any, j: int, first: int) -> tuple[np.ndarray, int]:
    """Return the columns of a OneHotEncoder's feature that begins at `first`, and its stop."""
    groups, dropped, count = one_hot_layout(model, j)
    is_pooled = model.handle_unknown != "ignore" and len(model._rare[j])
    own = np.append(groups, groups.max() if is_pooled else NOWHERE)
    if dropped is not None:
        own = np.where(own == dropped, NOWHERE, own - (own > dropped))
    return np.where(own < 0, NOWHERE, own + first), first + count


def table_places(model: Any, j: int, first: int) -> tuple[np.ndarray, int]:
    """Like `one_hot_places`, for a TableEncoder."""
    stop, has_pool = first + len(model.categories_[j]), len(model.infrequent_categories_[j]) > 0
    return np.append(np.arange(first, stop), stop if has_pool else NOWHERE), stop + has_pool


def count_present(categories: np.ndarray) -> int:
    """Return the number of categories before any NaN."""
    return len(categories) - (categories[-1] is not None and is_missing(categories[-1]))


def ordinal_codes(model: Any, j: int) -> np.ndarray:
    """Return the codes of an OrdinalEncoder's feature."""
    n_present = count_present(own := model.categories_[j])
    others = [model.encoded_missing_value] * (n_present < len(own)) + [model.unknown_value or 0]
    return np.append(groups_of(n_present, model._rare[j]), others)
