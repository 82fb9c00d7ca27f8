import numpy as np

FAN: int
LOW: int
HIGH: int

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
    boxes: np.ndarray,
    least_ids: np.ndarray,
    top: int,
    n_levels: int,
) -> None: ...
