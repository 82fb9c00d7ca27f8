"""Draw the README's chart from the tables of the manual: `python -m benchmarks.chart`."""

import re
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
# Each line of the chart, and how the titles of its tables begin.
LINES = {
    "Least squares, ridge, lasso": ("LinearRegression", "Ridge", "Lasso"),
    "Logistic, generalised linear": ("LogisticRegression", "Generalised"),
    "Ordinal, mixed models": ("Ordinal", "Mixed"),
    "Naive Bayes": ("Naive",),
    "Nearest neighbours": ("kNN",),
    "SVMs, kernel ridge": ("LinearSVC", "SVC", "Kernel"),
    "Trees": ("One full tree", "C4.5"),
    "Forests": ("Random forest",),
    "Boosting": ("Histogram", "AdaBoost"),
    "Networks, perceptron": ("Networks", "Perceptron"),
    "Clustering": ("k-means", "Mean shift", "Fuzzy"),
    "Mixtures": ("GaussianMixture", "Bayesian", "Categorical"),
    "PCA": ("PCA",),
    "Itemsets, rules": ("Itemsets", "Rules"),
    "Decision processes": ("MDPs", "Continuous"),
    "Transformers": ("Transformers",),
    "On Dask": ("Dask cluster",),
    "One row": ("One row",),
    "Small batches": ("Small batches",),
}
_HIGHEST = 100


def main():
    tables = (DOCS / "benchmarks.md").read_text().split("\n## ")
    ax = Figure((7, 5), layout="constrained").subplots()
    for place, titles in enumerate(LINES.values()):
        text = "".join(table for table in tables if table.startswith(titles))
        ratios = [min(float(own), _HIGHEST) for own in re.findall(r"\*\*([\d.]+)x\*\*", text)]
        ax.plot(ratios, [place] * len(ratios), "o", color="C0", alpha=0.45, markeredgewidth=0)
    ax.axvline(1, color="black", linewidth=0.8)
    ax.axvline(2, color="black", linewidth=0.8, linestyle=":")
    ax.set(xscale="log", xlabel="Times faster than the fastest peer; a dot for each case")
    ticks = [0.5, 1, 2, 5, 10, 20, 50]
    ax.set_xticks([*ticks, _HIGHEST], [*map(str, ticks), f"{_HIGHEST}+"])
    ax.set_yticks(range(len(LINES)), list(LINES))
    ax.invert_yaxis()
    ax.grid(axis="y", color="0.92")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "fastml"}):
        ax.figure.savefig(DOCS / "speed.svg", metadata={"Date": None})
    return ax


if __name__ == "__main__":
    main()
