from typing import Any

import numpy as np

from .._core._team import Team
from .binning import Binning
from .limits import Limits

class NewtonGrower:
    def __init__(
        self,
        binning: Binning,
        limits: Limits,
        penalties: tuple[float, float, float],
        n_training: int,
        team: Team,
        n_total: int = 0,
    ) -> None: ...
    def grow(
        self,
        gradients: np.ndarray,
        hessians: np.ndarray,
        gradient_size: float,
        hessian_size: float,
        rate: float,
        seed: int,
        gains: np.ndarray,
        elsewhere: Any = None,
    ) -> dict[str, Any]: ...
    def add_leaves(self, predictions: np.ndarray, values: np.ndarray) -> None: ...
    def follow_root(
        self,
        gradients: np.ndarray,
        hessians: np.ndarray,
        gradient_scale: float,
        hessian_scale: float,
    ) -> tuple[int, int, int]: ...
    def follow_split(self, number: int, feature: int, goes_right: np.ndarray) -> None: ...
    def histogram_of(self, number: int) -> np.ndarray: ...
