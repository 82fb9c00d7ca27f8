from collections.abc import Iterable
from typing import Any

import numpy as np

class Tally:
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...

class _Counter(Tally):
    size: int
    def add(self, documents: Iterable[Any]) -> None: ...
    def terms(self, codes: np.ndarray) -> list[Any]: ...
    def in_order(self, codes: np.ndarray) -> np.ndarray: ...

class AnyTerms(_Counter): ...

class Words(_Counter):
    def __init__(
        self, stop_words: Iterable[Any], shortest: int, longest: int, lowers: bool
    ) -> None: ...
