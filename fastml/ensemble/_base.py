"""What the ensembles share: state that is derived from their members, and never saved."""

from collections.abc import Callable, Sequence
from typing import Any, Self

from sklearn.callback import CallbackSupportMixin

from .._core.schema import Schema
from .._trees.estimator import TreeModel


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


class Ensemble(CallbackSupportMixin, TreeModel):
    """Base class of the ensembles of many like members."""

    _memo: Memo

    def _become_fitted(self, schema: Schema | None, **attributes: Any) -> Self:
        return super()._become_fitted(schema, **{"_memo": Memo()} | attributes)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_memo"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state | {"_memo": Memo()})
