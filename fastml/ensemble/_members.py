"""What a committee's fitted attributes say of its members, and its trees joined into one grove."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._core.arrays import as_numbers
from .._core.parameters import check_choice, refuse
from .._core.staging.kinds import kind_of
from .._trees import grove as groves
from .._trees.predictor import Predictor
from .._trees.tree import checked_tree

_TREES = "fastml.tree.DecisionTreeClassifier", "fastml.tree.DecisionTreeRegressor"


class Memo:
    """Something derived from fitted state, and made again when that state is replaced."""

    def __init__(self) -> None:
        self._entry: tuple[Sequence[Any], Any, Any] | None = None

    def get(self, sources: Sequence[Any], settings: Any, make: Callable[[], Any]) -> Any:
        """Return what `make` gave, if `sources` are the same objects and `settings` are equal."""
        entry = self._entry
        if entry is None or entry[1] != settings or [*map(id, entry[0])] != [*map(id, sources)]:
            entry = self._entry = sources, settings, make()
        return entry[2]


def _is_boosted(model: Any) -> bool:
    return "learning_rate" in vars(model)


def member_classes(model: Any) -> Any:
    """Return the labels that members are fitted on, or None in a regression."""
    classes = vars(model).get("classes_")
    is_numbered = isinstance(classes, np.ndarray) and not _is_boosted(model)
    return np.arange(len(model.classes_)) if is_numbered else classes


def member_features(model: Any) -> list[np.ndarray | None]:
    """Return the columns that each member reads, or None for all."""
    if "estimators_features_" not in vars(model):
        return [None] * len(model.estimators_)
    every = np.arange(model._width or 0).tobytes()
    listed = (np.asarray(own, np.intp) for own in model.estimators_features_)
    return [None if own.tobytes() == every else own for own in listed]


def member_weights(model: Any) -> np.ndarray:
    """Return each member's say."""
    if not _is_boosted(model):
        return np.ones(len(model.estimators_))
    return np.asarray(model.estimator_weights_[: len(model.estimators_)], np.float64)


def takes_votes(model: Any) -> bool:
    """Tell whether members give their choice of class, and not the shares of all."""
    if _is_boosted(model):
        return "classes_" in vars(model)
    return check_choice("voting", vars(model).get("voting", "soft"), ("soft", "hard")) == "hard"


def keeps_apart(model: Any) -> bool:
    """Tell whether prediction needs each member's answer, and not their sum."""
    return _is_boosted(model) and "classes_" not in vars(model)


def as_votes(shares: np.ndarray, n_outputs: int = 1) -> np.ndarray:
    """Return 1 for the class with the largest share in each output, and 0 for the others."""
    by_output = shares.reshape(len(shares), n_outputs, -1)
    chosen = by_output.argmax(axis=2)[..., None] == np.arange(by_output.shape[2])
    return chosen.reshape(shares.shape).astype(np.float64)


def _have_same_items(first: dict[int, np.ndarray], second: dict[int, np.ndarray]) -> bool:
    return first.keys() == second.keys() and all(
        levels is second[j] or np.array_equal(levels, second[j]) for j, levels in first.items()
    )


def _can_join(model: Any, member: Any, features: np.ndarray | None, classes: Any) -> bool:
    if kind_of(member) not in _TREES or not model._width:
        return False
    tree, categories = checked_tree(member), model.categories_
    if features is not None:
        if not 0 <= features.min() <= features.max() < model._width:
            return False
        categories = {k: categories[j] for k, j in enumerate(features) if j in categories}
    return (
        tree.n_features == (model._width if features is None else len(features))
        and tree._n_classes == model.estimators_[0].tree_._n_classes
        and (not isinstance(classes, np.ndarray) or tree._n_classes == (len(classes),))
        and _have_same_items(member.categories_, categories)
    )


def _join(model: Any, features: list[Any], weights: np.ndarray) -> Predictor | None:
    members, classes = model.estimators_, member_classes(model)
    if not all(_can_join(model, *pair, classes) for pair in zip(members, features, strict=True)):
        return None
    pairs = [(member.tree_, own) for member, own in zip(members, features, strict=True)]
    grove = groves.join(
        [t._grove if own is None else groves.with_features(t._grove, own) for t, own in pairs]
    )
    for number, (tree, own) in enumerate(pairs):
        if own is None:
            # The same numbers, now held once.
            tree._grove = groves.part(grove, number, number + 1)
    if takes_votes(model):
        scales = weights.repeat(np.diff(grove.starts[:, groves.VALUE]))[:, None]
        grove = groves.with_values(grove, as_votes(grove.values, pairs[0][0].n_outputs) * scales)
    width = grove.values.shape[1] * (len(pairs) if keeps_apart(model) else 1)
    return Predictor(grove, width, model.categories_)


def joined(model: Any) -> Predictor | None:
    """Return all members as one predictor, if they are trees that fit together."""
    model._check_fitted()
    if not len(model.estimators_):
        raise ValueError("estimators_ is empty.")
    features, weights = member_features(model), member_weights(model)
    if not len(features) == len(weights) == len(model.estimators_):
        raise ValueError("estimators_ and the lists that go with it differ in length.")
    sources = [vars(member).get("tree_", member) for member in model.estimators_]
    picks = [own.tobytes() for own in features if own is not None]
    counts = [*map(len, model.categories_.values())]
    settings = takes_votes(model), weights.tobytes(), picks, counts
    memo = vars(model).setdefault("_memo", Memo())
    return memo.get(sources, settings, lambda: _join(model, features, weights))


def named_weights(pairs: list[tuple[str, Any]], weights: Any) -> np.ndarray:
    """Return the weights of those members of a vote that are not dropped."""
    is_kept = [not is_dropped(member) for _, member in pairs]
    if weights is None:
        return np.ones(sum(is_kept))
    numbers = as_numbers(weights, "weights").astype(np.float64)
    if numbers.shape != (len(pairs),):
        raise refuse("weights", weights, f"a number for each of {len(pairs)} estimators")
    if not 0 < numbers[is_kept].sum() < np.inf:
        raise refuse("weights", weights, "finite, with a sum above 0")
    return numbers[is_kept]


def is_dropped(member: Any) -> bool:
    """Tell whether a named member is left out."""
    return isinstance(member, str) and member == "drop"
