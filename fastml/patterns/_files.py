"""Files with one basket a line."""

import csv
import gzip
import os
import re
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import numpy as np

from .._core.parameters import check_integer, refuse
from ._baskets import Baskets
from ._coder import Coder

_SEPARATORS = ",;\t|"
_SAMPLED_LINES = 10_000
# A separator is clear if it is on this many times as many lines as any other.
_CLEAR_LEAD = 10


def _find_separator(lines: list[str]) -> str:
    bare = [re.sub(r'"[^"]*"', "x", line).strip(" \r\n") for line in lines]
    counts = {sep: sum(sep in line for line in bare) for sep in _SEPARATORS}
    best, second, *_ = sorted(counts, key=counts.__getitem__, reverse=True)
    if counts[best] >= max(_CLEAR_LEAD * counts[second], 1):
        return best
    if counts[best]:
        raise ValueError(f"both {best!r} and {second!r} could be the separator. Pass it as sep.")
    spaced = next((line for line in bare if " " in line), None)
    if spaced is None:
        return ","
    if all(word.isdecimal() for line in bare for word in line.split()):
        return " "
    raise ValueError(
        f"the separator is unclear in the line {spaced[:60]!r}. "
        "Pass sep=' ' if spaces part the items, or sep=',' if they are within names."
    )


def _rows(lines: Iterable[str], sep: str, n_skipped: int) -> Iterator[list[str]]:
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    number = 0
    try:
        for number, row in enumerate(reader, 1):
            if reader.line_num > number or (row and "\n" in row[-1]):
                raise ValueError(f"a quote on line {n_skipped + number} is not closed there.")
            yield row
    except csv.Error as error:
        raise ValueError(f"line {n_skipped + number + 1} is malformed ({error}).") from None


def _clean(cell: str) -> str | None:
    if "\0" in cell:
        raise ValueError("it holds NUL characters. If it is UTF-16, pass encoding='utf-16-le'.")
    # Files that were joined have a byte order mark at each joint.
    return unicodedata.normalize("NFC", cell.lstrip("\ufeff").strip()) or None


def _parse(file: Iterator[str], sep: str | None, n_skipped: int) -> Baskets:
    head = list(islice(file, n_skipped, n_skipped + _SAMPLED_LINES)) or [""]
    head[0] = head[0].lstrip("\ufeff")
    # How a file tells spreadsheets its separator.
    if hint := re.fullmatch(r"sep=(.)\n?", head[0]):
        head[0], sep = "", sep or hint[1]
    coder = Coder(_clean)
    rows = _rows(chain(head, file), sep or _find_separator(head), n_skipped)
    starts, members, counts = coder.code_baskets(rows)
    starts = starts[np.diff(starts, prepend=-1) > 0]
    return Baskets.__new__(Baskets)._keep(coder.items, starts, members, counts)


def read_baskets(
    path: Any, sep: str | None = None, encoding: str = "utf-8", *, skip_lines: int = 0
) -> Baskets:
    """Read a text file with one basket a line.

    Items are strings, without the spaces around them, and may be quoted as in CSV. Empty cells
    are no items, and lines without items are no baskets.

    Parameters
    ----------
    path : str or path-like
        A name that ends in ".gz" is read as gzip.
    sep : str, default=None
        One character. None is whichever of comma, semicolon, tab and "|" the first 10,000 lines
        use, or a space if they hold only whole numbers. If that is unclear, it raises.
    encoding : str, default="utf-8"
    skip_lines : int, default=0
        The lines of any title and header.

    Returns
    -------
    baskets : Baskets

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from fastml.patterns import read_baskets
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "till.csv")
    ...     _ = path.write_text('whole milk,"jam, plum"\\nbread,\\n')
    ...     list(read_baskets(path))
    [['whole milk', 'jam, plum'], ['bread']]
    """
    if sep is not None and not (isinstance(sep, str) and len(sep) == 1 and sep not in '"\r\n'):
        raise refuse("sep", sep, "None, or one character that is no quote or line end")
    skip_lines, name = check_integer("skip_lines", skip_lines, 0), os.fsdecode(path)
    opener: Any = gzip.open if name.lower().endswith(".gz") else open
    try:
        with opener(name, "rt", encoding=encoding) as file:
            return _parse(file, sep, skip_lines)
    except UnicodeError as error:
        raise ValueError(
            f"Cannot read {name!r}: it is not {encoding} text. Pass its encoding, such as "
            "'cp1252' or 'utf-16', or end its name in .gz if it is gzip."
        ) from error
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"Cannot read {name!r}: {error}") from None
