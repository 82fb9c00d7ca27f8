"""Saving and loading models."""

import contextlib
import os
import zipfile
from collections.abc import Callable, Iterator
from tokenize import TokenError
from typing import Any

from .._core.staging.plan import UnsupportedError
from .archive import NewerFileError, Reader, Writer
from .objects import restored
from .values import Decoder, Encoder

# All that reading bytes of unknown origin can raise.
_DAMAGE = (
    *(ArithmeticError, AttributeError, EOFError, LookupError, OSError, RuntimeError),
    *(SyntaxError, TokenError, TypeError, ValueError, zipfile.BadZipFile),
)


@contextlib.contextmanager
def blaming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turn whatever a damaged file raises into one error that names it."""
    try:
        yield
    except (NewerFileError, UnsupportedError):
        raise
    except _DAMAGE as error:
        cause = str(error) if type(error) is ValueError else f"{type(error).__name__}: {error}"
        raise ValueError(
            f"{os.fspath(path)!r} is damaged, or is no fastml model file: {cause.rstrip('.')}."
        ) from error


def read(path: str | os.PathLike[str], build: Callable[[str, dict[str, Any]], Any]) -> Any:
    """Return what `build` makes of a file's model."""
    with open(os.fspath(path), "rb") as file, blaming(path):
        reader = Reader(file)
        if "class" not in (entry := reader.model()):
            raise ValueError("it holds no model")
        return Decoder(reader, build).decode(entry)


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model to a file that holds only data. An old file stays whole until it is replaced.

    Parameters
    ----------
    model : estimator, Pipeline, Itemsets or Rules
        Any of fastml's estimators, or a `Pipeline` or `ColumnTransformer` of them.
    path : str or path-like
        It is used as it is given. The file is an npz archive.

    Raises
    ------
    TypeError
        Naming a member that is a function, or an object of another library.

    Examples
    --------
    >>> import tempfile
    >>> import fastml
    >>> model = fastml.linear_model.LinearRegression().fit([[0], [1]], [1, 3])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fastml.save(model, f"{folder}/line.npz")
    ...     fastml.load(f"{folder}/line.npz").predict([[2]]).round(6)
    array([5.])
    """
    writer = Writer()
    entry = Encoder(writer).encode(model, "model")
    if not (isinstance(entry, dict) and "class" in entry):
        raise TypeError(f"save takes a model and then a path, but got a {type(model).__name__}.")
    writer.write(entry, path)


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` wrote. No code is run, and every shape and index is checked.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    estimator, Pipeline, Itemsets or Rules

    Raises
    ------
    ValueError
        If the file is damaged, or of a newer format.

    Examples
    --------
    >>> import tempfile
    >>> import fastml
    >>> sets = fastml.patterns.apriori([["tea", "milk"], ["tea"]], min_support=0.5)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fastml.save(sets, f"{folder}/sets.npz")
    ...     len(fastml.load(f"{folder}/sets.npz"))
    3
    """
    return read(path, restored)
