"""What all pictures share."""

from typing import Any

import numpy as np

try:
    from matplotlib.axes import Axes
    from matplotlib.ticker import MaxNLocator
except ImportError as error:
    raise ImportError("fastml.plot needs matplotlib, which the extra 'plot' has.") from error

# More points than this only make a picture slow.
_MOST_POINTS = 20_000
_LONGEST_NAME = 40


def axes(ax: Axes | None) -> Any:
    """Return `ax`, or the axes of a new figure."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def literal(value: Any) -> str:
    """Return a user's name as short text, which Matplotlib will not take for a formula."""
    text = str(value) if str(value).isprintable() else repr(str(value))
    text = text if len(text) <= _LONGEST_NAME else f"{text[: _LONGEST_NAME - 3]}..."
    return text.replace("$", r"\$")


def feature_names(model: Any) -> list[str]:
    """Return the `literal` name of each of a model's columns."""
    names = getattr(model, "feature_names_in_", [f"x{j}" for j in range(model.n_features_in_)])
    return list(map(literal, names))


def fitted(model: Any, *attributes: str) -> Any:
    """Return the first of some fitted attributes that a model has, or raise."""
    if hasattr(model, "_check_fitted"):
        model._check_fitted()
    for name in attributes:
        if hasattr(model, name):
            return getattr(model, name)
    raise TypeError(
        f"This picture needs {' or '.join(attributes)}, which {type(model).__name__} lacks."
    )


def shown(count: int) -> np.ndarray:
    """Return the places of the points to draw."""
    if count <= _MOST_POINTS:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, _MOST_POINTS, replace=False))


def point_size(count: int) -> float:
    """Return an area that keeps so many points apart."""
    return float(np.clip(4000 / max(count, 1), 2, 25))


def whole_ticks(axis: Any) -> None:
    """Mark only whole numbers."""
    axis.set_major_locator(MaxNLocator(integer=True))
