"""Collections as they really come: in uneven partitions, some of them empty."""

from itertools import pairwise

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from ..helpers import blobs

X, CODES = blobs(1500, 6)
X = X / 2
LABELS = np.array(list("ebcad"))[CODES]
_RANDOM = np.random.default_rng(1)
Y = X @ np.arange(6.0) + _RANDOM.normal(size=len(X))
NOISY = np.where(_RANDOM.random(len(X)) < 0.2, _RANDOM.choice(list("abcde"), len(X)), LABELS)
CHUNKS = 0, 700, 1, 0, 299, 500
# The partition of one row has none.
WEIGHTS = _RANDOM.integers(4, size=len(X)) * (np.arange(len(X)) != 700) * 0.5
GAPPY = np.where(_RANDOM.random(X.shape) < 0.1, np.nan, X)
TABLE = pd.DataFrame(GAPPY[:, :3].round(1), columns=["x", "y", "z"]).assign(
    town=pd.array(np.where(np.arange(len(X)) > 1200, "late", NOISY), "str"),
    when=pd.to_datetime(CODES, unit="D"),
)
TABLE.loc[650:720, "town"] = None


def cut(data, chunks=CHUNKS):
    """Return an array, or for pandas' kinds a collection whose lengths are unknown."""
    if isinstance(data, np.ndarray):
        return da.from_array(data, (chunks, *data.shape[1:]))
    ends = np.cumsum([0, *chunks])
    parts = [dask.delayed(data.iloc[a:b]) for a, b in pairwise(ends)]
    return dd.from_delayed(parts, data.iloc[:0])


def assert_same_model(found, expected, rtol=1e-9):
    """Compare all public arrays of numbers, and all labels."""
    assert type(found) is type(expected)
    names = [name for name in vars(expected) if name.endswith("_") and name != "n_iter_"]
    assert names
    for name in names:
        ours, theirs = getattr(found, name), getattr(expected, name)
        if isinstance(theirs, dict):
            assert list(ours) == list(theirs)
            ours, theirs = list(ours.values()), list(theirs.values())
        pairs = zip(ours, theirs, strict=True) if isinstance(theirs, list) else [(ours, theirs)]
        for a, b in ((np.asarray(a), np.asarray(b)) for a, b in pairs):
            assert a.shape == b.shape, name
            if b.dtype.kind == "f":
                assert a.dtype == b.dtype, name
                size = np.abs(b[np.isfinite(b)]).max(initial=0)
                assert_allclose(a, b, rtol, rtol * size + 1e-12, err_msg=name)
            else:
                assert a.tolist() == b.tolist(), name
