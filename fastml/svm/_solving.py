"""Running the problems of a fit, and telling callbacks and users how they go."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._core.blocks import merge_blocks
from .._core.progress import Progress
from .._core.threads import checkpoint

HIGHEST_C = 1e100


def centre_and_unit(y: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Return the mean of y, and what `tol` is a share of: its spread, if that is below 1."""
    mean = float(np.average(y, weights=weights))
    return mean, min(float(np.average((y - mean) ** 2, weights=weights)) ** 0.5, 1.0) or 1.0


class Solver(Protocol):
    def advance(self) -> bool: ...
    def solution(self) -> Any: ...


def _finish(start: Callable[[], Solver]) -> Any:
    solver = start()
    while not solver.advance():
        checkpoint()
    return solver.solution()


def solve_all(
    starts: Sequence[Callable[[], Solver]],
    describe: Callable[[list[Any]], dict[str, Any]],
    whole: Progress,
    n_jobs: int | None,
) -> dict[str, Any]:
    """Return the attributes that `describe` makes of the solutions, with `n_jobs` under way.

    The steps that callbacks see are the rounds of a lone problem, or else whole problems.
    """
    solutions: list[Any] = []
    with whole.running(), whole.bar(len(starts) if len(starts) > 1 else None) as count_step:

        def admit(solution: Any) -> None:
            with whole.subtask("problem").running():
                solutions.append(solution)
            count_step()

        if len(starts) > 1:
            merge_blocks(_finish, starts, admit, n_jobs)
        else:
            solver, has_ended = starts[0](), False
            while not has_ended:
                checkpoint()
                with whole.subtask("round").running() as step:
                    has_ended = solver.advance()
                    step.snapshot = lambda: describe([solver.solution()])
                count_step()
                has_ended |= step.should_stop
            solutions.append(solver.solution())
        attributes = describe(solutions)
        whole.snapshot = attributes.copy
    if trouble := next((s.trouble for s in solutions if s.trouble), None):
        message = f"The solver did not converge: {trouble}. Scaling X, or a lower C, may help."
        warnings.warn(message, ConvergenceWarning, stacklevel=5)
    return attributes
