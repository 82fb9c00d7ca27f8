"""Each pytest process times one library, since idle OpenMP threads slow the next."""

import ctypes
import importlib
import math
import re
import sys
import time
from pathlib import Path

import pytest

PACKAGES = {"fastml": "fastml", "scikit-learn": "sklearn", "intelex": "sklearnex"}
# Seconds spent on the timed rounds of one entry, where more than one fits.
_BUDGET = 1.5


def pytest_addoption(parser):
    parser.addoption("--library", default="fastml", help="the library to time")


@pytest.fixture
def library(request):
    return request.config.getoption("library")


@pytest.fixture
def family(library):
    """Return a function that imports a module of a library with scikit-learn's API."""

    def load(name):
        if library not in PACKAGES:
            pytest.skip(f"{library} does not have scikit-learn's API")
        return importlib.import_module(f"{PACKAGES[library]}.{name}")

    return load


def _kibibytes(field):
    return int(
        re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    )


def _peak_mebibytes(call):
    """Return how far resident memory rises during a call. Measured on Linux only."""
    if sys.platform != "linux":
        call()
        return None
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = _kibibytes("VmRSS")
    call()
    return (_kibibytes("VmHWM") - before) / 1024


@pytest.fixture
def race(benchmark, library):
    """Return a function that times a call and records the quality of its result.

    `loss` maps the result to a number, lower for better, that `quality` names.
    """

    def run(table, case, call, quality, loss, setting=""):
        call()
        start = time.perf_counter()
        peak = _peak_mebibytes(call)
        seconds = time.perf_counter() - start
        rounds = min(max(math.ceil(_BUDGET / seconds), 1 if seconds > 5 else 2), 300)
        result = benchmark.pedantic(call, rounds=rounds)
        benchmark.extra_info.update(
            table=table,
            case=case,
            library=library,
            setting=setting,
            quality=quality,
            loss=float(loss(result)),
            peak=peak,
        )

    return run
