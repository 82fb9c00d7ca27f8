"""What saved linear models must hold."""

from .._core.inspection import State
from .._linalg.hyperplanes import check_classifier, check_regressor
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


def _check_mixed(state: State) -> None:
    width = len(state.floats("coef_", "d"))
    state.labels("groups_", "groups")
    state.set_size("fixed", width + 1)
    state.set_size("random", len(state.indices("random_columns_", "_", width)) + 1)
    state.doubles("random_effects_", "groups random")
    state.doubles("random_covariance_", "random random")
    state.doubles("fixed_covariance_", "fixed fixed")
    state.doubles("standard_errors_", "fixed")
    for name in ("intercept_", "noise_variance_", "log_likelihood_"):
        state.numbers(name, "")


CHECKS = {name: check_regressor if name in REGRESSORS else check_classifier for name in PLANS}
CHECKS |= dict.fromkeys(GENERALISED, _check_generalised)
CHECKS["OrdinalLogisticRegression"] = _check_ordinal
CHECKS["MixedLinearRegression"] = _check_mixed
