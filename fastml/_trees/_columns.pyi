import numpy as np

COLUMN: np.dtype
EXACT: int
BINNED: int
NOMINAL: int

def rank_in_order(
    lines: np.ndarray,
    orders: np.ndarray,
    ranks: np.ndarray,
    distinct: np.ndarray,
    n_levels: np.ndarray,
) -> None: ...
def rank_entries(
    values: np.ndarray,
    order: np.ndarray,
    owners: np.ndarray,
    starts: np.ndarray,
    ranks: np.ndarray,
    distinct: np.ndarray,
    n_levels: np.ndarray,
) -> None: ...
def place_edges(values: np.ndarray, running: np.ndarray, edges: np.ndarray) -> int: ...
def assign_bins(
    rows: np.ndarray,
    features: np.ndarray,
    edges: np.ndarray,
    starts: np.ndarray,
    stride: int,
    bins: np.ndarray,
) -> None: ...
