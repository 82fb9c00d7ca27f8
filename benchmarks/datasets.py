"""Generated and real inputs. A case whose real data is absent is skipped."""

import gzip
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_classification, make_friedman1
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer

# Where Debian's package dataset-fashion-mnist puts it.
FASHION_MNIST = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
TABLES = {
    "adult": "classification/adult",
    "birch1": "clustering/birch1",
    "california": "regression/california_housing",
    "covertype": "classification/covertype_sample",
    "diamonds": "regression/diamonds",
    "letter": "classification/letter",
    "magic": "classification/magic",
    "satimage": "classification/satimage",
    "spambase": "classification/spambase",
    "mushroom": "classification/mushroom",
    "sms": "text/sms_spam",
}


def _fashion_mnist(kind="images-idx3", header=16):
    if not FASHION_MNIST.exists():
        pytest.skip("set FASHION_MNIST to the folder of its idx files")
    files = (FASHION_MNIST / f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k"))
    content = b"".join(gzip.decompress(file.read_bytes())[header:] for file in files)
    return np.frombuffer(content, np.uint8).reshape(70_000, -1)


def real_file(name):
    """Return the path of a real data set."""
    if "FASTML_DATA" not in os.environ:
        pytest.skip("set FASTML_DATA to the folder of real data sets")
    return Path(os.environ["FASTML_DATA"]) / name


def nist(name):
    """Return the features, the targets and the certified coefficients of a NIST regression."""
    text = gzip.decompress(real_file(f"nist/{name}.dat.gz").read_bytes()).decode()
    certified = np.array(re.findall(r"^ +B\d+ +(\S+) +\S+\s*$", text, re.MULTILINE), float)
    y, *columns = np.loadtxt(text.rpartition("Data:")[2].splitlines()[1:]).T
    if len(columns) == 1:
        columns = [columns[0] ** power for power in range(1, max(len(certified), 2))]
    return np.transpose(columns), y, certified


def shuffled(name):
    """Return a real table, with its rows in a fixed random order."""
    table = pd.read_csv(real_file(f"{TABLES[name]}.csv.gz"))
    return table.sample(frac=1, random_state=0)


def _table(name):
    return shuffled(name).drop(columns="target").to_numpy()


def load(name, n_rows, n_features, dtype):
    """Return `normal` noise, 50 overlapping `blobs`, or the head of a real data set."""
    random = np.random.default_rng(0)
    if name == "sms":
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


class Task(NamedTuple):
    """Four fifths of a labelled data set, and the fifth that is held out."""

    name: str
    role: str
    X: Any
    y: np.ndarray
    X_held: Any
    y_held: np.ndarray

    def error(self, found):
        """Return the share of held-out labels missed, or of the variance left unexplained."""
        if self.role == "Classifier":
            return np.mean(np.ravel(found) != self.y_held)
        return np.mean((np.ravel(found) - self.y_held) ** 2) / self.y_held.var()


def _topics(n_rows, n_words=100_000, n_topics=8):
    """Return TF-IDF of texts with Zipf's word counts, one word in eight of them on a topic."""
    random = np.random.default_rng(0)
    y, texts = random.integers(n_topics, size=n_rows), random.integers(n_rows, size=100 * n_rows)
    words = (n_words ** random.random(len(texts))).astype(int)
    words += (random.random(len(texts)) < 1 / 8) * (words > 20) * (y[texts] - words % n_topics)
    places = texts.astype(np.int32), words.astype(np.int32)
    counts = sparse.csr_array((np.ones(len(texts)), places), (n_rows, n_words + n_topics))
    return TfidfTransformer().fit_transform(counts), y


def _features_and_targets(name, n_rows, dtype):
    if name == "classes":
        return make_classification(n_rows, 30, n_informative=15, flip_y=0.05, random_state=0)
    if name == "friedman":
        return make_friedman1(n_rows, 20, noise=1, random_state=0)
    if name in ("fashion", "shirts"):
        y = _fashion_mnist("labels-idx1", 8)[:n_rows, 0]
        # Shirts and T-shirts are the hardest pair.
        kept = np.isin(y, (0, 6)) | (name == "fashion")
        return _fashion_mnist()[:n_rows][kept] / np.float32(255), y[kept]
    if name == "topics":
        return _topics(n_rows)
    table = shuffled(name.removesuffix(" pairs"))[:n_rows]
    y = table.pop("target").to_numpy()
    if name.startswith("sms"):
        return TfidfVectorizer(ngram_range=(1, 1 + ("pairs" in name))).fit_transform(
            table.iloc[:, 0]
        ), y
    table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
    if dtype == "table":
        return table, y
    codes = {column: table[column].cat.codes for column in table.select_dtypes("category")}
    return table.assign(**codes).to_numpy(), y


def standardised(*data):
    """Return a task with standardised features, unless they are pixels or words, and targets."""
    task = labelled(*data)
    if task.X.shape[1] < 100:
        mean, spread = task.X.mean(axis=0), task.X.std(axis=0) + 1e-9
        task = task._replace(X=(task.X - mean) / spread, X_held=(task.X_held - mean) / spread)
    if task.role == "Regressor":
        mean, spread = task.y.mean(), task.y.std()
        task = task._replace(y=(task.y - mean) / spread, y_held=(task.y_held - mean) / spread)
    return task


def correlated(n_rows, n_features, dtype):
    """Return features that share five hidden causes, and a noisy sum of up to 30 of them."""
    random = np.random.default_rng(0)
    X = random.standard_normal((n_rows, n_features), dtype)
    X += (
        random.standard_normal((n_rows, 5), dtype)
        @ random.standard_normal((5, n_features), dtype)
        / 2
    )
    y = X[:, :30] @ random.standard_normal(min(n_features, 30), dtype)
    return X, y / y.std() + random.standard_normal(n_rows, dtype) / 2


def labelled(name, n_rows=None, dtype="float32"):
    """Return a generated or real task. Strings become numbers, unless `dtype` is "table"."""
    X, y = _features_and_targets(name, n_rows, dtype)
    if dtype != "table":
        X = X.astype(dtype) if sparse.issparse(X) else np.ascontiguousarray(X, dtype)
    is_regression = name in ("friedman", "california", "diamonds")
    y = y.astype(float) if is_regression else np.unique(y, return_inverse=True)[1]
    cut, role = len(y) * 4 // 5, "Regressor" if is_regression else "Classifier"
    return Task(
        f"{name} {cut:,} x {X.shape[1]:,}, {dtype}", role, X[:cut], y[:cut], X[cut:], y[cut:]
    )
