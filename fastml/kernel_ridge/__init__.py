"""Ridge regression with a kernel."""

from typing import TYPE_CHECKING

from .._lazy import lazy_exports

if TYPE_CHECKING:
    from ._kernel_ridge import KernelRidge

__all__ = ["KernelRidge"]
__getattr__, __dir__ = lazy_exports(__name__, {"KernelRidge": "_kernel_ridge"})
