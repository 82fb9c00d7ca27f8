"""From raw documents to their terms: in compiled code by default, and otherwise in Python."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from ..._core.categories import is_missing
from ..._core.frames import is_frame
from ..._core.parameters import check_choice, check_flag, check_integer, check_jobs, refuse
from ._tokens import AnyTerms, Words

WORD_PATTERN = r"(?u)\b\w\w+\b"
_SPACES = re.compile(r"\s\s+")
# Other threads get their turn between so many documents.
_CHUNK = 512


def _without_marks(text: str) -> str:
    if text.isascii():
        return text
    return "".join(
        own for own in unicodedata.normalize("NFKD", text) if not unicodedata.combining(own)
    )


def _in_ascii(text: str) -> str:
    return unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()


def _stretches(items: Any, shortest: int, longest: int) -> Iterator[Any]:
    for n in range(shortest, min(longest, len(items)) + 1):
        for start in range(len(items) - n + 1):
            yield items[start : start + n]


class Analysis:
    """Base class: the parameters that say what a term is."""

    input: str
    encoding: str
    decode_error: str
    strip_accents: Any
    lowercase: bool
    preprocessor: Any
    tokenizer: Any
    stop_words: Any
    token_pattern: Any
    ngram_range: Any
    analyzer: Any
    n_jobs: int | None

    def _check_analysis(self) -> None:
        check_jobs(self.n_jobs)
        check_choice("input", self.input, ("content", "file", "filename"))
        check_choice("decode_error", self.decode_error, ("strict", "ignore", "replace"))
        check_flag("lowercase", self.lowercase)
        for name in ("preprocessor", "tokenizer"):
            if getattr(self, name) is not None and not callable(getattr(self, name)):
                raise refuse(name, getattr(self, name), "a function or None")
        if self.strip_accents is not None and not callable(self.strip_accents):
            check_choice(
                "strip_accents", self.strip_accents, ("ascii", "unicode"), ", a function or None"
            )
        if not callable(self.analyzer):
            check_choice("analyzer", self.analyzer, ("word", "char", "char_wb"), " or a function")
        if not isinstance(self.ngram_range, tuple | list) or len(self.ngram_range) != 2:
            raise refuse("ngram_range", self.ngram_range, "the least and the greatest n")
        check_integer(
            "ngram_range", self.ngram_range[1], check_integer("ngram_range", self.ngram_range[0], 1)
        )

    def decode(self, doc: Any) -> Any:
        """Return a document as a string, read and decoded as `input` and `encoding` say."""
        if self.input != "content":
            doc = Path(doc).read_bytes() if self.input == "filename" else doc.read()
        if isinstance(doc, bytes):
            return doc.decode(self.encoding, self.decode_error)
        if not isinstance(doc, str) and not hasattr(doc, "__len__") and is_missing(doc):
            raise ValueError(f"{doc} is an invalid document. Fill missing ones, as with ''.")
        return doc

    def build_preprocessor(self) -> Callable[[Any], Any]:
        """Return the function that prepares a string for the tokeniser."""
        if self.preprocessor is not None:
            return self.preprocessor
        named: Any = {"ascii": _in_ascii, "unicode": _without_marks, None: str.__str__}
        strip = self.strip_accents if callable(self.strip_accents) else named[self.strip_accents]
        return (lambda text: strip(text.lower())) if self.lowercase else strip

    def build_tokenizer(self) -> Callable[[Any], Any]:
        """Return the function that splits a string into tokens."""
        if self.tokenizer is not None:
            return self.tokenizer
        if (pattern := re.compile(self.token_pattern)).groups > 1:
            raise refuse(
                "token_pattern", self.token_pattern, "a pattern with at most 1 capturing group"
            )
        return pattern.findall

    def get_stop_words(self) -> frozenset[Any] | None:
        """Return the stop words, or None."""
        if not isinstance(self.stop_words, str):
            return None if self.stop_words is None else frozenset(self.stop_words)
        check_choice("stop_words", self.stop_words, ["english"], ", a list or None")
        # A saved model has its own list, so that it is read without scikit-learn.
        if "_english" in vars(self):
            return frozenset(vars(self)["_english"])
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        return ENGLISH_STOP_WORDS

    def build_analyzer(self) -> Callable[[Any], list[Any]]:
        """Return a Python function from a document to its terms."""
        if callable(self.analyzer):
            return lambda doc: self.analyzer(self.decode(doc))
        prepare, (shortest, longest) = self.build_preprocessor(), self.ngram_range
        if self.analyzer == "char":
            return lambda doc: [
                *_stretches(_SPACES.sub(" ", prepare(self.decode(doc))), shortest, longest)
            ]
        if self.analyzer == "char_wb":
            return lambda doc: [
                term
                for word in prepare(self.decode(doc)).split()
                for term in _stretches(f" {word} ", min(shortest, len(word) + 2), longest)
            ]
        split, stop_words = self.build_tokenizer(), self.get_stop_words() or ()

        def analyse(doc: Any) -> list[Any]:
            tokens = [
                token for token in split(prepare(self.decode(doc))) if token not in stop_words
            ]
            if longest == 1:
                return tokens
            return [" ".join(own) for own in _stretches(tokens, shortest, longest)]

        return analyse

    def _count(self, documents: Any) -> AnyTerms | Words:
        """Return a counter that has seen all the documents."""
        if (
            isinstance(documents, str | bytes)
            or is_frame(documents)
            or getattr(documents, "ndim", 1) != 1
        ):
            raise ValueError(
                "Iterable over raw text documents expected, but got one "
                f"{type(documents).__name__}. Pass a list or a single column."
            )
        self._check_analysis()
        listed = next(
            filter(None, (getattr(documents, name, None) for name in ("tolist", "to_pylist"))), None
        )
        texts = iter(listed() if listed else documents)
        words = self._words()
        texts = map(self.build_analyzer() if words is None else self._text_for_words(), texts)
        counter = AnyTerms() if words is None else words
        while chunk := list(islice(texts, _CHUNK)):
            counter.add(chunk)
        return counter

    def _is_plain(self) -> bool:
        return self.preprocessor is None and self.strip_accents is None

    def _words(self) -> Words | None:
        """Return the compiled counter, unless it takes Python to find the terms."""
        by_characters = self.analyzer in ("char", "char_wb")
        splitting = self.analyzer, self.tokenizer, self.token_pattern
        is_default = by_characters or splitting == ("word", None, WORD_PATTERN)
        # Subclasses change the terms by overriding these.
        hooks = "build_analyzer", "build_tokenizer", "build_preprocessor"
        if not is_default or any(getattr(type(self), n) is not getattr(Analysis, n) for n in hooks):
            return None
        shortest, longest = self.ngram_range
        lowers = self._is_plain() and self.lowercase
        stop_words = () if by_characters else self.get_stop_words() or ()
        return Words(stop_words, shortest, longest, lowers, self.analyzer)

    def _text_for_words(self) -> Callable[[Any], str]:
        """Return the function from a document to what `_words` takes."""
        needs_decoding = self.input != "content" or type(self).decode is not Analysis.decode

        def decode(doc: Any) -> Any:
            return self.decode(doc) if needs_decoding or type(doc) is not str else doc

        if self._is_plain():
            return decode
        prepare = self.build_preprocessor()
        return lambda doc: prepare(decode(doc))
