"""How fitted vectorisers answer one document, as stages.

A document comes as its number of entries, and then the column and the count of each in order.
"""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._core.jit import inline
from ..._core.parameters import check_flag
from ..._core.rows import Csr
from ..._core.staging import basic
from ..._core.staging.plan import SPARSE, Ask, Plan, Stage, only
from ._analysis import Analysis
from ._weights import POWERS, fitted_rarities, weigh


class Weighing(NamedTuple):
    """The arguments of `weigh`."""

    rarities: np.ndarray
    power: int
    is_sublinear: bool


@inline
def _unpack(model: tuple[bool], rows: np.ndarray, space: Any, out: Csr) -> int:
    is_binary = model[0]
    out.indptr[0], out.indptr[1] = 0, rows[0, 0]
    for at in range(out.indptr[1]):
        column, count = rows[0, 2 * at + 1], rows[0, 2 * at + 2]
        out.indices[at], out.data[at] = column, 1 if is_binary else count
    return 0


@inline
def _weigh_row(own: Weighing, rows: Csr, space: Any, out: Csr) -> int:
    basic.copy_pattern(rows, out)
    for at in range(rows.indptr[1] if own.is_sublinear else 0):
        if rows.data[at] < 0:
            return rows.indices[at] + 1
        out.data[at] = np.log(rows.data[at]) + 1 if rows.data[at] > 0 else 0
    weigh(rows.indices, rows.indptr, own.rarities, own.power, out.data)
    return 0


def _weighed(model: Any, width: int) -> Stage:
    own = Weighing(fitted_rarities(model, width), POWERS[model.norm], bool(model.sublinear_tf))
    return Stage(
        _weigh_row, own, width, 100, (), SPARSE, SPARSE, complaint="holds a negative count"
    )


def _reader(model: Any, vocabulary: dict[Any, int]) -> Callable[[Any], np.ndarray]:
    analysis = Analysis()
    vars(analysis).update(vars(model))
    analysis._check_analysis()
    if (words := analysis._words()) is not None:
        words.close(vocabulary)
        prepare = analysis._text_for_words()
        return lambda document: words.entries(prepare(document))
    analyse = analysis.build_analyzer()

    def read(document: Any) -> np.ndarray:
        counts = Counter(vocabulary[term] for term in analyse(document) if term in vocabulary)
        return np.append(float(len(counts)), sorted(counts.items()))

    return read


def _plan_counts(model: Any, ask: Ask) -> Plan:
    only(ask, "transform")
    vocabulary = dict(model.vocabulary_)
    if sorted(vocabulary.values()) != list(range(width := len(vocabulary))):
        raise ValueError("vocabulary_ must number its terms from 0, with no gaps.")
    unpack = Stage(_unpack, (check_flag("binary", model.binary),), width, 100, writes=SPARSE)
    read_text = partial(_reader, model, vocabulary)
    return Plan(1 + 2 * width, (unpack,), np.dtype(model.dtype), read_text=read_text)


def _plan_weights(model: Any, ask: Ask) -> Plan:
    counts = _plan_counts(model, ask)
    dtype = counts.result if counts.result == np.float32 else np.dtype(float)
    return counts.then(_weighed(model, counts.width), result=dtype)


def _plan_transformer(model: Any, ask: Ask) -> Plan:
    only(ask, "transform")
    width = len(model.idf_) if "idf_" in vars(model) else model.n_features_in_
    return Plan(width, (basic.checked(width), _weighed(model, width)))


PLANS = {
    "CountVectorizer": _plan_counts,
    "TfidfTransformer": _plan_transformer,
    "TfidfVectorizer": _plan_weights,
}
