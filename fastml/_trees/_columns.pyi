import numpy as np

COLUMN: np.dtype
EXACT: int
BINNED: int
NOMINAL: int

def rank_in_order(
    values: np.ndarray, order: np.ndarray, ranks: np.ndarray, distinct: np.ndarray
) -> int: ...
def rank_entries(
    values: np.ndarray,
    order: np.ndarray,
    owners: np.ndarray,
    starts: np.ndarray,
    ranks: np.ndarray,
    distinct: np.ndarray,
    n_levels: np.ndarray,
) -> None: ...
def assign_bins(values: np.ndarray, edges: np.ndarray, bins: np.ndarray) -> None: ...
