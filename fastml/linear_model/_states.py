"""What saved linear models must hold."""

from .._core.inspection import State
from .._linalg.hyperplanes import check_classifier, check_regressor
from ._mixed_state import check_mixed
from ._plans import GENERALISED, PLANS, REGRESSORS


def _check_generalised(state: State) -> None:
    state.numbers("coef_", "d")
    state.numbers("intercept_", "")
    family = state.within("_family", tuple, "2")
    family.require(abs(family.get(0, float)) <= 20, "the power", "from -20 to 20")
    family.get(1, bool)


def _check_ordinal(state: State) -> None:
    state.numbers("coef_", "d")
    state.numbers("thresholds_", str((count := state.classes(at_least=2)) - 1))
    state.numbers("ranks_", str(count))


CHECKS = {name: check_regressor if name in REGRESSORS else check_classifier for name in PLANS}
CHECKS |= dict.fromkeys(GENERALISED, _check_generalised)
CHECKS["OrdinalLogisticRegression"] = _check_ordinal
CHECKS["MixedLinearRegression"] = check_mixed
