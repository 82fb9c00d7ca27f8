import numpy as np

from ._sapling import Sapling

def grow(
    tree: Sapling, features: np.ndarray, least: float, is_wary: bool, max_depth: int
) -> None: ...
