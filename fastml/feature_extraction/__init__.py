"""Features from raw data."""

from .._lazy import lazy_exports

__all__ = ["text"]
__getattr__, __dir__ = lazy_exports(__name__, {"text": "text"})
