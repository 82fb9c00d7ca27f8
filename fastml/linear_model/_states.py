"""What saved linear models must hold."""

from .._linalg.hyperplanes import check_classifier, check_regressor
from ._mixed_state import check_mixed
from ._plans import PLANS, REGRESSORS

CHECKS = {name: check_regressor if name in REGRESSORS else check_classifier for name in PLANS}
CHECKS["MixedLinearRegression"] = check_mixed
