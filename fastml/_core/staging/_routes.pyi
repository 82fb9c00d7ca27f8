from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ._program import Program

class Watch:
    def __init__(self, model: Any, sources: Iterable[Any]) -> None: ...

class Route:
    def __init__(
        self,
        watch: Watch,
        n_features: int = 0,
        most_rows: int = 0,
        link: Callable[[], Program] | None = None,
        warning: str | None = None,
    ) -> None: ...

class Routes:
    def __init__(self, n_skipped: int = 0) -> None: ...
    def answer(
        self, model: Any, method: int, X: Any, build: Callable[[Any, int, np.dtype], Route]
    ) -> np.ndarray | None: ...
