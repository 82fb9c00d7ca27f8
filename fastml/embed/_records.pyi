from collections.abc import Callable
from typing import Any

import numpy as np

NUMBERS: object
IGNORED: object
OTHER: object

class Records:
    def __init__(
        self, keys: list[Any], columns: list[Any], convert: Callable[[int, Any], float]
    ) -> None: ...
    def rows(self, records: tuple[Any, ...]) -> np.ndarray: ...
