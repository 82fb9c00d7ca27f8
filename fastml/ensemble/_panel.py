"""Ensembles of named members of different kinds."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import TransformerMixin, clone
from sklearn.utils import Bunch, get_tags
from sklearn.utils.metadata_routing import MetadataRouter

from .._core.columns import input_names
from .._core.estimator import Estimator
from .._core.parameters import check_jobs, check_verbosity, refuse
from .._core.progress import bar
from .._core.schema import Schema
from .._trees.estimator import TreeModel
from .._trees.table import Shared
from . import _foreign as foreign
from ._members import is_dropped
from ._routing import route, router_of


class Errand(NamedTuple):
    """A member to be cloned and fitted. With `asked`, only its answer on those rows is wanted."""

    member: Any
    X: Shared
    y: np.ndarray
    parameters: dict[str, Any]
    asked: Any = None


def _takes_shared(member: Any) -> bool:
    # A subclass's own fit might not know what to do with it.
    return isinstance(member, TreeModel) and type(member).fit.__module__.startswith("fastml.")


def _run(errand: Errand) -> Any:
    member = clone(errand.member)
    X = errand.X if _takes_shared(member) else errand.X.X
    try:
        member.fit(X, errand.y, **errand.parameters)
    except TypeError as error:
        if "unexpected keyword argument 'sample_weight'" not in str(error):
            raise
        message = f"Underlying estimator {type(member).__name__} does not support sample weights."
        raise TypeError(message) from error
    return member if errand.asked is None else errand.asked(member)


class Panel(TransformerMixin, Estimator):
    """Base class of voting and stacking."""

    _fitted_attribute = "estimators_"
    estimators: list[tuple[str, Any]]
    estimators_: list[Any]
    named_estimators_: Bunch
    verbose: int

    def _pairs(self) -> list[tuple[str, Any]]:
        """Return the named members, or none if `estimators` is not such a list."""
        pairs = self.estimators if isinstance(self.estimators, list | tuple) else []
        are_pairs = all(isinstance(p, list | tuple) and len(p) == 2 for p in pairs)
        return list(pairs) if are_pairs and all(isinstance(p[0], str) for p in pairs) else []

    def _members(self) -> dict[str, Any]:
        return {name: member for name, member in self._pairs() if not is_dropped(member)}

    @property
    def named_estimators(self) -> Bunch:
        """The unfitted members, by name."""
        return Bunch(**dict(self._pairs()))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters. If `deep`, also each member by name, and its parameters."""
        parameters = super().get_params(deep)
        for name, member in self._pairs() if deep else ():
            parameters[name] = member
            if hasattr(member, "get_params") and not isinstance(member, type):
                parameters |= {
                    f"{name}__{key}": value for key, value in member.get_params().items()
                }
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters. A member's name replaces it, and "drop" leaves it out."""
        self.estimators = parameters.pop("estimators", self.estimators)
        if any(name in parameters for name, _ in self._pairs()):
            self.estimators = [(name, parameters.pop(name, old)) for name, old in self._pairs()]
        return super().set_params(**parameters)

    def get_metadata_routing(self) -> MetadataRouter:
        """Return how `fit` passes metadata on to the members."""
        return router_of(self, self._members())

    def _check_members(self, any_kind: bool = False) -> dict[str, Any]:
        check_jobs(self.n_jobs)
        check_verbosity(self.verbose)
        names, members = [name for name, _ in self._pairs()], self._members()
        if not members:
            raise refuse(
                "estimators", self.estimators, "a list of (name, estimator), not all dropped"
            )
        is_taken = set(names) & set(self.get_params(deep=False))
        if len(set(names)) < len(names) or is_taken or any("__" in name for name in names):
            raise refuse("estimators", names, "named uniquely, without '__' or a parameter's name")
        kind = None if any_kind else get_tags(self).estimator_type
        for member in members.values():
            foreign.check_member("estimators", member, kind)
        return members

    def _prepare(
        self, X: Any, sample_weight: Any, fit_params: dict[str, Any]
    ) -> tuple[Shared, Schema | None, dict[str, dict[str, Any]]]:
        """Return X as members will share it, its columns, and each member's fit parameters."""
        self._check_in_memory(X)
        X, schema = foreign.training_rows(X)
        parameters = route(self, self._members(), fit_params | {"sample_weight": sample_weight})
        is_common = all("sample_weight" in own for own in parameters.values())
        return Shared(X, sample_weight if is_common else None), schema, parameters

    def _run_all(self, errands: Sequence[Errand]) -> list[Any]:
        """Run our members here, where they share X and all threads, and others by `n_jobs`."""
        is_ours = [type(errand.member).__module__.startswith("fastml.") for errand in errands]
        theirs = (
            e._replace(X=Shared(e.X)) for e, own in zip(errands, is_ours, strict=True) if not own
        )
        apart = foreign.run_apart(_run, theirs, None if all(is_ours) else self.n_jobs)
        results = []
        with bar(type(self).__name__, self.verbose, len(errands)) as count_step:
            for errand, own in zip(errands, is_ours, strict=True):
                results.append(_run(errand) if own else next(apart))
                count_step()
        return results

    def _member_attributes(self, fitted: list[Any]) -> dict[str, Any]:
        by_name = dict(self._pairs()) | dict(zip(self._members(), fitted, strict=True))
        return {"estimators_": fitted, "named_estimators_": Bunch(**by_name)}

    def _fitted_names(self) -> list[str]:
        self._check_fitted()
        return [name for name, member in self.named_estimators_.items() if not is_dropped(member)]

    def _input_names(self, input_features: Any) -> list[str]:
        """Return the names of the columns of X, having checked any that are given."""
        # A list of texts has no columns.
        return list(input_names(self, input_features)) if "n_features_in_" in vars(self) else []

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        members = [m for m in self._members().values() if hasattr(m, "__sklearn_tags__")]
        theirs = [get_tags(member).input_tags for member in members]
        tags.input_tags.sparse = all(own.sparse for own in theirs)
        tags.input_tags.allow_nan = all(own.allow_nan for own in theirs)
        tags.transformer_tags.preserves_dtype = []
        return tags
