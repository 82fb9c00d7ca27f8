"""Reporting an iterative fit to scikit-learn's callbacks and to a progress bar."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

# Returns the attributes that would make a model of the fit so far.
Snapshot = Callable[[], dict[str, Any]]


@contextmanager
def bar(name: str, verbose: Any, total: int | None) -> Iterator[Callable[[], Any]]:
    """Yield a function that counts a step, on a tqdm bar if `verbose` is set."""
    if not verbose:
        yield lambda: None
        return
    from tqdm.auto import tqdm

    with tqdm(total=total, desc=name) as drawn:
        yield drawn.update
        # Converging early is finishing.
        drawn.total = drawn.n


class Progress:
    """One task of a fit. `data` is what callbacks are shown: X, y and metadata."""

    def __init__(self, estimator: Any, context: Any, data: dict[str, Any]) -> None:
        self._estimator, self._context, self._data = estimator, context, data
        self.snapshot: Snapshot | None = None
        self.should_stop = False

    @classmethod
    def of_fit(
        cls, estimator: Any, n_steps: int | None, X: Any, y: Any, sample_weight: Any
    ) -> "Progress":
        """Return the task that is a whole fit."""
        metadata = None if sample_weight is None else {"sample_weight": sample_weight}
        context = estimator._init_callback_context(max_subtasks=n_steps)
        return cls(estimator, context, {"X": X, "y": y, "metadata": metadata})

    @contextmanager
    def running(self) -> Iterator["Progress"]:
        """Tell callbacks of this task's start and end. They may set `should_stop`."""
        self._context.call_on_fit_task_begin(estimator=self._estimator, **self._data)
        yield self
        self.should_stop = self._context.call_on_fit_task_end(
            estimator=self._estimator, reconstruction_attributes=self.snapshot, **self._data
        )

    def subtask(self, name: str, n_steps: int = 0) -> "Progress":
        """Return the next task within this one."""
        if not getattr(self._estimator, "_skl_callbacks", None):
            return _Unwatched(self._estimator, None, self._data)
        context = self._context.subcontext(task_name=name, max_subtasks=n_steps)
        return Progress(self._estimator, context, self._data)

    def bar(self, total: int | None) -> AbstractContextManager[Callable[[], Any]]:
        """Return the `bar` of the estimator that is being fitted."""
        return bar(type(self._estimator).__name__, self._estimator.verbose, total)


class _Unwatched(Progress):
    """A task of an estimator without callbacks, for which telling them would take 15 us."""

    def running(self) -> Any:
        return nullcontext(self)
