from typing import Any

import numpy as np

class Lexicon:
    size: int

def number_fixed(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...
def number_objects(values: np.ndarray) -> tuple[list[Any], np.ndarray]: ...
def mark_objects(values: np.ndarray, marker: Any, is_missing: Any) -> np.ndarray: ...
