"""Members that each learn from a draw of the rows, and whose answers are averaged."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import is_classifier

from .._core.accuracy import Classifier, Regressor
from .._core.arrays import is_collection
from .._core.estimator import check_seed, column_attributes
from .._core.parameters import check_flag, check_integer, check_jobs, check_verbosity
from .._core.progress import Progress
from .._core.sharding.answering import row_wise
from .._core.squares import r_squared
from .._core.staging.shortcuts import shortcut
from .._core.targets import read_label_column, read_labels, read_value_column, read_values
from .._trees.estimator import (
    class_attributes,
    likeliest,
    logarithms,
    shares_by_output,
    table_attributes,
)
from .._trees.ranking import Ranking
from .._trees.table import Shared, Table
from . import _foreign as foreign
from ._committee import Committee, Data
from ._members import Memo, joined, member_features, takes_votes
from ._sampling import Sampler
from ._spreading import grow_apart, read_alike
from ._trainers import ForeignTrainer, Share, Trainer, TreeTrainer, drawn_share, is_our_tree


class Goal(NamedTuple):
    """y as members get it, and the fitted attributes that describe it."""

    y: np.ndarray
    attributes: dict[str, Any]


class _StoppedError(Exception):
    """A callback asked for no more members."""


def share_of(sampler: Sampler, seed: int, weights: np.ndarray, by_weight: bool) -> Share:
    """Return what the member with this seed learns from."""
    if not sampler.n_draws:
        return Share(weights)
    return drawn_share(*sampler.draw(seed, by_weight), len(weights), by_weight)


class Averaging(Committee):
    """Base class of forests and bagging."""

    _optional = (*Committee._optional, "oob_score_", "oob_prediction_", "oob_decision_function_")
    _has_many_outputs: ClassVar[bool]
    n_estimators: int
    bootstrap: bool
    oob_score: Any
    warm_start: bool
    random_state: Any
    verbose: int
    _seeds: np.ndarray
    _sampler: dict[str, Any]

    def _goal(self, y: Any, n_rows: int) -> Goal:
        raise NotImplementedError

    def _oob_attributes(self, means: np.ndarray, goal: Goal, weights: np.ndarray) -> dict[str, Any]:
        """Return the attributes for these mean answers. Rows without any have weight 0."""
        raise NotImplementedError

    def _plan(self, data: Data, goal: Goal) -> tuple[Sampler, np.ndarray]:
        """Return how rows are drawn, and their weights when they are not."""
        raise NotImplementedError

    def _fitter(
        self, trainer: Trainer, sampler: Sampler, weights: np.ndarray, goal: Goal
    ) -> Callable[[int], tuple[Any, np.ndarray | None]]:
        """Return what gives a fitted member, and its features, for a seed."""
        raise NotImplementedError

    def _ranking(self, data: Data) -> Ranking:
        assert data.table is not None
        return data.table.ranking(self.n_jobs)

    def _feature_attributes(self, features: list[Any], data: Data) -> dict[str, Any]:
        return {}

    def _check_parameters(self) -> None:
        check_integer("n_estimators", self.n_estimators, 1)
        check_flag("warm_start", self.warm_start)
        check_flag("bootstrap", self.bootstrap)
        check_verbosity(self.verbose)
        if not callable(self.oob_score):
            check_flag("oob_score", self.oob_score)
        if self.oob_score and not self.bootstrap:
            raise ValueError("Out of bag estimation (oob_score) needs bootstrap=True.")

    def _is_warm(self) -> bool:
        return bool(self.warm_start and vars(self).get("estimators_"))

    def _kept_members(self, data: Data, goal: Goal) -> list[tuple[Any, Any]]:
        """Return the members, with their features, that a warm start keeps."""
        if not self._is_warm():
            return []
        n_kept = len(self.estimators_)
        if self.n_estimators < n_kept:
            raise ValueError(
                f"n_estimators={self.n_estimators} must be larger or equal to "
                f"len(estimators_)={n_kept} when warm_start==True."
            )
        if data.schema is not None and self._width:
            self._check_columns(data.schema)
        for name in ("classes_", "n_outputs_"):
            now, then = (own.get(name, ()) for own in (goal.attributes, vars(self)))
            pairs = zip(now, then, strict=False) if isinstance(now, list) else [(now, then)]
            if not all(np.array_equal(*pair) for pair in pairs):
                raise ValueError(f"With warm_start, y must have the {name} of the first fit.")
        if self.n_estimators == n_kept:
            message = "Warm-start fitting without increasing n_estimators does not fit new trees."
            warnings.warn(message, UserWarning, stacklevel=5)
        return list(zip(self.estimators_, member_features(self), strict=True))

    def _train(
        self, template: Any, data: Data, goal: Goal, parameters: Any
    ) -> tuple[Trainer, Sampler, Any]:
        """Return a trainer, how rows are drawn, and what `_fitter` does."""
        (sampler, weights), classes = self._plan(data, goal), goal.attributes.get("classes_")
        codes = np.arange(len(classes)) if isinstance(classes, np.ndarray) else None
        trainer: Trainer
        if data.table is None:
            trainer = ForeignTrainer(template, data.X, data.schema, goal.y, codes, parameters)
        else:
            ranking, n_counted = self._ranking(data), int(np.count_nonzero(weights))
            trainer = TreeTrainer(template, data.table, ranking, goal.y, n_counted, None, codes)
        return trainer, sampler, self._fitter(trainer, sampler, weights, goal)

    def _collect(
        self, members: list[Any], seeds: np.ndarray, fixed: dict[str, Any], data: Data,
        whole: Progress, grow: Callable[[Any], Any],
    ) -> dict[str, Any]:  # fmt: skip
        """Return the fitted attributes, once `grow(admit)` has added to `members`."""

        def snapshot() -> dict[str, Any]:
            estimators, features = map(list, zip(*members, strict=True))
            own = {"estimators_": estimators, "_seeds": seeds[: len(members)]}
            return fixed | own | self._feature_attributes(features, data) | {"_memo": Memo()}

        n_new = self.n_estimators - len(members)
        with whole.running(), whole.bar(n_new) as count_step, suppress(_StoppedError):
            whole.snapshot = snapshot

            def admit(member: tuple[Any, Any]) -> None:
                with whole.subtask("member").running() as step:
                    members.append(member)
                    step.snapshot = snapshot
                count_step()
                if step.should_stop:
                    raise _StoppedError

            grow(admit)
        return snapshot()

    def _fit_sharded(self, X: Any, y: Any, sample_weight: Any, parameters: dict[str, Any]) -> Self:
        if self.oob_score or parameters or self._is_warm():
            raise ValueError("A Dask collection cannot have oob_score, warm_start or fit_params.")
        check_jobs(self.n_jobs)
        by_trees = is_our_tree(template := self._template())
        parts = read_alike(X, y, sample_weight, is_classifier(self), template if by_trees else None)
        example = np.ones((1, *parts.target_shape)) if parts.classes is None else parts.classes
        goal = self._goal(example, len(example))
        data = Data(None, None, parts.schema, parts.weights)
        if by_trees:
            no_rows = np.empty((0, parts.shape[1]))
            fixed = table_attributes(Table(no_rows, False, parts.schema, parts.categories))
        else:
            fixed = foreign.table_attributes(parts.shape[1] or None)
        fixed |= goal.attributes | column_attributes(parts.schema) | {"estimator_": template}
        seeds = check_seed(self.random_state).randint(foreign.SEEDS, size=self.n_estimators)
        grown = grow_apart(self, parts, seeds, by_trees, goal)
        whole = Progress.of_fit(self, self.n_estimators, X, y, sample_weight)
        # No seed is kept, since the rows that it drew were those of a partition.
        attributes = self._collect(
            [], seeds[:0], fixed, data, whole, lambda admit: [*map(admit, grown)]
        )
        joined(self._become_fitted(parts.schema, **attributes))
        return self

    def _fit(self, X: Any, y: Any, sample_weight: Any, parameters: dict[str, Any]) -> Self:
        self._check_parameters()
        if is_collection(X):
            return self._fit_sharded(X, y, sample_weight, parameters)
        template, random = self._template(), check_seed(self.random_state)
        by_trees, shown = is_our_tree(template) and not parameters, X
        if self._is_warm():
            X = Shared(X, sample_weight, self.categories_)
        data = self._read_data(template, X, sample_weight, by_trees)
        members = self._kept_members(data, goal := self._goal(y, len(data.weights)))
        trainer, sampler, work = self._train(template, data, goal, parameters)
        seeds = random.randint(foreign.SEEDS, size=self.n_estimators)
        if members:
            n_known = min(len(members), len(self._seeds))
            seeds[:n_known] = self._seeds[:n_known]
        fixed = goal.attributes | trainer.attributes | column_attributes(data.schema)
        fixed |= {"estimator_": template, "_sampler": sampler._asdict()}
        new = seeds[len(members) :].tolist()
        whole = Progress.of_fit(self, len(new), shown, y, sample_weight)
        grow = partial(trainer.run, work, new, n_jobs=self.n_jobs)
        attributes = self._collect(members, seeds, fixed, data, whole, grow)
        if self.oob_score:
            means = self._oob_means(trainer, sampler, members, seeds)
            weights = np.where(np.isnan(means[:, 0]), 0, data.weights)
            attributes |= self._oob_attributes(means, goal, weights)
        joined(self._become_fitted(data.schema, **attributes))
        return self

    def _oob_means(
        self, trainer: Trainer, sampler: Sampler, members: list[Any], seeds: np.ndarray
    ) -> np.ndarray:
        """Return each row's mean answer from the members that did not draw it, or NaN."""
        counts, sums, votes = np.zeros(sampler.n_rows), None, takes_votes(self)

        def answer(task: Any) -> tuple[np.ndarray, np.ndarray | None]:
            (member, features), seed = task
            drawn = np.bincount(sampler.draw(seed, True)[0], minlength=sampler.n_rows)
            rows = np.flatnonzero(drawn == 0)
            if not len(rows):
                return rows, None
            return rows, trainer.answers(member, Share(None, rows, features), votes)

        def add(result: tuple[np.ndarray, np.ndarray | None]) -> None:
            nonlocal sums
            rows, found = result
            if found is not None:
                sums = np.zeros((len(counts), found.shape[1])) if sums is None else sums
                sums[rows] += found
                counts[rows] += 1

        trainer.run(answer, list(zip(members, seeds.tolist(), strict=False)), add, self.n_jobs)
        if sums is None:
            raise ValueError("oob_score needs rows that are out of bag, but every member drew all.")
        if not counts.all():
            message = "Some inputs do not have OOB scores, and are left out of oob_score_."
            warnings.warn(f"{message} Raise n_estimators.", UserWarning, stacklevel=5)
        return sums / np.where(counts, counts, np.nan)[:, None]

    def _score_out_of_bag(
        self, measure: Any, y: np.ndarray, found: np.ndarray, weights: np.ndarray
    ) -> float:
        rows = weights > 0
        if not rows.any():
            return np.nan
        if callable(self.oob_score):
            return self.oob_score(y[rows], found[rows])
        return measure(y[rows], found[rows], sample_weight=weights[rows])

    def _means(self, X: Any) -> np.ndarray:
        sums = self._answers(X)
        sums /= len(self.estimators_)
        return sums

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """The rows that each member drew, worked out again from its seed."""
        self._check_fitted()
        return [Sampler(**self._sampler).draw(seed)[0] for seed in self._seeds.tolist()]


def _accuracy(y: np.ndarray, found: np.ndarray, sample_weight: np.ndarray) -> float:
    return float(np.average((y == found).reshape(len(y), -1).all(axis=1), weights=sample_weight))


class AveragingClassifier(Classifier, Averaging):
    """Members learn the numbers of the classes, as they do in scikit-learn."""

    classes_: Any

    def _goal(self, y: Any, n_rows: int) -> Goal:
        if self._has_many_outputs:
            classes, codes = read_labels(y, n_rows)
            return Goal(codes[0] if len(codes) == 1 else codes.T, class_attributes(classes))
        labels, column = read_label_column(y, n_rows)
        return Goal(column, {"classes_": labels, "n_classes_": len(labels)})

    def _oob_attributes(self, means: np.ndarray, goal: Goal, weights: np.ndarray) -> dict[str, Any]:
        if goal.y.ndim == 2:
            means = means.reshape(*goal.y.shape, -1).transpose(0, 2, 1)
        score = self._score_out_of_bag(_accuracy, goal.y, means.argmax(axis=1), weights)
        return {"oob_decision_function_": means, "oob_score_": score}

    @shortcut
    def predict_proba(self, X: Any) -> Any:
        """Return the members' mean probability of each class, or their shares of votes.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        shares : ndarray of shape (n_samples, n_classes), or a list of one for each output
        """
        return shares_by_output(self._means(X), self.classes_)

    @row_wise
    def predict_log_proba(self, X: Any) -> Any:
        """Return the logarithm of `predict_proba(X)`."""
        return logarithms(self.predict_proba(X))

    @shortcut
    def predict(self, X: Any) -> np.ndarray:
        """Return the class to which `predict_proba` gives most.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        labels : ndarray of shape (n_samples,) or (n_samples, n_outputs)
        """
        return likeliest(self.predict_proba(X), self.classes_)


class AveragingRegressor(Regressor, Averaging):
    """Members learn y as it is."""

    def _goal(self, y: Any, n_rows: int) -> Goal:
        values = read_values(y, n_rows)
        if values.shape[1:] == (1,):
            values = read_value_column(values, n_rows)
        values = values.reshape(n_rows, -1)
        return Goal(
            values[:, 0] if values.shape[1] == 1 else values, {"n_outputs_": values.shape[1]}
        )

    def _oob_attributes(self, means: np.ndarray, goal: Goal, weights: np.ndarray) -> dict[str, Any]:
        means = means.reshape(goal.y.shape)
        score = self._score_out_of_bag(r_squared, goal.y, means, weights)
        return {"oob_prediction_": means, "oob_score_": score}

    @shortcut
    def predict(self, X: Any) -> np.ndarray:
        """Return the mean of the members' predictions.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        values : ndarray of shape (n_samples,) or (n_samples, n_outputs)
        """
        means = self._means(X)
        return means[:, 0] if means.shape[1] == 1 else means
