from typing import Any

import numpy as np

from .plan import Stage

ROW_FUNCTION: int

class Program:
    words: np.ndarray
    stages: list[Stage]
    cost: float
    def __init__(
        self, words: np.ndarray, stages: list[Stage], result: Any, is_flat: bool, cost: float
    ) -> None: ...
    n_outputs: int
    def numbers(self, array: np.ndarray, n_rows: int) -> Any: ...
    def answer(self, array: np.ndarray, n_rows: int) -> Any: ...
