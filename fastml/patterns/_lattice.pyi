import numpy as np

class Lattice:
    def __init__(
        self, starts: np.ndarray, members: np.ndarray, counts: np.ndarray, n_items: int
    ) -> None: ...
    def find_redundant(self, rules: np.ndarray, out: np.ndarray) -> None: ...

class Derivation:
    def __init__(
        self,
        lattice: Lattice,
        n_baskets: int,
        min_confidence: float,
        min_lift: float,
        max_consequent: int,
        limit: float,
        refusal: Exception,
    ) -> None: ...
    def rules(self, sets: slice) -> np.ndarray: ...
