"""How the fitted linear models answer, as stages."""

from .._linalg.hyperplanes import plan_classifier, plan_logistic, plan_regressor

REGRESSORS = "ElasticNet", "Lasso", "LassoCV", "LinearRegression", "Ridge", "RidgeCV"
PLANS = dict.fromkeys(REGRESSORS, plan_regressor) | {
    "LogisticRegression": plan_logistic,
    "LogisticRegressionCV": plan_logistic,
    "MixedLinearRegression": plan_regressor,
    "Perceptron": plan_classifier,
}
