"""Kernel matrices and objectives, straight from their definitions."""

import numpy as np

from ..naive import distances


def kernel_matrix(A, B, kernel, gamma, coef0=0.0, degree=3):
    A, B = np.asarray(A, float), np.asarray(B, float)
    return {
        "linear": lambda: A @ B.T,
        "poly": lambda: (gamma * A @ B.T + coef0) ** degree,
        "sigmoid": lambda: np.tanh(gamma * A @ B.T + coef0),
        "rbf": lambda: np.exp(-gamma * distances(A, B, "sqeuclidean")),
    }[kernel]()


def violation(matrix, beta, goals, lows, highs, epsilon=0.0):
    """Return LIBSVM's measure of how far a feasible point is from the optimum."""
    assert np.all((lows <= beta) & (beta <= highs))
    assert abs(beta.sum()) <= 1e-12 * np.abs(beta).sum()
    residuals = goals - matrix @ beta
    ups = residuals - np.where(beta < 0, -epsilon, epsilon)
    downs = residuals - np.where(beta > 0, epsilon, -epsilon)
    return ups[beta < highs].max() - downs[beta > lows].min()


def linear_objective(model, X, y, weights=1.0):
    """Return LIBLINEAR's objective, for two classes or a regression."""
    coef, bias = np.ravel(model.coef_), np.ravel(model.intercept_)[0]
    scores = X @ coef + bias
    if hasattr(model, "classes_"):
        excess = 1 - np.where(y == model.classes_[1], scores, -scores)
    else:
        excess = np.abs(scores - y) - model.epsilon
    loss = np.sum(weights * np.maximum(excess, 0) ** (1 + ("squared" in model.loss)))
    terms = np.append(coef, bias / model.intercept_scaling)
    is_l1 = getattr(model, "penalty", None) == "l1"
    return model.C * loss + (np.abs(terms).sum() if is_l1 else terms @ terms / 2)
