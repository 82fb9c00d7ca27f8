"""Checks of states, policies and logged steps, whose errors name the argument."""

import numbers
from typing import Any

import numpy as np

from .._core.arrays import as_array, as_numbers


def read_indices(name: str, given: Any, count: int) -> np.ndarray:
    """Return whole numbers below `count`, or raise."""
    array = as_numbers(given, name)
    is_bad = ~((array >= 0) & (array < count) & (array == np.floor(array * 1.0)))
    if is_bad.any():
        raise ValueError(
            f"{name} must hold whole numbers from 0 to {count - 1}, not {array[is_bad][0]}."
        )
    return array.astype(np.int64, order="C")


def read_states(name: str, given: Any, n_states: int) -> np.ndarray:
    """Return a mask of the states that are listed or marked."""
    mask = np.zeros(n_states, bool)
    if given is not None:
        array = as_array(list(given) if isinstance(given, set | frozenset) else given, name)
        if array.dtype == bool and array.shape != mask.shape:
            raise ValueError(f"As booleans, {name} must have one for each of {n_states} states.")
        mask[array if array.dtype == bool else read_indices(name, array, n_states)] = True
    return mask


def _are_distributions(chances: np.ndarray) -> bool:
    return bool(chances.min() >= 0 and np.abs(chances.sum(axis=-1) - 1).max() < 1e-5)


def read_start(start: Any, is_terminal: np.ndarray) -> np.ndarray:
    """Return the chance that an episode starts in each state."""
    if start is None:
        chances = 1.0 * (~is_terminal | is_terminal.all())
    elif isinstance(start, numbers.Integral):
        chances = 1.0 * read_states("start", int(start), len(is_terminal))
    else:
        chances = as_numbers(start, "start").astype(float)
        if chances.shape != is_terminal.shape or not _are_distributions(chances):
            raise ValueError("start must be a state, or a probability for each, with a sum of 1.")
    return chances / chances.sum()


def read_policy(
    policy: np.ndarray, rewards: np.ndarray, horizon: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return rows of actions, or none and the chances of the actions."""
    n_states, n_actions = rewards.shape
    is_timed = policy.shape == (horizon, n_states) and (
        policy.dtype.kind in "iu" or policy.shape != rewards.shape
    )
    if is_timed or policy.shape == (n_states,):
        actions, chances = (
            read_indices("policy", policy, n_actions).reshape(-1, n_states),
            np.ones(1),
        )
        is_lacking = (rewards[np.arange(n_states), actions] == -np.inf).any(axis=0)
    elif policy.shape == rewards.shape and _are_distributions(
        chances := as_numbers(policy, "policy").astype(float, order="C")
    ):
        actions, chances = np.empty((0, n_states), np.int64), chances / chances.sum(axis=1)[:, None]
        is_lacking = ((rewards == -np.inf) & (chances > 0)).any(axis=1)
    else:
        raise ValueError(
            f"policy must be an action for each of {n_states} states, or rows of {n_actions} "
            f"probabilities that sum to 1. Got shape {policy.shape}."
        )
    if is_lacking.any():
        raise ValueError(f"In state {is_lacking.argmax()}, policy takes an action that it lacks.")
    return actions, chances


def read_steps(transitions: Any, shape: tuple[int | None, int | None]) -> tuple[np.ndarray, ...]:
    """Return the states, actions, rewards, next states and terminations of logged steps."""
    table = as_numbers(transitions, "transitions")
    if table.ndim != 2 or table.shape[1] not in (5, 6) or not len(table):
        raise ValueError(
            "transitions must be rows of (state, action, reward, next state, terminated), with "
            f"or without truncated after them. Got shape {table.shape}."
        )
    n_states, n_actions = (size or 2**31 for size in shape)
    rewards = table[:, 2].astype(float)
    if not np.abs(rewards).max() < 1e100:
        raise ValueError("The rewards of transitions must be finite, and below 1e100 in size.")
    return (
        read_indices("The states of transitions", table[:, 0], n_states),
        read_indices("The actions of transitions", table[:, 1], n_actions),
        rewards,
        read_indices("The next states of transitions", table[:, 3], n_states),
        read_indices("The terminated flags of transitions", table[:, 4], 2) > 0,
    )
