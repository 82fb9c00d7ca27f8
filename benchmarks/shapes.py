"""Tables of other shapes and kinds than the sweep's own."""

import functools

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import OneHotEncoder, normalize


def _as_drawn(X):
    return X


def _unscaled(X):
    return X * np.logspace(-1, 3, X.shape[1]) + np.logspace(2, 0, X.shape[1])


def _correlated(X):
    """Return mixtures of 30 of the features, of falling sizes, with a little of each one's own."""
    mixes = np.random.default_rng(0).normal(size=(30, X.shape[1])) / np.arange(1, 31)[:, None]
    return X[:, :30] @ mixes + 0.2 * X


def _one_hot(X):
    return sp.csr_array(OneHotEncoder().fit_transform((3 * np.exp(X)).round().clip(0, 30)))


def _words(X):
    """Return unit rows of counts, in which a few of 6,000 words are common and most are rare."""
    words = (np.exp(3 * np.abs(X)).astype(int) * 7 + (X > 0)) % 6000
    starts = np.arange(0, X.size + 1, X.shape[1], dtype=np.int32)
    parts = np.ones(X.size), words.ravel().astype(np.int32), starts
    counts = sp.csr_array(parts, shape=(len(X), 6000))
    counts.sum_duplicates()
    return normalize(counts)


# Rows, drawn features, classes, and what is made of the features.
SHAPES = {
    "300 x 1,500": (300, 1500, 3, _as_drawn),
    "900 x 600": (900, 600, 2, _as_drawn),
    "200 x 2,500, correlated": (200, 2500, 2, _correlated),
    "1,500 x 300, correlated": (1500, 300, 4, _correlated),
    "4,000 x 150": (4000, 150, 2, _as_drawn),
    "4,000 x 2": (4000, 2, 2, _as_drawn),
    "3,000 x 20, 60 classes": (3000, 20, 60, _as_drawn),
    "4,000 x 30, 0 or 1": (4000, 30, 2, lambda X: 1.0 * (X > 1)),
    "3,000 x 25, unscaled": (3000, 25, 3, _unscaled),
    "4,000 x 10, one-hot": (4000, 10, 2, _one_hot),
    "2,000 x 6,000, sparse": (2000, 50, 5, _words),
}


@functools.cache
def shaped(name):
    """Return rows, their classes, and a positive target."""
    n_rows, width, n_classes, change = SHAPES[name]
    random = np.random.default_rng(width)
    labels = random.integers(n_classes, size=n_rows)
    X = random.normal(size=(n_classes, width))[labels] * 0.6 + random.normal(size=(n_rows, width))
    values = random.gamma(9, np.exp(X @ random.normal(size=width) / (2.5 * width**0.5)) / 9)
    return change(X), labels, values
