"""Other libraries' ways to write down a process."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._core.arrays import as_numbers
from .._core.sparse import is_sparse


def _by_action(matrices: Any, name: str) -> Any:
    """Return a square matrix for each action as one with a row for each state and action."""
    if not any(map(is_sparse, matrices)):
        array = as_numbers(list(matrices), name)
        if array.ndim != 3 or array.shape[1] != array.shape[2]:
            raise ValueError(
                f"{name} must have the shape (actions, states, states), not {array.shape}."
            )
        return array.swapaxes(0, 1).reshape(-1, array.shape[2])
    parts = list(map(sparse.csr_array, matrices))
    if {part.shape for part in parts} != {(size := parts[0].shape[0], size)}:
        raise ValueError(f"The matrices of {name} must be square, and of one size.")
    return sparse.vstack(parts, "csr")[np.arange(len(parts) * size).reshape(-1, size).T.ravel()]


def from_toolbox(P: Any, R: Any) -> tuple[Any, Any]:
    """Return P and R in our layout."""
    if is_sparse(P) or not hasattr(P, "__len__"):
        raise ValueError("P must be a sequence with a matrix for each action.")
    rows = _by_action(P, "P")
    shape = rows.shape[1], len(P)
    if is_sparse(R) or not hasattr(R, "__len__") or not len(R):
        return rows, R
    if np.ndim(next(iter(R))) == 2:
        rewards = _by_action(R, "R")
        if rewards.shape != rows.shape:
            raise ValueError("A reward for each transition needs R to have the shape of P.")
        stored = sparse.coo_array(rows)
        stored.eliminate_zeros()
        terms = stored.data * rewards[stored.coords]
        return rows, np.bincount(stored.coords[0], terms, rows.shape[0]).reshape(shape)
    rewards = as_numbers(R, "R")
    return rows, rewards[:, None].repeat(len(P), axis=1) if rewards.ndim == 1 else rewards


def discrete_sizes(env: Any) -> tuple[int, int]:
    """Return the numbers of states and actions of a Gymnasium environment."""
    spaces = getattr(env, "observation_space", None), getattr(env, "action_space", None)
    if not all(
        np.ndim(getattr(space, "n", [])) == 0 and hasattr(space, "start") for space in spaces
    ):
        raise TypeError(f"env must have Discrete observations and actions, but has {spaces}.")
    return int(env.observation_space.n), int(env.action_space.n)


class Listing(NamedTuple):
    """Each outcome that a toy-text environment lists."""

    shape: tuple[int, int]
    rows: np.ndarray
    chances: np.ndarray
    successors: np.ndarray
    rewards: np.ndarray
    ends: np.ndarray

    @staticmethod
    def of(env: Any) -> "Listing":
        core = getattr(env, "unwrapped", env)
        if not hasattr(core, "P"):
            raise TypeError(
                "env has no table of transitions, P. QLearning can learn it without one."
            )
        n_states, n_actions = shape = discrete_sizes(core)
        listed = [
            (s * n_actions + a, *own)
            for s in range(n_states) for a in range(n_actions) for own in core.P[s][a] if own[0]
        ]  # fmt: skip
        kinds = np.int64, float, np.int64, float, bool
        found = Listing(shape, *map(np.array, zip(*listed, strict=True), kinds))
        if (
            not 0 <= found.successors.min() <= found.successors.max() < n_states
            or found.chances.min() < 0
        ):
            raise ValueError("env.P has a negative probability, or leads to an unknown state.")
        return found

    def _by_row(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.rows, values, self.shape[0] * self.shape[1]).reshape(self.shape)

    def arrays(self) -> tuple[Any, np.ndarray, np.ndarray]:
        """Return P, R and the chances of ending."""
        places, shape = (self.rows, self.successors), (self.shape[0] * self.shape[1], self.shape[0])
        P = sparse.csr_array((self.chances * ~self.ends, places), shape)
        P.eliminate_zeros()
        return P, self._by_row(self.chances * self.rewards), self._by_row(self.chances * self.ends)
