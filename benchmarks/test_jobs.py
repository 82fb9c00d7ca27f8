"""The functions of docs/jobs.md, and the same ones on scikit-learn and mlxtend."""

import gzip
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from .datasets import TABLES, real_file

_PAGE = Path(__file__).parents[1] / "docs/jobs.md"


def _table_encoder():
    from sklearn import compose, impute, pipeline, preprocessing

    numbers = pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler())
    categories = preprocessing.OneHotEncoder(handle_unknown="infrequent_if_exist", min_frequency=5)
    return compose.make_column_transformer(
        (numbers, compose.make_column_selector(dtype_include="number")),
        (categories, compose.make_column_selector(dtype_exclude="number")),
        # Its forests are several times slower on sparse rows.
        sparse_threshold=0,
    )


class _Mlxtend:
    """Answers the calls that the job makes of baskets, itemsets and rules."""

    def __init__(self, path):
        from mlxtend.preprocessing import TransactionEncoder

        with gzip.open(path, "rt") as file:
            baskets = [line.rstrip("\n").split(",") for line in file]
        encoder = TransactionEncoder().fit(baskets)
        self._frame = pd.DataFrame(encoder.transform(baskets), columns=encoder.columns_)

    def to_sparse(self):
        return self._frame.to_numpy(float)

    def apriori(self, min_support):
        from mlxtend.frequent_patterns import fpgrowth

        self._frame = fpgrowth(self._frame, min_support, use_colnames=True)
        return self

    def rules(self, min_confidence):
        from mlxtend.frequent_patterns import association_rules

        self._frame = association_rules(self._frame, min_threshold=min_confidence)
        return self

    def to_frame(self):
        return self._frame


def job(library, name):
    code, names = "\n".join(re.findall(r"```python\n(.*?)```", _PAGE.read_text(), re.DOTALL)), {}
    if library != "fastml":
        code = re.sub(r"from fastml.(patterns|preprocessing) .*", "", code).replace(
            "fastml", "sklearn"
        )
        names = {
            "TableEncoder": _table_encoder,
            "read_baskets": _Mlxtend,
            "apriori": _Mlxtend.apriori,
        }
    exec(code, names)
    return names[name]


@pytest.mark.parametrize(("name", "data"), [("census", "adult"), ("spam", "sms")])
def test_tuning(race, only, library, name, data):
    only("scikit-learn")
    table, call = pd.read_csv(real_file(f"{TABLES[data]}.csv.gz")), job(library, name)
    race(
        "Whole jobs",
        f"{name}, on {data}",
        lambda: call(table),
        "held-out error",
        lambda found: 1 - np.mean(found),
    )


def test_segments(race, only, library):
    only("scikit-learn")
    path, call = real_file("transactions/groceries.txt.gz"), job(library, "segments")
    title, quality = "Whole jobs: baskets", "1 less the best silhouette"
    race(
        title,
        f"segments, on groceries, with {len(call(path)[2])} rules",
        lambda: call(path),
        quality,
        lambda found: 1 - found[0],
    )
