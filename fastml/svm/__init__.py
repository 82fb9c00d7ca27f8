"""Support vector machines."""

from typing import TYPE_CHECKING

from .._lazy import lazy_exports

if TYPE_CHECKING:
    from ._linear_svc import LinearSVC
    from ._linear_svr import LinearSVR
    from ._svc import SVC
    from ._svr import SVR

__all__ = ["SVC", "SVR", "LinearSVC", "LinearSVR"]
__getattr__, __dir__ = lazy_exports(
    __name__, {"LinearSVC": "_linear_svc", "LinearSVR": "_linear_svr", "SVC": "_svc", "SVR": "_svr"}
)
