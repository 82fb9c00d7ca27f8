"""How a fit went."""

from typing import Any

import numpy as np

from .._core.parameters import check_integer
from ._canvas import axes, fitted, shown, whole_ticks


def loss_curve(model: Any, ax: Any = None) -> Any:
    """Draw the loss at each iteration of a network, a mixture, or a booster that stops early.

    Parameters
    ----------
    model : estimator
    ax : matplotlib.axes.Axes, default=None

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from fastml import mixture, plot
    >>> plot.loss_curve(mixture.GaussianMixture().fit([[0], [1], [3]])).get_ylabel()
    'Minus the lower bound'
    """
    values = np.array(fitted(model, "loss_curve_", "lower_bounds_", "train_score_"))
    if not len(values):
        raise ValueError(
            "The model kept no losses. Boosting does so only with early_stopping=True."
        )
    ax, title, first = axes(ax), "Loss", 1
    if hasattr(model, "lower_bounds_"):
        values, title = -values, "Minus the lower bound"
    elif hasattr(model, "train_score_"):
        values, title, first = -values, "Loss" if model.scoring == "loss" else "Minus the score", 0
    ax.plot(np.arange(len(values)) + first, values, label="Training")
    if len(held := getattr(model, "validation_score_", ())):
        ax.plot(np.negative(held), label="Held out")
        ax.legend(loc="upper right")
    ax.set(xlabel="Iteration", ylabel=title)
    whole_ticks(ax.xaxis)
    return ax


def reward_curve(agent: Any, window: int | None = None, ax: Any = None) -> Any:
    """Draw the reward of each episode of an agent's training, and their running mean.

    Parameters
    ----------
    agent : QLearning, DynaQ or Reinforce
    window : int, default=None
        The episodes in a mean. None is a twentieth of all.
    ax : matplotlib.axes.Axes, default=None

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from fastml import plot, reinforcement
    >>> mdp = reinforcement.MDP([[[0.5, 0.5]], [[0, 1]]], [[1], [0]], 0.9, terminal=[1])
    >>> plot.reward_curve(reinforcement.QLearning(n_steps=500).fit(mdp)).get_xlabel()
    'Episode'
    """
    if not len(returns := fitted(agent, "episode_returns_")):
        raise ValueError("The agent has ended no episode. Train it for longer.")
    size = (
        len(returns) // 20 + 1
        if window is None
        else min(check_integer("window", window, 1), len(returns))
    )
    ax, sums, picks = axes(ax), np.append(0, returns.cumsum()), shown(len(returns))
    ax.plot(picks + 1, returns[picks], ".", markersize=2, alpha=0.3, label="Each")
    ends = size + shown(len(returns) - size + 1)
    ax.plot(ends, (sums[ends] - sums[ends - size]) / size, label=f"Mean of the last {size:,}")
    ax.set(xlabel="Episode", ylabel="Reward")
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False)
    return ax
