"""Running the problems of a fit, and telling callbacks and users how they go."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from sklearn.exceptions import ConvergenceWarning

from .blocks import merge_blocks
from .progress import Progress
from .threads import checkpoint


class Solver(Protocol):
    def advance(self) -> bool: ...
    def solution(self) -> Any: ...


def cut_off(has_converged: bool, n_iter: int, max_iter: int) -> str | None:
    """Return the trouble of a solver that has run out of iterations, if it has."""
    return f"it reached max_iter={max_iter}" if not has_converged and n_iter >= max_iter else None


def finish(solver: Solver) -> Any:
    """Return a solver's solution, with nobody told of its steps."""
    while not solver.advance():
        checkpoint()
    return solver.solution()


def solve_all(
    starts: Sequence[Callable[[], Solver]],
    describe: Callable[[list[Any]], dict[str, Any]],
    whole: Progress,
    n_jobs: int | None,
    advice: str = "Scaling X, or a lower C, may help.",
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
            merge_blocks(lambda start: finish(start()), starts, admit, n_jobs)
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
    warn_of_trouble(solutions, advice)
    return attributes


def warn_of_trouble(solutions: Sequence[Any], advice: str) -> None:
    """Warn if any solution may not be optimal."""
    if trouble := next((solution.trouble for solution in solutions if solution.trouble), None):
        message = f"The solver did not converge: {trouble}. {advice}"
        warnings.warn(message, ConvergenceWarning, stacklevel=5)
