import numpy as np

from ..._core._team import Team
from ..ranking import Ranking

class Sapling:
    ranking: Ranking
    def __init__(
        self, ranking: Ranking, labels: np.ndarray, n_classes: int, weights: np.ndarray, team: Team
    ) -> None: ...
    def harvest(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]: ...
