"""What a saved decision tree must hold."""

from .._core.inspection import State
from .._trees.multiway import states as multiway
from .._trees.states import check_columns, check_outputs, check_tree
from .._trees.tree import Tree


def _check(state: State) -> None:
    tree = state.get("tree_", Tree)
    state.require(tree.n_features == check_columns(state), "tree_", "as wide as X")
    state.count("n_outputs_", tree.n_outputs, tree.n_outputs)
    check_outputs(state, tree)


CHECKS = {"DecisionTreeClassifier": _check, "DecisionTreeRegressor": _check, "Tree": check_tree}
CHECKS |= dict.fromkeys(["ID3Classifier", "C45Classifier", "C50Classifier"], multiway.check)
