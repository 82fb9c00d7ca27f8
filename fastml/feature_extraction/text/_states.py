"""What saved vectorisers must hold."""

from ..._core.inspection import State


def _check_weights(state: State, length: str) -> None:
    if state.has("idf_"):
        state.numbers("idf_", length)
    if state.get("norm") is not None:
        state.choice("norm", ("l1", "l2"))


def _check_counts(state: State) -> int:
    columns = list(state.get("vocabulary_", dict).values())
    is_whole = columns and sorted(columns) == list(range(len(columns)))
    state.require(is_whole, "vocabulary_", "numbered from 0, with no gaps")
    return len(columns)


def _check_transformer(state: State) -> None:
    _check_weights(state, "d")
    state.require(state.has("idf_") or state.has("n_features_in_"), "n_features_in_", "there")


CHECKS = {
    "CountVectorizer": _check_counts,
    "TfidfTransformer": _check_transformer,
    "TfidfVectorizer": lambda state: _check_weights(state, str(_check_counts(state))),
}
