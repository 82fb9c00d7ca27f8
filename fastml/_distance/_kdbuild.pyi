import numpy as np

def split_nodes(
    points: np.ndarray,
    ids: np.ndarray,
    starts: np.ndarray,
    features: np.ndarray,
    thresholds: np.ndarray,
    top: int,
    n_levels: int,
) -> None: ...
def bound_nodes(
    points: np.ndarray,
    ids: np.ndarray,
    starts: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    least_ids: np.ndarray,
    top: int,
    n_levels: int,
) -> None: ...
