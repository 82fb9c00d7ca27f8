"""Solving a process with a discount of 1, by policy iteration among policies that end.

A state that can go on for ever without reward may also rest, which ends with a value of 0.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from .._core.jit import kernel
from .._core.memory import frozen
from .._core.rows import Csr, as_sparse, from_scipy, make_csr, to_scipy
from .._core.threads import checkpoint
from .._linalg.products import linear_scores
from ._bellman import Improver, Range, follow, relax
from ._discounted import Found
from ._evaluation import LEAST_EFFORT, Evaluator, chain_of, next_effort
from ._process import Process, rounding_share

_MOST_REFINEMENTS = 6
_ENDLESS = (
    "Episodes can last so long, about 1e14 steps or more, that with discount=1 their values are "
    "lost in rounding. Give a horizon, or lower the discount."
)


def _sources(process: Process) -> Csr:
    """Return for each state the rows that can lead to it."""
    turned = to_scipy(as_sparse(process.transitions)).T.tocsr()
    turned.eliminate_zeros()
    return from_scipy(turned)


@kernel
def _spread(
    sources: Csr, n_actions: int, is_open: np.ndarray, needs: np.ndarray, queue: np.ndarray,
    n_queued: int, causes: np.ndarray, depths: np.ndarray,
) -> None:  # fmt: skip
    """Go back from the queued states, closing the rows that lead to them.

    A state joins the queue once it `needs` no more of its rows closed. `causes` has the last.
    """
    head = 0
    while head < n_queued:
        for position in range(sources.indptr[queue[head]], sources.indptr[queue[head] + 1]):
            row = sources.indices[position]
            if is_open[row]:
                state, is_open[row] = row // n_actions, False
                needs[state] -= 1
                if needs[state] == 0:
                    queue[n_queued], causes[state] = state, row % n_actions
                    n_queued, depths[state] = n_queued + 1, depths[queue[head]] + 1
        head += 1


def _go_back(sources: Csr, is_open: np.ndarray, needs: Any, causes: np.ndarray) -> np.ndarray:
    """Return the step, from 1, at which each state is reached."""
    seeds, queue, depths = (
        (needs == 0).nonzero()[0],
        np.empty(len(needs), np.intp),
        np.ones(len(needs)),
    )
    queue[: len(seeds)] = seeds
    _spread(
        sources, is_open.shape[1], is_open.reshape(-1), needs, queue, len(seeds), causes, depths
    )
    return depths


def _resting_actions(process: Process, sources: Csr) -> np.ndarray:
    """Return a mask of the actions that can be taken for ever, or to the end, with no reward."""
    is_idle = process.rewards == 0
    _go_back(sources, is_idle, is_idle.sum(axis=1), np.empty(len(is_idle), np.intp))
    return is_idle


def _way_out(process: Process, sources: Csr, is_exit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a policy that can take each state to an exit, or -1, and the fewest steps there."""
    has_exit = is_exit.any(axis=1)
    policy = np.where(has_exit, is_exit.argmax(axis=1), -1)
    return policy, _go_back(sources, process.rewards > -np.inf, np.where(has_exit, 0, 1), policy)


def _never_ends(chain: Process) -> np.ndarray:
    return _way_out(chain, _sources(chain), chain.ends)[0] < 0


def _quick_policy(process: Process, safe: np.ndarray, depths: np.ndarray) -> np.ndarray:
    """Return a policy that drifts to the end. One that merely can get there may take aeons."""
    later = linear_scores(process.transitions, depths[None], np.zeros(1), process.n_jobs)
    quick = np.where(process.rewards > -np.inf, later.reshape(len(safe), -1), np.inf).argmin(axis=1)
    return np.where(_never_ends(chain_of(process, quick)), safe, quick)


def _with_rest(process: Process, can_rest: np.ndarray) -> Process:
    """Return the process with one more action, which ends at once."""
    rows, (n_states, n_actions) = as_sparse(process.transitions), process.rewards.shape
    firsts = np.arange(0, n_states * n_actions + 1, n_actions)[1:]
    indptr, shape = (
        np.insert(rows.indptr, firsts, rows.indptr[firsts]),
        (n_states * (n_actions + 1), n_states),
    )
    rewards = frozen(np.column_stack([process.rewards, np.where(can_rest, 0, -np.inf)]))
    return process._replace(
        transitions=make_csr(rows.data, rows.indices, indptr, shape),
        rewards=rewards,
        ends=np.column_stack([process.ends, can_rest]),
    )


def _refine(evaluator: Evaluator, *arguments: Any) -> np.ndarray:
    try:
        values = evaluator.refine(*arguments)
    except (np.linalg.LinAlgError, RuntimeError):
        raise ValueError(_ENDLESS) from None
    if not np.isfinite(values).all():
        raise ValueError(_ENDLESS)
    return values


def _evaluate(
    chain: Process, values: np.ndarray, evaluator: Evaluator, share: float
) -> tuple[np.ndarray, float]:
    """Return the values as exactly as can be, and a bound on what a backup would change."""
    out, size = np.empty(len(values)), float(np.abs(chain.rewards).max())
    for _ in range(_MOST_REFINEMENTS):
        values = _refine(evaluator, chain, values, share * (size + float(np.abs(values).max())))
        noise = 2 * share * (size + float(np.abs(values).max()))
        if (error := Range.of(follow(chain, values, 0.0, out), True).span) <= 4 * noise:
            break
    return values, error + noise


def solve_episodic(process: Process, max_iter: int, count_step: Callable[[], Any]) -> Found:
    """Return the greatest expected total rewards, or raise if any is not finite."""
    sources, n_actions = _sources(process), process.rewards.shape[1]
    is_idle = _resting_actions(process, sources)
    can_rest: Any = is_idle.any(axis=1)
    policy, depths = _way_out(process, sources, process.ends | is_idle)
    for state in (policy < 0).nonzero()[0][:1]:
        raise ValueError(
            f"From state {state}, rewards never end, so with discount=1 it has no finite value. "
            "Mark terminal states, give a horizon, or lower the discount."
        )
    policy[can_rest], process = n_actions, _with_rest(process, can_rest)
    policy = np.where(can_rest, n_actions, _quick_policy(process, policy, depths))
    share, evaluator = rounding_share(process.transitions), Evaluator(True)
    values, improver, bound = np.zeros(len(policy)), Improver(process), np.inf
    n_changed, effort = 0, LEAST_EFFORT
    for n_iter in range(1, max_iter + 1):
        checkpoint()
        chain, followed = chain_of(process, policy), policy.copy()
        for state in _never_ends(chain).nonzero()[0][:1]:
            raise ValueError(
                f"From state {state}, rewards can be gained for ever, so with discount=1 it has "
                "no finite value. Give a horizon, or lower the discount."
            )
        if is_exact := not n_changed:
            values, error = _evaluate(chain, values, evaluator, share)
        else:
            values = _refine(evaluator, chain, values, error, effort, True)
        # Without a margin, rounding could lead to an equally good policy that never ends.
        margin = 30 * (error + share * float(np.abs(values).max())) + 1e-300
        improver.back_up(values, policy, margin)
        count_step()
        n_changed = int(np.count_nonzero(policy != followed))
        if (is_optimal := is_exact and not n_changed) or n_iter == max_iter:
            break
        effort = next_effort(effort, n_changed, len(policy))
        if n_changed:
            relax(process.transitions, process.rewards, 1.0, values, policy, margin)
    if is_optimal:
        counting = chain._replace(rewards=frozen(np.ones(chain.rewards.shape)))
        lengths, slack = _evaluate(counting, np.zeros(len(values)), evaluator, share)
        if not (slack < 0.5 and lengths.min() > 0):
            raise ValueError(_ENDLESS)
        bound = (error + margin) * lengths.max() / (1 - slack)
    return Found(
        values, np.where(policy == n_actions, is_idle.argmax(axis=1), policy), float(bound), n_iter
    )


def total_rewards(chain: Process) -> Found:
    """Return the values of a process with one action: infinite where rewards may never end."""
    sources, rewards = _sources(chain), chain.rewards[:, 0]
    is_trapped = _way_out(chain, sources, chain.ends | _resting_actions(chain, sources))[0] < 0
    if not is_trapped.any():
        return solve_episodic(chain, 1, int)
    gains, loses = (
        _way_out(chain, sources, (is_trapped & is_signed)[:, None])[0] >= 0
        for is_signed in (rewards > 0, rewards < 0)
    )
    for state in (gains & loses).nonzero()[0][:1]:
        raise ValueError(
            f"From state {state}, the policy may never end, with rewards of both signs, so with "
            "discount=1 its value is not found. Give a horizon, or lower the discount."
        )
    is_finite = ~(gains | loses)
    kept = sparse.diags_array(1.0 * is_finite) @ to_scipy(as_sparse(chain.transitions))
    chain = chain._replace(
        transitions=from_scipy(kept),
        rewards=frozen(chain.rewards * is_finite[:, None]),
        ends=chain.ends | ~is_finite[:, None],
    )
    found = solve_episodic(chain, 1, int)
    return found._replace(values=np.select([gains, loses], [np.inf, -np.inf], found.values))
