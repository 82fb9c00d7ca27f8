"""Solving a process with a discount below 1, or with a horizon.

Whatever the values v are, the optimum lies between their backup plus discount / (1 - discount)
times the least and the greatest change (MacQueen, 1966). That, with a bound on rounding, is
the certificate, so the steps between backups are free to be inexact.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._core.memory import require_memory
from .._core.threads import checkpoint
from ._bellman import Improver, relax
from ._evaluation import LEAST_EFFORT, MOST_EFFORT, Evaluator, chain_of, next_effort
from ._process import Process, rounding_share

METHODS = "auto", "value_iteration", "policy_iteration", "modified_policy_iteration"
# An evaluation aims at this share of the last backup's changes.
_FORCING = 0.03
# So many backups without a better bound mean that rounding is all that is left.
_PATIENCE = 30


class Found(NamedTuple):
    """No value is further than `error_bound` from the optimum."""

    values: np.ndarray
    policy: np.ndarray
    error_bound: float
    n_iter: int


def solve_discounted(
    process: Process, method: str, tol: float, max_iter: int, count_step: Callable[[], Any]
) -> Found:
    """Return the best that up to `max_iter` backups find."""
    rows, rewards, _, discount, _ = process
    policy, can_end, reach = rewards.argmax(axis=1), process.can_end, discount / (1 - discount)
    values = np.take_along_axis(rewards, policy[:, None], 1)[:, 0]
    share, improver, goal = rounding_share(rows), Improver(process), np.inf
    evaluator = Evaluator(can_end, method == "modified_policy_iteration")
    least, n_idle, effort, chain, followed = np.inf, 0, LEAST_EFFORT, None, policy - 1
    for n_iter in range(1, max_iter + 1):
        checkpoint()
        low, high = float(values.min()), float(values.max())
        # A constant changes nothing but the rounding.
        level = 0.0 if can_end else (high + low) / 2
        values, changes = improver.back_up(values - level, policy)
        noise = share * (2 * max(high - level, level - low) + max(changes.high, -changes.low))
        bound = reach * changes.span / 2 + noise / (1 - discount)
        count_step()
        n_idle = (n_idle + 1) * (bound >= least and changes.span < 100 * noise / (1 - discount))
        if bound <= tol or n_iter == max_iter or changes.span <= noise or n_idle > _PATIENCE:
            break
        least = min(bound, least)
        if method == "value_iteration":
            continue
        if method == "auto" and evaluator.eliminates:
            # From below, and exact evaluation alone would improve one step's reach at a time.
            values += 0 if can_end else reach * changes.low
            relax(rows, rewards, discount, values, policy)
        if (n_changed := int(np.count_nonzero(policy != followed))) or chain is None:
            chain, followed = chain_of(process, policy), policy.copy()
        effort = next_effort(effort, n_changed, len(policy))
        goal = (
            min(0.9 * goal, _FORCING * changes.span)
            if n_changed
            else 0.03 * _FORCING * changes.span
        )
        if method == "policy_iteration":
            goal, effort = 0, MOST_EFFORT
        values = evaluator.refine(chain, values, max(goal, tol / reach, noise), effort)
    return Found(values + reach * changes.middle, policy, bound, n_iter)


def solve_backwards(
    process: Process, horizon: int, final: np.ndarray, count_step: Callable[[], Any]
) -> Found:
    """Return the values and the policy at each step."""
    require_memory(16 * horizon * len(final), "The values of all steps", "Lower horizon.")
    values, policy = np.empty((horizon + 1, len(final))), np.empty((horizon, len(final)), np.intp)
    values[-1], improver, chosen = final, Improver(process), process.rewards.argmax(axis=1)
    for step in reversed(range(horizon)):
        checkpoint()
        values[step], policy[step] = improver.back_up(values[step + 1], chosen)[0], chosen
        count_step()
    size = max(float(values.max()), -float(values.min()))
    return Found(values, policy, 2 * size * horizon * rounding_share(process.transitions), horizon)
