"""C4.5 and C5.0 against c50py, and against Quinlan's own C5.0 if R has the package C50."""

import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from .datasets import labelled

TITLE, ERROR = "C4.5 and C5.0: fit", "held-out error"
VARIANTS = {
    "one tree": {},
    "winnowed": {"winnow": True},
    "rules": {"rules": True},
    "10 trials": {"trials": 10},
}
every_table = pytest.mark.parametrize("name", ["adult", "mushroom", "letter"])
every_variant = pytest.mark.parametrize("variant", VARIANTS)


def _model(library, variant):
    if library == "fastml":
        from fastml.tree import C45Classifier, C50Classifier

        options = VARIANTS[variant]
        return C50Classifier(random_state=0, **options) if options else C45Classifier()
    import c50py

    if variant == "rules":
        return c50py.C5RulesClassifier()
    return c50py.C5Classifier(random_state=0, **VARIANTS[variant])


@every_variant
@every_table
def test_multiway_fit(race, only, library, name, variant):
    # c50py's other cases would take minutes.
    only(*["c50py"] * (variant == "one tree" or name == "mushroom"))
    task, model = labelled(name, None, "table"), _model(library, variant)
    race(
        TITLE,
        f"{task.name}, {variant}",
        lambda: model.fit(task.X, task.y),
        ERROR,
        lambda _: task.error(model.predict(task.X_held)),
    )


def _run_r(*arguments):
    return subprocess.run(["Rscript", *map(str, arguments)], capture_output=True, text=True)


@every_variant
@every_table
def test_multiway_fit_in_r(benchmark, only, name, variant, tmp_path):
    only()
    if not shutil.which("Rscript") or _run_r("-e", "library(C50)").returncode:
        pytest.skip("needs R and its package C50")
    task, options = labelled(name, None, "table"), VARIANTS[variant]
    table = pd.concat([task.X.assign(target=task.y), task.X_held.assign(target=task.y_held)])
    for column in table.select_dtypes("category"):
        # R and C5.0 give some words and signs a meaning.
        codes = range(len(table[column].cat.categories))
        table[column] = table[column].cat.rename_categories([f"v{k}" for k in codes])
    table.to_csv(path := tmp_path / "table.csv", index=False)
    flags = options.get("trials", 1), "rules" in options, "winnow" in options
    done = benchmark.pedantic(_run_r, (Path(__file__).parent / "c50.R", path, len(task.y), *flags))
    assert done.returncode == 0, done.stderr
    seconds, loss = map(float, done.stdout.split())
    benchmark.extra_info.update(table=TITLE, case=f"{task.name}, {variant}", library="C5.0 in R")
    benchmark.extra_info.update(seconds=seconds, setting="", quality=ERROR, loss=loss, peak=None)
