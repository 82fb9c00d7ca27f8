"""Texts as counts of their words."""

from typing import TYPE_CHECKING

from ..._lazy import lazy_exports

if TYPE_CHECKING:
    from ._counts import CountVectorizer
    from ._tfidf import TfidfTransformer, TfidfVectorizer

__all__ = ["CountVectorizer", "TfidfTransformer", "TfidfVectorizer"]
__getattr__, __dir__ = lazy_exports(
    __name__,
    {"CountVectorizer": "_counts", "TfidfTransformer": "_tfidf", "TfidfVectorizer": "_tfidf"},
)
