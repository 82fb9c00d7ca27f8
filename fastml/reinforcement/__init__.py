"""Markov decision processes, and learning to act in them."""

from typing import TYPE_CHECKING

from .._lazy import lazy_exports

if TYPE_CHECKING:
    from ._continuous import ContinuousTimeMDP
    from ._dyna import DynaQ
    from ._mdp import MDP
    from ._q_learning import QLearning
    from ._reinforce import Reinforce
    from ._results import Episodes, Solution

__all__ = ["MDP", "ContinuousTimeMDP", "DynaQ", "Episodes", "QLearning", "Reinforce", "Solution"]
__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "ContinuousTimeMDP": "_continuous",
        "DynaQ": "_dyna",
        "Episodes": "_results",
        "MDP": "_mdp",
        "QLearning": "_q_learning",
        "Reinforce": "_reinforce",
        "Solution": "_results",
    },
)
