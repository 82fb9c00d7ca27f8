"""What the ensembles share: state that is derived from their members, and never saved."""

from typing import Any, Self

from sklearn.callback import CallbackSupportMixin

from .._core.schema import Schema
from .._trees.estimator import TreeModel
from ._members import Memo


class Ensemble(CallbackSupportMixin, TreeModel):
    """Base class of the ensembles of many like members."""

    _memo: Memo

    def _become_fitted(self, schema: Schema | None, **attributes: Any) -> Self:
        return super()._become_fitted(schema, **{"_memo": Memo()} | attributes)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_memo"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state | {"_memo": Memo()})
