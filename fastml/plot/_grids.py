"""Decision processes whose states are the cells of a grid."""

from typing import Any

import numpy as np

from .._core.parameters import refuse
from ._canvas import axes, fitted, whole_ticks

_STEPS = {"left": (-1, 0), "down": (0, 1), "right": (1, 0), "up": (0, -1), "stay": (0, 0)}


def grid_world(
    solved: Any,
    shape: tuple[int, int],
    actions: Any = ("left", "down", "right", "up"),
    ax: Any = None,
) -> Any:
    """Draw the value of each cell as a colour, and the policy as arrows.

    Parameters
    ----------
    solved : Solution or agent
        Of a process without a horizon. A cell in which all actions are worth the same, such as
        a terminal one, gets no arrow.
    shape : (int, int)
        The rows and columns. States go row by row, from the top left.
    actions : sequence of str, default=("left", "down", "right", "up")
        What each action does: one of these, or "stay". The default is FrozenLake's order.
    ax : matplotlib.axes.Axes, default=None

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from fastml import plot, reinforcement
    >>> P = [[[1, 0], [0, 1]], [[1, 0], [0, 1]]]
    >>> solution = reinforcement.MDP(P, [[0, 0], [0, 1]], 0.5).solve()
    >>> plot.grid_world(solution, (1, 2), ["left", "right"]).images[0].get_array().round(3).tolist()
    [[1.0, 2.0]]
    """
    policy, worths = fitted(solved, "policy", "policy_"), fitted(solved, "q", "q_", "preferences_")
    values = getattr(solved, "values", getattr(solved, "baseline_", worths.max(axis=-1)))
    if policy.ndim != 1 or np.shape(shape) != (2,) or np.prod(shape) != len(policy):
        raise refuse("shape", shape, f"the rows and columns of a policy of shape {policy.shape}")
    if len(actions) != worths.shape[1] or not set(actions) <= set(_STEPS):
        raise refuse("actions", actions, f"{worths.shape[1]} of {', '.join(_STEPS)}")
    ax, matters = axes(ax), np.flatnonzero(worths.max(axis=1) > worths.min(axis=1))
    ax.figure.colorbar(ax.imshow(values.reshape(shape)), ax=ax, label="Value")
    steps = 0.55 * np.array([_STEPS[own] for own in actions])[policy[matters]]
    style = {"angles": "xy", "units": "xy", "scale": 1, "width": 0.07, "pivot": "middle"}
    ax.quiver(
        *np.divmod(matters, shape[1])[::-1],
        *steps.T,
        color="white",
        edgecolor="black",
        linewidth=0.5,
        **style,
    )
    whole_ticks(ax.xaxis)
    whole_ticks(ax.yaxis)
    return ax
