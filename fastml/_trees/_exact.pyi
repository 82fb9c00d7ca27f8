from typing import Any

import numpy as np

from .._core._team import Team
from .cart import Targets
from .limits import Limits
from .ranking import Ranking

class ExactGrower:
    def __init__(
        self, ranking: Ranking, targets: Targets, limits: Limits, team: Team, is_alone: bool
    ) -> None: ...
    def grow(self, weights: np.ndarray, seed: int) -> dict[str, Any]: ...
