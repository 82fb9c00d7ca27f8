"""What the two histogram boosters share."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.callback import with_callbacks
from sklearn.metrics import check_scoring, get_scorer_names

from .._core._team import Team
from .._core.arrays import is_collection
from .._core.estimator import check_seed, column_attributes
from .._core.holding_out import count_held_out, has_stalled
from .._core.memory import require_memory
from .._core.parameters import (
    check_choice,
    check_flag,
    check_fraction,
    check_integer,
    check_real,
    check_verbosity,
    refuse,
)
from .._core.progress import Progress
from .._core.sharding.reading import LABELS, VALUES, Sharded
from .._core.targets import read_weights
from .._core.threads import thread_count
from .._trees import grove as groves
from .._trees.binning import Binning
from .._trees.bins import EdgeFinder, check_bins
from .._trees.estimator import table_attributes
from .._trees.limits import Limits, check_interactions, check_limit, check_signs
from .._trees.predictor import Predictor, Query
from .._trees.table import Shared, Table, sharded_manner
from ._base import Ensemble
from ._boosting import Boosting, Rows, Settings
from ._course import Course, Task
from ._following import Brief
from ._losses import best_constant
from ._members import Memo
from ._summing import ShardedBoosting

# With more rows than this, stopping is early by default. A scorer sees at most so many.
_MANY_ROWS = 10_000


def _fixed_attributes(table: Table, task: Task, seed: int, stops_early: bool) -> dict[str, Any]:
    """Return the fitted attributes that are known before any row is held out."""
    own = {"_seed": seed, "do_early_stopping_": stops_early}
    return column_attributes(table.schema) | table_attributes(table) | task.attributes | own


class HistGradientBoosting(Ensemble):
    """Base class of the classifier and the regressor."""

    _fitted_attribute = "_grove"
    _grove: groves.Grove
    _baseline: np.ndarray
    _gains: np.ndarray
    _seed: int
    # In a copy made for a scorer: the rows that it will be asked about, and their raw predictions.
    _known: tuple[Any, np.ndarray] | None = None
    loss: str
    learning_rate: float
    max_iter: int
    max_leaf_nodes: int | None
    max_depth: int | None
    min_samples_leaf: int
    l2_regularization: float
    max_features: float
    max_bins: int
    categorical_features: Any
    monotonic_cst: Any
    interaction_cst: Any
    warm_start: bool
    early_stopping: bool | str
    scoring: Any
    validation_fraction: float | None
    n_iter_no_change: int
    tol: float
    verbose: int
    random_state: Any
    train_score_: np.ndarray
    validation_score_: np.ndarray

    def _task(self, y: Any, weights: np.ndarray, like: Task | None = None) -> Task:
        """Return the task of training rows, or of held-out ones `like` an earlier task."""
        raise NotImplementedError

    def _labels(self, y: np.ndarray) -> np.ndarray:
        """Return a task's y as the user gave it."""
        return y

    def _check_parameters(self) -> None:
        check_integer("max_iter", self.max_iter, 1)
        check_integer("n_iter_no_change", self.n_iter_no_change, 1)
        check_real("tol", self.tol)
        check_flag("warm_start", self.warm_start)
        check_verbosity(self.verbose)
        count_held_out(self.validation_fraction, 1)
        if not isinstance(self.early_stopping, bool | np.bool_):
            check_choice("early_stopping", self.early_stopping, ("auto",), ", True or False")
        is_named = self.scoring in ("loss", None) or self.scoring in get_scorer_names()
        if not (is_named or callable(self.scoring)):
            raise refuse("scoring", self.scoring, "'loss', None, a scorer or the name of one")

    def _settings(self, table: Table, loss: Any, seed: int) -> Settings:
        share = check_fraction("max_features", self.max_features)
        longest_path, cliques = check_interactions(self.interaction_cst, table.n_features)
        limits = Limits(
            check_limit("max_depth", self.max_depth, 1),
            check_limit("max_leaf_nodes", self.max_leaf_nodes, 2),
            check_integer("min_samples_leaf", self.min_samples_leaf, 1),
            int(np.ceil(share * table.n_features)),
            check_signs(self.monotonic_cst, table),
            longest_path=longest_path,
            cliques=cliques,
        )
        if limits.signs is not None and getattr(loss, "n_classes", 2) > 2:
            raise ValueError("monotonic_cst needs at most two classes.")
        rate = check_fraction("learning_rate", self.learning_rate, 1e100)
        return Settings(
            loss, limits, rate, check_real("l2_regularization", self.l2_regularization), seed
        )

    def _with(self, attributes: dict[str, Any]) -> Self:
        """Return a copy that is fitted as far as `attributes` say, while this model is not."""
        model = object.__new__(type(self))
        kept = {name: value for name, value in vars(self).items() if name not in self._optional}
        model.__dict__ = kept | attributes | {"_routes": None}
        return model

    def _draw_seed(self) -> int:
        return int(check_seed(self.random_state).randint(2**31 - 1))

    def _stops_early(self, has_rows_to_spare: bool) -> bool:
        return has_rows_to_spare if self.early_stopping == "auto" else bool(self.early_stopping)

    def _course(
        self, table: Table, task: Task, fixed: dict[str, Any], given: tuple[Any, Any, Any]
    ) -> Course:
        """Set held-out rows apart: those `given` as X, y and weights, or some of the table's."""
        course = Course.of(Query(table.rows, table.has_gaps), task)
        X_val, y_val, weights_val = given
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val must be given together.")
        if X_val is not None:
            if not fixed["do_early_stopping_"]:
                raise ValueError("X_val and y_val need early_stopping to be 'auto' or True.")
            query = self._with(fixed | {"_grove": None})._read_rows(X_val, "X_val")
            held = self._task(y_val, read_weights(weights_val, query.rows.shape[0]), task)
            return course.followed_by(Course.of(query, held))
        if not fixed["do_early_stopping_"] or self.validation_fraction is None:
            return course
        n_wanted = count_held_out(self.validation_fraction, course.n_training)
        return course.holding_out(n_wanted, "classes_" in fixed, fixed["_seed"])

    def _check_warm_start(self, table: Table, task: Task) -> None:
        self._check_columns(table.schema)
        if self.max_iter < self.n_iter_:
            raise ValueError(
                f"max_iter={self.max_iter} must be larger than or equal to "
                f"n_iter_={self.n_iter_} when warm_start==True."
            )
        if not all(np.array_equal(now, vars(self)[name]) for name, now in task.attributes.items()):
            raise ValueError("With warm_start, the classes and the loss must be as they were.")

    @with_callbacks
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Add trees until `max_iter`, or until the score stalls.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
            Trees take missing values, and the strings and categories of a DataFrame.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts.
        X_val, y_val, sample_weight_val : default=None
            Rows to stop early by, in place of a `validation_fraction` of X.

        Returns
        -------
        self
        """
        self._check_parameters()
        is_warm = self.warm_start and self.__sklearn_is_fitted__()
        if is_collection(X):
            return self._fit_sharded(X, y, sample_weight, is_warm, X_val)
        source = Shared(X, sample_weight, self.categories_) if is_warm else X
        table = self._read_table(source, self.categorical_features, sample_weight)
        task = self._task(y, read_weights(sample_weight, table.n_rows))
        if is_warm:
            self._check_warm_start(table, task)
        seed = self._seed if is_warm else self._draw_seed()
        settings = self._settings(table, task.loss, seed)
        is_long = int(np.count_nonzero(task.weights)) > _MANY_ROWS
        stops_early = self._stops_early(is_long or X_val is not None)
        fixed = _fixed_attributes(table, task, seed, stops_early)
        course = self._course(table, task, fixed, (X_val, y_val, sample_weight_val))

        start = self._baseline if is_warm else best_constant(task.loss, *course.training())
        fixed |= {"_baseline": start, "n_trees_per_iteration_": len(start)}
        shape = len(start), len(course.y)
        require_memory(32 * shape[0] * shape[1], "The gradients", "Use fewer rows or classes.")
        if is_warm:
            raw = np.concatenate([*map(self._raw_sums, course.queries)])[course.order].T
        else:
            raw = np.broadcast_to(start[:, None], shape)
        binning = Binning(
            [query.rows for query in course.queries],
            table.categories,
            course.order,
            EdgeFinder(course.table_weights(), check_bins(self.max_bins)),
            settings.limits.min_leaf_rows,
            self.n_jobs,
        )
        whole = Progress.of_fit(self, self.max_iter, X, y, sample_weight)
        with Team(thread_count(self.n_jobs)) as team:
            rows = Rows(course.y, course.weights, np.array(raw, order="C"))
            run = Boosting(binning, rows, course.n_training, settings, team)
            attributes = self._run(run, course, fixed, whole, is_warm)
        return self._become_fitted(table.schema, **attributes)

    def _sharded_task(self, parts: Sharded) -> tuple[Task, Any]:
        """Return a task that stands for all parts', and a model that makes each part's own."""
        model = clone(self)
        if parts.classes is None:
            return self._task(np.ones((1, *parts.target_shape)), np.ones(1)), model
        task = self._task(parts.classes, totals := parts.class_totals.astype(float))
        if model.class_weight is not None:
            factors = task.weights / np.where(totals, totals, 1)
            model.class_weight = dict(zip(parts.classes.tolist(), factors.tolist(), strict=True))
        return task, model

    def _fit_sharded(self, X: Any, y: Any, sample_weight: Any, is_warm: bool, X_val: Any) -> Self:
        unmet = {
            "warm_start": is_warm,
            "X_val": X_val is not None,
            "a scoring other than 'loss'": self.scoring != "loss",
            "a loss whose leaves are quantiles": self.loss in ("quantile", "absolute_error"),
        }
        for what, is_asked in unmet.items():
            if is_asked:
                raise ValueError(f"On a Dask collection, boosting does not take {what}.")
        target = LABELS if is_classifier(self) else VALUES
        manner = sharded_manner(self.categorical_features)
        parts = self._read_sharded(X, y, sample_weight, target=target, **manner)
        table = Table(parts, parts.has_gaps, parts.schema, parts.categories)
        task, model = self._sharded_task(parts)
        seed, stops_early = self._draw_seed(), self._stops_early(table.n_rows > _MANY_ROWS)
        share = stops_early * count_held_out(self.validation_fraction, table.n_rows) / table.n_rows
        if share >= 1:
            raise ValueError("validation_fraction leaves no rows to train on.")
        brief, settings = Brief(model, task, share, seed), self._settings(table, task.loss, seed)
        run = ShardedBoosting(parts, brief, settings, check_bins(self.max_bins))
        fixed = _fixed_attributes(table, task, seed, stops_early)
        fixed |= {"_baseline": run.baseline, "n_trees_per_iteration_": len(run.baseline)}
        whole = Progress.of_fit(self, self.max_iter, X, y, sample_weight)
        return self._become_fitted(table.schema, **self._run(run, None, fixed, whole, False))

    def _run(
        self, run: Boosting, course: Any, fixed: dict[str, Any], whole: Progress, is_warm: bool
    ) -> dict[str, Any]:
        """Iterate, and return the fitted attributes. Only a scorer needs the `course`."""
        scores: tuple[list[float], list[float]] = [], []
        n_done, stops_early = self.n_iter_ if is_warm else 0, fixed["do_early_stopping_"]
        holds_out = run.holds_out
        if is_warm:
            run.trees, run.gains = [self._grove], self._gains.copy()
            scores = self.train_score_.tolist(), self.validation_score_.tolist()

        def snapshot() -> dict[str, Any]:
            run.trees[:] = [groves.join(run.trees)] if run.trees else []
            own = {"_grove": run.trees[0] if run.trees else None, "_gains": run.gains.copy()}
            lists = {"train_score_": np.array(scores[0]), "validation_score_": np.array(scores[1])}
            return fixed | own | lists | {"_memo": Memo()}

        def assess(is_new: bool) -> None:
            loss = run.differentiate(stops_early and self.scoring == "loss")
            if stops_early and is_new:
                if self.scoring != "loss":
                    found = self._with(snapshot())._score_rows(run, course)
                else:
                    found = [-loss, -run.held_out_loss()] if holds_out else [-loss]
                for history, score in zip(scores, found, strict=False):
                    history.append(score)

        with whole.running(), whole.bar(self.max_iter - n_done) as count_step:
            whole.snapshot = snapshot
            assess(not scores[0])
            watched = scores[holds_out]
            for number in range(n_done, self.max_iter):
                with whole.subtask("iteration").running() as step:
                    run.iterate(number)
                    assess(True)
                    step.snapshot = snapshot
                count_step()
                if step.should_stop or (
                    stops_early and has_stalled(watched, self.n_iter_no_change, self.tol)
                ):
                    break
        return snapshot()

    def _score_rows(self, run: Boosting, course: Course) -> list[float]:
        """Return what `scoring` gives on some training rows, and on any that are held out."""
        scorer, scores = check_scoring(self, self.scoring), []
        for places, X in course.samples(_MANY_ROWS):
            self._known, weights = (X, run.rows.raw[:, places].T), course.weights[places]
            options = {} if (weights == weights[0]).all() else {"sample_weight": weights}
            scores.append(scorer(self, X, self._labels(course.y[places]), **options))
        return scores

    def _predictor(self) -> Predictor:
        def make() -> Predictor:
            return Predictor(self._grove, len(self._baseline), self.categories_)

        return self._memo.get([self._grove], [*map(len, self.categories_.values())], make)

    def _raw_sums(self, query: Query) -> np.ndarray:
        return self._predictor().sums(query, self.n_jobs, self._baseline)

    def _raw(self, X: Any) -> np.ndarray:
        """Return raw predictions, with a column for each tree of an iteration."""
        if self._known is not None and X is self._known[0]:
            return self._known[1].copy()
        return self._raw_sums(self._read_rows(X))

    def _staged_raw(self, X: Any) -> Iterator[np.ndarray]:
        query, raw, width = self._read_rows(X), self._baseline, len(self._baseline)
        for first in range(0, self._grove.n_trees, width):
            trees = groves.part(self._grove, first, first + width)
            raw = Predictor(trees, width, self.categories_).sums(query, self.n_jobs, raw)
            yield raw.copy()

    @property
    def n_iter_(self) -> int:
        """The number of iterations."""
        self._check_fitted()
        return self._grove.n_trees // len(self._baseline)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of what all splits gained."""
        self._check_fitted()
        return self._gains / (self._gains.sum() or 1)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if state.get("_grove"):
            state = state | {"_grove": groves.to_state(state["_grove"])}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state.get("_grove"):
            state = state | {"_grove": groves.from_state(state["_grove"])}
        super().__setstate__(state)
