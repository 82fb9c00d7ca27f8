"""Each algorithm beside scikit-learn's, on the real data that scikit-learn ships."""

import importlib
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn import datasets
from sklearn.feature_extraction.image import extract_patches_2d

from ._core.simd import REGISTER_BYTES
from ._core.threads import thread_count

_ROUNDS = 3
_LINE = "{:<30} {:<27} {:<14} {:>21} {:>21} {:>7}"


class _Task(NamedTuple):
    family: str
    estimator: str
    data: str
    measure: str
    score: Callable[[Any], float]


def _tasks() -> list[_Task]:
    digits, numbers = datasets.load_digits(return_X_y=True)
    photo = datasets.load_sample_image("china.jpg") / 255
    pixels = photo.reshape(-1, 3)
    patches = extract_patches_2d(photo, (5, 5), max_patches=33_000, random_state=0)
    surroundings = np.delete(patches.reshape(-1, 25, 3), 12, axis=1).reshape(-1, 72)
    middles = patches[:, 2, 2]

    def classify(kind: Any) -> float:
        return kind().fit(digits[::2], numbers[::2]).score(digits[1::2], numbers[1::2])

    def tell_brightness(kind: Any) -> float:
        is_bright = middles.mean(axis=1) > surroundings.mean(axis=1)
        model = kind(random_state=0).fit(surroundings[23_000:], is_bright[23_000:])
        return model.score(surroundings[:3000], is_bright[:3000])

    def classify_by_forest(kind: Any) -> float:
        return classify(lambda: kind(n_jobs=-1, random_state=0))

    def classify_by_network(kind: Any) -> float:
        return classify(lambda: kind(random_state=0))

    def classify_to_the_end(kind: Any) -> float:
        return classify(lambda: kind(max_iter=1000))

    def fill_in_pixels(kind: Any) -> float:
        model = kind().fit(surroundings[3000:], middles[3000:])
        return model.score(surroundings[:3000], middles[:3000])

    def match_colours(kind: Any) -> float:
        return kind(n_jobs=-1).fit(pixels[::2]).kneighbors(pixels[1::8])[0].mean()

    def reduce_colours(kind: Any) -> float:
        return kind(64, random_state=0).fit(pixels).inertia_

    def find_colours(kind: Any) -> float:
        return len(kind(bandwidth=0.15, bin_seeding=True).fit(pixels[::10]).cluster_centers_)

    def fit_pixels(kind: Any) -> float:
        return kind().fit(surroundings, middles).score(surroundings[:3000], middles[:3000])

    def compress(kind: Any) -> float:
        return kind(5).fit(surroundings).explained_variance_ratio_.sum()

    def model_colours(kind: Any) -> float:
        return kind(5, random_state=0).fit(pixels[::10]).lower_bound_

    digit_data, patch_data = "1,797 handwritten digits", "10,000 patches of a photo"
    all_patches = "33,000 patches of a photo"
    return [
        _Task("neighbors", "KNeighborsClassifier", digit_data, "accuracy", classify),
        _Task("neighbors", "KNeighborsRegressor", all_patches, "R2", fill_in_pixels),
        _Task(
            "neighbors", "NearestNeighbors", "136,640 pixel colours", "mean distance", match_colours
        ),
        _Task("cluster", "KMeans", "273,280 pixels, 64 colours", "inertia", reduce_colours),
        _Task("cluster", "MeanShift", "27,328 pixel colours", "clusters", find_colours),
        _Task("svm", "SVC", digit_data, "accuracy", classify),
        _Task("svm", "LinearSVC", patch_data, "accuracy", tell_brightness),
        _Task("linear_model", "LinearRegression", all_patches, "R2", fit_pixels),
        _Task("linear_model", "LogisticRegression", digit_data, "accuracy", classify_to_the_end),
        _Task("neural_network", "MLPClassifier", digit_data, "accuracy", classify_by_network),
        _Task("naive_bayes", "GaussianNB", digit_data, "accuracy", classify),
        _Task("decomposition", "PCA", all_patches, "variance kept", compress),
        _Task("mixture", "GaussianMixture", "27,328 pixel colours", "likelihood", model_colours),
        _Task("tree", "DecisionTreeClassifier", patch_data, "accuracy", tell_brightness),
        _Task("ensemble", "RandomForestClassifier", digit_data, "accuracy", classify_by_forest),
        _Task(
            "ensemble", "HistGradientBoostingClassifier", patch_data, "accuracy", tell_brightness
        ),
    ]


def _time(task: _Task, package: str) -> tuple[float, float]:
    kind = getattr(importlib.import_module(f"{package}.{task.family}"), task.estimator)
    score, times = task.score(kind), []
    for _ in range(_ROUNDS):
        start = time.perf_counter()
        task.score(kind)
        times.append(time.perf_counter() - start)
    return score, min(times)


def run_demo() -> None:
    """Print the score and the warm time of each task, in both libraries."""
    print(
        f"{thread_count(None)} threads, {8 * REGISTER_BYTES}-bit vectors. Best of "
        f"{_ROUNDS} runs, after one that compiles.\n"
    )
    print(_LINE.format("", "data", "score", "fastml", "scikit-learn", "gain"))
    for task in _tasks():
        ours, theirs = _time(task, "fastml"), _time(task, "sklearn")
        cells = [f"{score:.4g} {1000 * took:8.1f} ms" for score, took in (ours, theirs)]
        gain = f"{theirs[1] / ours[1]:.1f}x"
        print(_LINE.format(task.estimator, task.data, task.measure, *cells, gain), flush=True)
