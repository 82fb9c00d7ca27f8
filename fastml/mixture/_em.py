"""Expectation-maximisation (Dempster, Laird and Rubin, 1977), for any model."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from .._core.progress import Progress


class Model(Protocol):
    def expect(self, parameters: Any) -> tuple[Any, float]:
        """Return the expected statistics, and the mean log-likelihood."""

    def maximise(self, statistics: Any) -> Any:
        """Return the parameters that are best for some statistics."""


class Run(NamedTuple):
    """`bounds` are the mean log-likelihoods before each update."""

    parameters: Any
    bounds: list[float]
    has_converged: bool = False
    was_stopped: bool = False

    @property
    def bound(self) -> float:
        return self.bounds[-1] if self.bounds else -np.inf


def climb(
    model: Model,
    start: Any,
    before: float,
    limits: tuple[float, int],
    progress: Progress,
    describe: Callable[[Run], dict[str, Any]],
    count_step: Callable[[], Any],
) -> Run:
    """Update until the bound, which was `before`, changes by under `tol`, or `max_iter` times."""
    (tol, max_iter), run = limits, Run(start, [])
    progress.snapshot = lambda: describe(run)
    while len(run.bounds) < max_iter and not (run.has_converged or run.was_stopped):
        with progress.subtask("iteration").running() as step:
            statistics, bound = model.expect(run.parameters)
            run = Run(model.maximise(statistics), [*run.bounds, bound], abs(bound - before) < tol)
            step.snapshot, before = progress.snapshot, bound
        run = run._replace(was_stopped=step.should_stop)
        count_step()
    return run
