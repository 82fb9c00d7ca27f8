"""Textbook twins of the kernels. Imports nothing from fastml."""

import numpy as np


def distances(A, B, metric="euclidean", p=2):
    A, B = np.asarray(A, float), np.asarray(B, float)
    if metric == "cosine":
        lengths = np.outer(np.linalg.norm(A, axis=1), np.linalg.norm(B, axis=1))
        return 1 - A @ B.T / np.where(lengths > 0, lengths, 1)
    gaps = np.abs(A[:, None] - B[None])
    return {
        "euclidean": lambda: np.sqrt((gaps**2).sum(2)),
        "sqeuclidean": lambda: (gaps**2).sum(2),
        "manhattan": lambda: gaps.sum(2),
        "chebyshev": lambda: gaps.max(2),
        "hamming": lambda: (gaps > 0).mean(2),
        "minkowski": lambda: (gaps**p).sum(2) ** (1 / p),
    }[metric]()


def nearest(matrix, k):
    indices = matrix.argsort(axis=1, kind="stable")[:, :k]
    return np.take_along_axis(matrix, indices, axis=1), indices


def lloyd(X, centres, weights, n_iter):
    """Return the centres after `n_iter` iterations, and the labels that they give."""
    centres = centres.copy()
    for _ in range(n_iter):
        squared = distances(X, centres, "sqeuclidean")
        labels, farthest_first = squared.argmin(1), (-squared.min(1)).argsort()
        empty = np.setdiff1d(range(len(centres)), labels)
        labels[farthest_first[: len(empty)]] = empty
        for c in range(len(centres)):
            members = labels == c
            centres[c] = np.average(X[members].astype(float), 0, weights[members])
    return centres, distances(X, centres, "sqeuclidean").argmin(1)


def kmeans_plusplus(X, weights, k, random):
    def draw(shares, count):
        ends = shares.cumsum()
        return ends.searchsorted(random.random_sample(count) * ends[-1], "right")

    chosen = list(draw(weights, 1))
    while len(chosen) < k:
        squared = distances(X, X[chosen], "sqeuclidean").min(1)
        trials = draw(weights * squared, 2 + int(np.log(k)))
        left = np.minimum(distances(X[trials], X, "sqeuclidean"), squared) @ weights
        chosen.append(trials[np.argmax(left <= left.min() * (1 + 1e-12))])
    return X[chosen]
