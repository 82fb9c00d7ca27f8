"""Scaling numbers and encoding categories."""

from typing import TYPE_CHECKING

from .._lazy import lazy_exports

if TYPE_CHECKING:
    from ._one_hot import OneHotEncoder
    from ._ordinal import OrdinalEncoder
    from ._scalers import MinMaxScaler, StandardScaler
    from ._table import TableEncoder

__all__ = ["MinMaxScaler", "OneHotEncoder", "OrdinalEncoder", "StandardScaler", "TableEncoder"]
__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "MinMaxScaler": "_scalers",
        "OneHotEncoder": "_one_hot",
        "OrdinalEncoder": "_ordinal",
        "StandardScaler": "_scalers",
        "TableEncoder": "_table",
    },
)
