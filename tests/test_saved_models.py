"""Pickles of each format version must open in every later release.

To add a version's file, run `python -m tests.test_saved_models`. Never rewrite one.
"""

import copy
import pickle
import pickletools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from fastml._core.estimator import FORMAT_VERSION
from fastml.cluster import KMeans
from fastml.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors

FOLDER = Path(__file__).parent / "saved"
X = np.arange(60.0).reshape(20, 3) ** 2 % 17
TABLE = pd.DataFrame(X, columns=["a", "b", "c"])


def models():
    """Return fitted models by name, each with a function that uses all its state."""
    return {
        "kmeans": (KMeans(3, random_state=0).fit(TABLE), lambda m: m.transform(TABLE)),
        "tree": (NearestNeighbors(p=3).fit(X), lambda m: m.kneighbors()),
        "sparse": (
            KNeighborsClassifier(metric="cosine").fit(sp.csr_array(X), ["a", "b"] * 10),
            lambda m: m.predict_proba(X) + (m.predict(X) == "a")[:, None],
        ),
        "precomputed": (
            KNeighborsRegressor(metric="precomputed").fit(X @ X.T, X),
            lambda m: m.predict(None),
        ),
    }


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_released_formats_open(version):
    saved = pickle.loads((FOLDER / f"format-{version}.pickle").read_bytes())
    for name, (model, expected) in saved.items():
        assert_allclose(models()[name][1](model), expected, rtol=1e-12)


def test_pickles_name_only_public_classes():
    content = pickle.dumps([model for model, _ in models().values()])
    words = {word for _, word, _ in pickletools.genops(content) if isinstance(word, str)}
    assert {w for w in words if w.startswith("fastml")} == {"fastml.cluster", "fastml.neighbors"}


def test_copies_answer_alike():
    for model, use in models().values():
        assert_allclose(use(copy.deepcopy(model)), use(model), rtol=0)


def test_a_newer_format_is_refused():
    state = {**KMeans().__getstate__(), "_format_version": FORMAT_VERSION + 1}
    with pytest.raises(ValueError, match="newer fastml"):
        KMeans().__setstate__(state)


if __name__ == "__main__":
    with (FOLDER / f"format-{FORMAT_VERSION}.pickle").open("xb") as file:
        pickle.dump({name: (m, use(m)) for name, (m, use) in models().items()}, file, 4)
