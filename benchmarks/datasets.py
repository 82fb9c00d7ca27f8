"""Generated and real inputs. A case whose real data is absent is skipped."""

import gzip
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

# Where Debian's package dataset-fashion-mnist puts it.
FASHION_MNIST = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
TABLES = {
    "birch1": "clustering/birch1",
    "covertype": "classification/covertype_sample",
    "letter": "classification/letter",
    "magic": "classification/magic",
    "spambase": "classification/spambase",
    "sms": "text/sms_spam",
}


def _fashion_mnist():
    if not FASHION_MNIST.exists():
        pytest.skip("set FASHION_MNIST to the folder of its idx files")
    files = (FASHION_MNIST / f"{part}-images-idx3-ubyte.gz" for part in ("train", "t10k"))
    pixels = b"".join(gzip.decompress(file.read_bytes())[16:] for file in files)
    return np.frombuffer(pixels, np.uint8).reshape(-1, 784)


def _table(name):
    if "FASTML_DATA" not in os.environ:
        pytest.skip("set FASTML_DATA to the folder of real data sets")
    table = pd.read_csv(Path(os.environ["FASTML_DATA"]) / f"{TABLES[name]}.csv.gz")
    return table.drop(columns="target").sample(frac=1, random_state=0).to_numpy()


def load(name, n_rows, n_features, dtype):
    """Return `normal` noise, 50 overlapping `blobs`, or the head of a real data set."""
    random = np.random.default_rng(0)
    if name == "sms":
        from sklearn.feature_extraction.text import TfidfVectorizer

        words = TfidfVectorizer(max_features=n_features, dtype=np.dtype(dtype).type)
        return words.fit_transform(_table(name)[:n_rows, 0])
    if name in ("normal", "blobs"):
        X = random.normal(size=(n_rows, n_features))
        if name == "blobs":
            X += 2 * random.normal(size=(50, n_features))[random.integers(50, size=n_rows)]
    else:
        X = (_fashion_mnist() if name == "fashion" else _table(name))[:n_rows]
    assert X.shape == (n_rows, n_features)
    return np.ascontiguousarray(X, dtype)
