"""What a saved mixed model must hold."""

from .._core.inspection import State


def check_mixed(state: State) -> None:
    """Check a `MixedLinearRegression`."""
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
