"""Passing the keyword arguments of `fit` on to members."""

from collections.abc import Iterable
from typing import Any

from sklearn import get_config
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing


def router_of(owner: Any, members: dict[str, Any]) -> MetadataRouter:
    """Return a router from the `fit` of `owner` to that of each named member."""
    router = MetadataRouter(owner=owner)
    for name, member in members.items():
        router.add(**{name: member}, method_mapping=MethodMapping().add(caller="fit", callee="fit"))
    return router


def route(
    owner: Any, names: Iterable[str], parameters: dict[str, Any]
) -> dict[str, dict[str, Any]]:
    """Return each member's parameters: those it asked for if routing is on, or else all."""
    parameters = {name: value for name, value in parameters.items() if value is not None}
    if not (parameters and get_config()["enable_metadata_routing"]):
        return dict.fromkeys(names, parameters)
    routed = process_routing(owner, "fit", **parameters)
    return {name: dict(routed[name]["fit"]) for name in names}
