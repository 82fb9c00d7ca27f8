"""Finding a model's plans from the name of its class, which need not be imported."""

import functools
import importlib
from typing import Any

from ..memory import require_memory
from ..schema import NUMBER
from .plan import Ask, Plan, Stage, UnsupportedError

_CONTAINERS = {
    "sklearn.pipeline.Pipeline": "plan_pipeline",
    "sklearn.compose.ColumnTransformer": "plan_columns",
    "sklearn.preprocessing.FunctionTransformer": "plan_identity",
}
_COLUMN_BYTES = 400
# What a subclass may replace and still answer as its base does.
_FITTING = {"fit", "partial_fit", "fit_transform", "fit_predict", "score"}


class Saved:
    """The state of a model from a file, in place of an object of its class."""

    __slots__ = ("__dict__", "kind")

    def __init__(self, kind: str, state: dict[str, Any]) -> None:
        self.kind, self.__dict__ = kind, state

    def __reduce__(self) -> tuple[Any, ...]:
        return Saved, (self.kind, vars(self))

    def _check_fitted(self) -> None:
        if not any(name.endswith("_") for name in vars(self)):
            raise UnsupportedError("it was saved before it was fitted")


def is_model(value: Any) -> bool:
    """Tell whether a value is an estimator, or stands for one."""
    return isinstance(value, Saved) or (hasattr(value, "fit") and not isinstance(value, type))


def is_search(model: Any) -> bool:
    """Tell whether a model is one of scikit-learn's searches."""
    return "param_grid" in vars(model) or "param_distributions" in vars(model)


def unwrapped(model: Any) -> Any:
    """Return a model, or the one that a search found."""
    while is_search(model):
        if "best_estimator_" not in vars(model):
            raise ValueError("The search has no best_estimator_. Fit it, with refit=True.")
        model = model.best_estimator_
    return model


def public_name(kind: type) -> str:
    """Return the name by which users import a class, such as fastml.cluster.KMeans."""
    return f"{kind.__module__.partition('._')[0]}.{kind.__name__}"


def family_table(name: str, module: str, table: str) -> Any:
    """Return the entry for a class in one of its family's tables, or None."""
    family, _, own = name.rpartition(".")
    try:
        found = importlib.import_module(f"{family}.{module}")
    except ModuleNotFoundError as error:
        if error.name != f"{family}.{module}":
            raise
        return None
    return getattr(found, table).get(own)


def _planner(name: str) -> Any:
    if name in _CONTAINERS:
        return getattr(importlib.import_module(f"{__package__}.containers"), _CONTAINERS[name])
    return family_table(name, "_plans", "PLANS") if name.startswith("fastml.") else None


@functools.lru_cache(256)
def _answering_as(kind: type) -> str:
    """Return the name of the class whose answers a class gives: its own, or that of a base."""
    added: set[str] = set()
    for base in kind.__mro__:
        if base.__module__.startswith("fastml.") and _planner(public_name(base)):
            replaced = (own for own in added - _FITTING if callable(getattr(base, own, None)))
            if all(own.startswith(("__", "set_")) for own in replaced):
                return public_name(base)
            break
        added |= set(vars(base))
    return public_name(kind)


def kind_of(model: Any) -> str:
    """Return the public name of the class that a model answers as."""
    return model.kind if isinstance(model, Saved) else _answering_as(model.__class__)


def plan_of(model: Any, ask: Ask) -> Plan:
    """Return how a model answers, or raise an UnsupportedError that names what cannot."""
    name = kind_of(model := model if ask.is_live else unwrapped(model))
    planner, short = _planner(name), name.rpartition(".")[2]
    try:
        if planner is None and not name.startswith("fastml."):
            advice = "; see fastml.from_sklearn" * name.startswith("sklearn.")
            raise UnsupportedError(f"it is not one of fastml's own classes{advice}")
        if planner is None:
            raise UnsupportedError("it has no method that answers rows")
        if ask.is_live and name in _CONTAINERS:
            raise UnsupportedError("its edits cannot be watched")
        if name not in _CONTAINERS:
            model._check_fitted()
        width = max(vars(model).get(key) or 0 for key in ("n_features_in_", "_width"))
        require_memory(_COLUMN_BYTES * width, "A plan for its features", "Use its own methods.")
        plan = planner(model, ask)
    except UnsupportedError as error:
        raise UnsupportedError(f"{short}: {error}") from None
    names, kinds = (vars(model).get(key) for key in ("feature_names_in_", "_column_kinds"))
    steps = tuple(
        step._replace(owner=(short, names)) if _is_unowned(step) else step for step in plan.steps
    )
    if ask.is_live:
        return plan._replace(steps=steps)
    times = {j: kind for j, kind in enumerate(kinds or ()) if kind != NUMBER}
    names = plan.names if names is None else tuple(names)
    return plan._replace(steps=steps, names=names, kinds={**plan.kinds, **times})


def _is_unowned(step: Any) -> bool:
    return isinstance(step, Stage) and bool(step.complaint) and step.owner is None
