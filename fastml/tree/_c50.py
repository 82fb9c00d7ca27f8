"""C4.5 with the additions of C5.0, as Kuhn and Johnson describe them."""

from typing import Any, Self

import numpy as np
from sklearn.callback import CallbackSupportMixin, with_callbacks

from .._core.estimator import check_seed, column_attributes, whole_seed
from .._core.inputs import LARGEST
from .._core.parameters import check_flag, check_integer, check_verbosity, refuse
from .._core.progress import Progress
from .._trees.multiway.model import Rules, Trees
from .._trees.multiway.training import Manner, reweighed
from ._multiway import Lesson, MultiwayTree, wary_manner

_WIDEST_COST_RATIO = 1e12


def _cost_matrix(costs: Any, classes: np.ndarray) -> np.ndarray:
    """Return `costs` as a checked matrix."""
    n, code_of = len(classes), {label: k for k, label in enumerate(classes.tolist())}
    try:
        if hasattr(costs, "loc") and not list(costs.index) == list(costs) == list(range(n)):
            # A pandas table goes by its labels, if it has any.
            costs = costs.loc[classes, classes]
        matrix = 1 - np.eye(n) if isinstance(costs, dict) else np.array(costs, np.float64)
        for (truth, guess), cost in costs.items() if isinstance(costs, dict) else ():
            matrix[code_of[truth], code_of[guess]] = cost
    except (KeyError, TypeError, ValueError):
        matrix = np.empty(0)
    if matrix.shape != (n, n):
        wanted = f"None, a {n} x {n} matrix, or a dict by (true, predicted) classes of y"
        raise refuse("costs", costs, wanted)
    if not ((matrix >= 0) & (matrix <= LARGEST)).all() or matrix.diagonal().any():
        raise refuse("costs", costs, "finite, not negative, and 0 for a right prediction")
    if n > 1 and not matrix.max(axis=1).min() > matrix.max() / _WIDEST_COST_RATIO:
        raise refuse("costs", costs, "such that mistaking any class has some cost")
    return matrix


def _class_factors(costs: np.ndarray | None, lesson: Lesson) -> np.ndarray:
    """Return weights in proportion to the cost of mistaking each class, which keep the total."""
    if costs is None or len(costs) == 1:
        return np.ones(len(lesson.classes))
    factors = costs.sum(axis=1) / costs.max()
    return factors / np.average(factors[lesson.labels], weights=lesson.weights)


class C50Classifier(CallbackSupportMixin, MultiwayTree):
    """C4.5 with rule sets, boosting, winnowing and the costs of mistakes.

    With `global_pruning=False` its first tree is that of `C45Classifier`.

    Parameters
    ----------
    trials : int, default=1
        The most trees or rule sets to boost. They vote, so `predict_proba` is not calibrated.
    rules : bool, default=False
        Whether each tree is turned into a set of shorter rules, which vote.
    winnow : bool, default=False
        Whether to leave out the features that do not help a tree of half the rows.
    costs : array-like of shape (n_classes, n_classes) or dict, default=None
        The cost of each mistake, by true class and then by predicted class, in the order of
        `classes_`, or by the labels of a pandas table. A dict has pairs (true, predicted) as
        keys, and other mistakes cost 1.
    confidence : float in (0, 0.5] or None, default=0.25
        Lower values prune more, and None prunes nothing.
    global_pruning : bool, default=True
        Whether a pruned tree then loses its weakest subtrees, for as long as its training
        errors stay within one standard error.
    min_cases : float, default=2
        The weight that at least two branches of a test must have.
    max_depth : int, default=None
    categorical_features : "from_dtype", None, or a list, default="from_dtype"
        The columns that are categories: numbers, names or a mask, besides those of strings.
    random_state : int, RandomState or None, default=None
        Seeds the halves for winnowing.
    verbose : int, default=0
        Whether to draw a progress bar.
    n_jobs : int, default=None
        The number of threads. None is all cores.

    Attributes
    ----------
    n_trials_ : int
        Fewer than `trials` if one made next to no errors, or got half of the weight wrong.
    support_ : ndarray of shape (n_features,)
        A mask of the features that winnowing kept.
    classes_, n_classes_
    categories_ : dict
        By column number, the categories that are told apart.
    is_categorical_ : ndarray of shape (n_features,), or None if no feature is
    feature_importances_ : ndarray of shape (n_features,)
    n_features_in_, feature_names_in_

    Examples
    --------
    >>> from fastml.tree import C50Classifier
    >>> X, y = [[0]] * 10 + [[1]] * 10, ["well"] * 8 + ["ill"] * 12
    >>> C50Classifier(trials=5).fit(X, y).predict([[1]]).tolist()
    ['ill']
    >>> for cost in (1, 9):
    ...     print(C50Classifier(costs={("ill", "well"): cost}).fit(X, y).predict([[0]]))
    ['well']
    ['ill']
    """

    trials: int
    rules: bool
    winnow: bool
    costs: Any
    global_pruning: bool
    random_state: Any
    verbose: int

    def __init__(
        self,
        *,
        trials: int = 1,
        rules: bool = False,
        winnow: bool = False,
        costs: Any = None,
        confidence: float | None = 0.25,
        global_pruning: bool = True,
        min_cases: float = 2,
        max_depth: int | None = None,
        categorical_features: Any = "from_dtype",
        random_state: Any = None,
        verbose: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _manner(self, weights: np.ndarray) -> Manner:
        is_thinned = check_flag("global_pruning", self.global_pruning)
        return wary_manner(self)._replace(is_thinned=is_thinned)

    @with_callbacks
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Winnow the features, and learn the trees or rule sets.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
            May hold missing values, and a DataFrame may hold strings and categories.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
            How many cases each row stands for.

        Returns
        -------
        self
        """
        n_trials = check_integer("trials", self.trials, 1)
        check_flag("rules", self.rules)
        check_flag("winnow", self.winnow)
        check_verbosity(self.verbose)
        check_seed(self.random_state)
        lesson = self._lesson(X, y, sample_weight)
        costs = None if self.costs is None else _cost_matrix(self.costs, lesson.classes)
        factors = _class_factors(costs, lesson)
        weights, features = (
            lesson.weights * factors[lesson.labels],
            np.arange(lesson.table.n_features),
        )
        if self.winnow:
            features = lesson.trainer.winnow(weights, whole_seed(self.random_state))
        support = np.bincount(features, minlength=lesson.table.n_features) > 0
        fixed = {"_costs": costs, "_scales": 1 / factors, "support_": support}
        whole = Progress.of_fit(self, n_trials, X, y, sample_weight)
        attributes = self._boost(lesson._replace(weights=weights), features, fixed, whole)
        return self._become_fitted(lesson.table.schema, **attributes)

    def _boost(
        self, lesson: Lesson, features: np.ndarray, fixed: dict[str, Any], whole: Progress
    ) -> dict[str, Any]:
        trees, sets, trainer, weights = list[Trees](), list[Rules](), lesson.trainer, lesson.weights

        def snapshot() -> dict[str, Any]:
            return lesson.attributes(trees, sets) | column_attributes(lesson.table.schema) | fixed

        with whole.running(), whole.bar(self.trials) as count_step:
            whole.snapshot = snapshot
            for _ in range(self.trials):
                with whole.subtask("trial").running() as step:
                    tree = trainer.tree(weights, features, *trees[:1])
                    rules = [trainer.rules(tree, weights)] if self.rules else []
                    is_wrong = np.zeros(len(weights), bool)
                    if self.trials > 1:
                        is_wrong = trainer.mistakes(rules[0] if rules else tree)
                    if not trees or weights[is_wrong].sum() < weights[~is_wrong].sum():
                        trees.append(tree)
                        sets += rules
                    step.snapshot = snapshot
                count_step()
                following = reweighed(weights, lesson.weights, is_wrong)
                if step.should_stop or following is None:
                    break
                weights = following
        return snapshot()
