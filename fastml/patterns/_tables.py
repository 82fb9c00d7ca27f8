"""Printing results."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

SHOWN = 15


def highest(values: np.ndarray, count: int) -> np.ndarray:
    """Return the places of the `count` highest values, from the top. Ties go to the first."""
    places = np.arange(len(values))
    if 0 < count < len(values):
        places = np.flatnonzero(values >= np.partition(values, -count)[-count])
    return places[(-values[places]).argsort(kind="stable")[:count]]


def _cell(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:.4g}"


def table(
    title: str, total: int, numbers: Mapping[str, Any], name: str, texts: Sequence[str]
) -> str:
    """Return columns of numbers and then one of text, which are the first of `total` rows."""
    columns = [[label, *map(_cell, values.tolist())] for label, values in numbers.items()]
    columns = [[cell.rjust(max(map(len, column))) for cell in column] for column in columns]
    lines = ["  ".join(row) for row in zip(*columns, [name, *texts], strict=True)]
    rest = [f"... and {total - len(texts):,} more"] * (total > len(texts))
    return "\n".join([title, *lines * bool(total), *rest])


def braced(items: Sequence[Any]) -> str:
    """Return a set's items as text on one line."""
    words = (word if word.isprintable() else repr(word) for word in map(str, items))
    return "{" + ", ".join(words) + "}"
