"""Expectation-maximisation (Dempster, Laird and Rubin, 1977), for any model and kind of step."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._core.progress import Progress


class Step:
    """Plain EM, for one run, which may end only when it `is_ready`.

    `model.expect(parameters)` gives the expected statistics and the mean log-likelihood, and
    `model.maximise(statistics)` the parameters that are best for them.
    """

    is_ready = True

    def __init__(self, model: Any, random: Any = None) -> None:
        self.model, self.random = model, random

    def __call__(self, parameters: Any) -> tuple[Any, float]:
        """Return better parameters, and the bound of those that were given."""
        statistics, bound = self.model.expect(parameters)
        return self.model.maximise(statistics), bound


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
    step: Step,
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
        with progress.subtask("iteration").running() as task:
            parameters, bound = step(run.parameters)
            run = Run(parameters, [*run.bounds, bound], step.is_ready and abs(bound - before) < tol)
            task.snapshot, before = progress.snapshot, bound
        run = run._replace(was_stopped=task.should_stop)
        count_step()
    return run
