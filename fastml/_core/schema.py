"""The columns that a model was fitted on, and the check of later input against them."""

import warnings
from typing import Any, NamedTuple

import numpy as np

NUMBER, DATETIME, DURATION = "number", "datetime", "duration"
# A column with no values suits any kind.
EMPTY = "empty"


class Schema(NamedTuple):
    """Names, if all columns have string names, and kinds, unless all are numbers."""

    width: int
    names: tuple[str, ...] | None = None
    kinds: tuple[str, ...] | None = None

    def fitted_kinds(self) -> tuple[str, ...] | None:
        """Return the kinds that a model keeps, in which an empty column holds numbers."""
        kinds = tuple(NUMBER if kind == EMPTY else kind for kind in self.kinds or ())
        return kinds if set(kinds) - {NUMBER} else None

    def key(self, j: int) -> str | int:
        """Return a column's name, or else its number."""
        return self.names[j] if self.names else j


def time_kind(dtype: np.dtype) -> str | None:
    """Return DATETIME or DURATION for a dtype that is one."""
    return {"M": DATETIME, "m": DURATION}.get(dtype.kind)


def check_kind(column: Any, now: str, then: str) -> None:
    """Raise if a column of X, given by its name or number, holds another kind than in `fit`."""
    if now not in (then, EMPTY):
        raise ValueError(f"Column {column!r} of X holds {now}s, but held {then}s in fit.")


def common_schema(schemas: dict[int, Any]) -> Schema:
    """Return the columns of all partitions, given by their numbers, or raise if those differ."""
    (number, first), *others = schemas.items()
    kinds = list(first.kinds or (NUMBER,) * first.width)
    for other, own in others:
        if own is None or own[:2] != first[:2]:
            raise ValueError(f"Partitions {number} and {other} of X have different columns.")
        for j, kind in enumerate(own.kinds or (NUMBER,) * own.width):
            if len({kinds[j], kind} - {EMPTY}) > 1:
                name = first.key(j)
                raise ValueError(
                    f"Column {name!r} of X holds {kinds[j]}s, but {kind}s in partition {other}."
                )
            kinds[j] = kinds[j] if kind == EMPTY else kind
    return first._replace(kinds=tuple(kinds) if set(kinds) - {NUMBER} else None)


def _listing(title: str, names: set[str]) -> str:
    shown = sorted(names)[:5] + ["..."] * (len(names) > 5)
    return title + "".join(f"\n- {name}" for name in shown) + "\n" if names else ""


def unnamed_warning(model: str) -> str:
    """Return scikit-learn's words for an array that is given to a model of a table."""
    return f"X does not have valid feature names, but {model} was fitted with feature names"


def check_schema(seen: Schema, fitted: Schema, model: str) -> None:
    """Raise unless the columns `seen` are those that `model` was fitted on."""
    if seen.names and fitted.names and seen.names != fitted.names:
        new, old = set(seen.names), set(fitted.names)
        cause = _listing("Feature names unseen at fit time:", new - old)
        cause += _listing("Feature names seen at fit time, yet now missing:", old - new)
        raise ValueError(
            "The feature names should match those that were passed during fit.\n"
            + (cause or "Feature names must be in the same order as they were in fit.\n")
        )
    if seen.width != fitted.width:
        raise ValueError(
            f"X has {seen.width} features, but {model} is expecting {fitted.width} "
            "features as input."
        )
    if seen.kinds != fitted.kinds and (seen.names or seen.kinds):
        plain = (NUMBER,) * seen.width
        pairs = zip(seen.kinds or plain, fitted.kinds or plain, strict=True)
        for j, (now, then) in enumerate(pairs):
            check_kind(seen.key(j), now, then)
    if fitted.names and not seen.names:
        warnings.warn(unnamed_warning(model), UserWarning, stacklevel=7)
    elif seen.names and not fitted.names:
        message = f"X has feature names, but {model} was fitted without feature names"
        warnings.warn(message, UserWarning, stacklevel=7)
