"""Which of our classes answers as each of scikit-learn's does, and making it."""

import copy
import importlib
import inspect
from collections.abc import Callable
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, LabelEncoder
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from .._core.estimator import FORMAT_VERSION, Estimator
from .._core.staging.kinds import is_search, public_name, unwrapped
from .._persistence.objects import restored
from . import states, trees

Extra = Callable[[Any], dict[str, Any]] | None


def _both(name: str, extra: Extra) -> dict[str, Extra]:
    return dict.fromkeys([f"{name}Classifier", f"{name}Regressor"], extra)


def _all(family: str, names: str, extra: Extra = None) -> dict[str, Extra]:
    return {f"{family}.{name}": extra for name in names.split()}


# The classes that both libraries have.
_ALIKE: dict[str, Extra] = {
    **_all("cluster", "KMeans MeanShift"),
    "decomposition.PCA": lambda model: {"_seen": None},
    **_both("ensemble.AdaBoost", states.committee),
    **_both("ensemble.Bagging", states.average),
    **_both("ensemble.HistGradientBoosting", trees.hist_state),
    **_both("ensemble.RandomForest", states.average),
    **_both("ensemble.Stacking", states.stack),
    **_both("ensemble.Voting", None),
    **_all("feature_extraction.text", "CountVectorizer TfidfVectorizer", states.vectoriser),
    "feature_extraction.text.TfidfTransformer": states.vectoriser,
    "impute.SimpleImputer": states.imputer,
    "kernel_ridge.KernelRidge": states.kernel_ridge,
    **_all("linear_model", "ElasticNet Lasso LassoCV LinearRegression Ridge RidgeCV"),
    **_all("linear_model", "LogisticRegression LogisticRegressionCV Perceptron"),
    **_all("linear_model", "GammaRegressor PoissonRegressor TweedieRegressor", states.generalised),
    **_all("mixture", "BayesianGaussianMixture GaussianMixture"),
    **_all("naive_bayes", "BernoulliNB MultinomialNB"),
    "naive_bayes.CategoricalNB": lambda model: {"categories_": {}},
    "naive_bayes.GaussianNB": states.gaussian_bayes,
    **_both("neighbors.KNeighbors", states.nearest),
    "neighbors.NearestNeighbors": states.nearest,
    **_both("neural_network.MLP", None),
    **_all("preprocessing", "OneHotEncoder OrdinalEncoder", states.encoder),
    "preprocessing.MinMaxScaler": states.range_scaler,
    "preprocessing.StandardScaler": lambda model: {"_is_converted": True},
    **_all("svm", "LinearSVC LinearSVR"),
    **_all("svm", "SVC SVR", states.kernel_machine),
    **_both("tree.DecisionTree", trees.tree_state),
}
_LINEAR = """ARDRegression BayesianRidge ElasticNetCV HuberRegressor Lars LarsCV LassoLars
    LassoLarsCV LassoLarsIC MultiTaskElasticNet MultiTaskLasso OrthogonalMatchingPursuit
    QuantileRegressor SGDRegressor TheilSenRegressor"""
# Classes that are fitted otherwise, but answer as one of ours does.
_KIN = {
    "cluster.MiniBatchKMeans": "cluster.KMeans",
    "svm.NuSVC": "svm.SVC",
    "svm.NuSVR": "svm.SVR",
    **dict.fromkeys(_all("linear_model", _LINEAR), "linear_model.LinearRegression"),
    **dict.fromkeys(
        _all("linear_model", "RidgeClassifier RidgeClassifierCV SGDClassifier"), "svm.LinearSVC"
    ),
    **{
        theirs + role: ours + role
        for theirs, ours in [
            ("ensemble.ExtraTrees", "ensemble.RandomForest"),
            ("ensemble.GradientBoosting", "ensemble.HistGradientBoosting"),
            ("tree.ExtraTree", "tree.DecisionTree"),
        ]
        for role in ("Classifier", "Regressor")
    },
}
_COLUMNS = "n_features_in_", "feature_names_in_"


def _our_name(model: Any) -> tuple[str, Extra, bool]:
    """Return our class, what it needs, and whether it shares the model's parameters."""
    name = public_name(type(model)).removeprefix("sklearn.")
    ours = _KIN.get(name, name)
    if ours not in _ALIKE or not type(model).__module__.startswith("sklearn."):
        raise TypeError("fastml has no such class")
    if "GradientBoosting" in ours and ours != name:
        return ours, trees.gradient_boosting_state, False
    if ours == "svm.LinearSVC" and hasattr(model, "predict_proba"):
        if model.loss != "log_loss" or len(getattr(model, "classes_", ())) > 2:
            raise TypeError("its probabilities are not those of logistic regression")
        return "linear_model.LogisticRegression", states.linear_classifier, False
    if ours != name and name.startswith("linear_model"):
        is_classifier = ours == "svm.LinearSVC"
        return ours, states.linear_classifier if is_classifier else states.linear_regressor, False
    output = vars(model).get("_sklearn_output_config", {}).get("transform", "default")
    if ours != name and output != "default":
        raise TypeError("the columns of its tables would have other names")
    return ours, _ALIKE[ours], True


def _of_ours(model: Any, is_fitted: bool) -> Any:
    name, extra, shares_parameters = _our_name(model)
    family, _, own = f"fastml.{name}".rpartition(".")
    kind = getattr(importlib.import_module(family), own)
    taken = inspect.signature(kind).parameters.keys() if shares_parameters else set()
    parameters = {k: _value(v, False) for k, v in model.get_params(False).items() if k in taken}
    if not is_fitted:
        return kind(**parameters)
    check_is_fitted(model)
    names = [key for key in vars(model) if key.endswith("_") and not key.startswith("_")]
    if not shares_parameters:
        names = ["coef_", "intercept_", "classes_"]
    state = {
        key: _value(getattr(model, key), key != "estimator_")
        for key in [*names, *_COLUMNS, "_sklearn_output_config"]
        if hasattr(model, key)
        and key != "tree_"
        and not isinstance(getattr(kind, key, None), property)
    }
    if "named_estimators_" in state:
        fitted = iter(state["estimators_"])
        pairs = model.named_estimators_.items()
        state["named_estimators_"] = Bunch(
            **{k: v if v == "drop" else next(fitted) for k, v in pairs}
        )
    state |= extra(model) if extra else {}
    return restored(f"fastml.{name}", parameters | state | {"_format_version": FORMAT_VERSION})


def _of_parts(model: Any, is_fitted: bool) -> Any:
    """Return a container of scikit-learn's that holds our steps."""
    made = copy.copy(model)
    if isinstance(model, Pipeline):
        made.steps = [(name, _step(name, own, is_fitted)) for name, own in model.steps]
        return made
    made.transformers, made.remainder = _value([model.transformers, model.remainder], False)
    if is_fitted:
        check_is_fitted(model)
        made.transformers_ = [
            (name, _step(name, own, model.output_indices_[name].stop > 0), columns)
            for name, own, columns in model.transformers_
        ]
    return made


def _step(name: str, step: Any, is_fitted: bool) -> Any:
    try:
        return _value(step, is_fitted)
    except TypeError as error:
        raise TypeError(f"Step {name!r}: {error}") from None


def _value(value: Any, is_fitted: bool) -> Any:
    """Return a copy of a value in which every estimator is ours."""
    if type(value) in (list, tuple):
        return type(value)(_value(own, is_fitted) for own in value)
    if isinstance(value, BaseEstimator) and is_search(value):
        return _value(unwrapped(value) if is_fitted else value.estimator, is_fitted)
    if isinstance(value, Pipeline | ColumnTransformer):
        return _of_parts(value, is_fitted)
    is_identity = isinstance(value, FunctionTransformer) and value.func is None
    if is_identity or isinstance(value, Estimator | LabelEncoder):
        return copy.deepcopy(value)
    if not isinstance(value, BaseEstimator):
        return value if isinstance(value, Bunch) else copy.deepcopy(value)
    try:
        return _of_ours(value, is_fitted)
    except TypeError as error:
        raise TypeError(f"Cannot convert {type(value).__name__}: {error}") from None


def from_sklearn(fitted: Any) -> Any:
    """Return a fastml model that predicts as a fitted scikit-learn one does.

    Parameters
    ----------
    fitted : estimator, Pipeline or search
        Of a class that fastml has, or one that answers alike: extra trees, `GradientBoosting`,
        `NuSVC`, `MiniBatchKMeans` and most linear models. Those become our nearest class, so a
        new `fit` would use that class's method. `fitted` is not changed, and shares nothing.

    Returns
    -------
    estimator or Pipeline

    Raises
    ------
    TypeError
        Naming a step or a setting that cannot be converted.

    Notes
    -----
    scikit-learn reads times as counts of their column's unit, and does not record which. So a
    model that was fitted on times takes those counts, `X.astype("int64")`, and refuses times.

    Examples
    --------
    >>> from sklearn.ensemble import ExtraTreesClassifier
    >>> import fastml
    >>> model = fastml.from_sklearn(ExtraTreesClassifier().fit([[0], [1]], ["no", "yes"]))
    >>> type(model).__name__, model.predict([[1]]).tolist()
    ('RandomForestClassifier', ['yes'])
    """
    if not isinstance(fitted, BaseEstimator):
        raise TypeError(f"from_sklearn takes a fitted estimator, not {fitted!r:.60}.")
    return _value(fitted, True)
