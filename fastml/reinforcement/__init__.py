"""Markov decision processes, and learning to act in them."""

from typing import TYPE_CHECKING

from .._lazy import lazy_exports

if TYPE_CHECKING:
    from ._mdp import MDP
    from ._q_learning import QLearning
    from ._results import Episodes, Solution

__all__ = ["MDP", "Episodes", "QLearning", "Solution"]
__getattr__, __dir__ = lazy_exports(
    __name__,
    {"Episodes": "_results", "MDP": "_mdp", "QLearning": "_q_learning", "Solution": "_results"},
)
