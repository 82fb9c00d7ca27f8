from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

class Coder:
    items: list[Any]
    def __init__(self, clean: Callable[[Any], Any] | None = None) -> None: ...
    def code_each(self, values: list[Any]) -> np.ndarray: ...
    def code_baskets(self, baskets: Iterable[Any]) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...

def as_sets(
    items: list[Any], starts: np.ndarray, codes: np.ndarray, picks: np.ndarray
) -> list[frozenset[Any]]: ...
