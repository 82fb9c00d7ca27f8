"""Pictures of models, with Matplotlib. Each function draws on an `Axes`, and returns it."""

from typing import TYPE_CHECKING

from .._lazy import lazy_exports

if TYPE_CHECKING:
    from ._components import biplot, scree
    from ._curves import loss_curve, reward_curve
    from ._grids import grid_world
    from ._groups import clusters, elbow_curve
    from ._rules import rules
    from ._trees import importances, tree

_HOMES = {
    "biplot": "_components",
    "clusters": "_groups",
    "elbow_curve": "_groups",
    "grid_world": "_grids",
    "importances": "_trees",
    "loss_curve": "_curves",
    "reward_curve": "_curves",
    "rules": "_rules",
    "scree": "_components",
    "tree": "_trees",
}
__all__ = sorted(_HOMES)
__getattr__, __dir__ = lazy_exports(__name__, _HOMES)
