import numpy as np

class Search:
    def __init__(
        self,
        intersect: int,
        target: int,
        min_count: int,
        max_len: int,
        limit: float,
        refusal: Exception,
    ) -> None: ...
    def plant(
        self,
        starts: np.ndarray,
        members: np.ndarray,
        places: np.ndarray,
        items: np.ndarray,
        counts: np.ndarray,
        n_universal: int,
    ) -> int: ...
    def branches(self, pivots: slice) -> tuple[np.ndarray, int]: ...
