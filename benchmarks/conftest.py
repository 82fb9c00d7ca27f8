"""Each pytest process times one library, since idle OpenMP threads slow the next."""

import ctypes
import importlib
import re
import sys
import timeit
from pathlib import Path

import pytest

PACKAGES = {"fastml": "fastml", "scikit-learn": "sklearn", "intelex": "sklearnex"}
# Seconds spent on the timed rounds of one entry, where more than one fits.
_BUDGET = 1.0
# A peer that takes this many seconds is timed once, after its warm-up.
_SLOW = 2.0
# Beside this many, a warm-up makes no difference.
_VERY_SLOW = 10.0


def pytest_addoption(parser):
    parser.addoption("--library", default="fastml", help="the library to time")


@pytest.fixture
def library(request):
    return request.config.getoption("library")


@pytest.fixture
def only(library):
    """Return a function that skips a case for all peers but those it is given."""

    def admit(*peers):
        if library not in ("fastml", *peers):
            pytest.skip("not a contender")

    return admit


@pytest.fixture
def family(library):
    """Return a function that imports a module of a library with scikit-learn's API."""

    def load(name):
        if library not in PACKAGES:
            pytest.skip(f"{library} does not have scikit-learn's API")
        return importlib.import_module(f"{PACKAGES[library]}.{name}")

    return load


def _kibibytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


class _MemoryWatch:
    """How far resident memory rises inside a `with` block. Measured on Linux only."""

    mebibytes = None

    def __enter__(self):
        if sys.platform == "linux":
            ctypes.CDLL(None).malloc_trim(0)
            Path("/proc/self/clear_refs").write_text("5")
            self._before = _kibibytes("VmRSS")

    def __exit__(self, *error):
        if sys.platform == "linux":
            self.mebibytes = (_kibibytes("VmHWM") - self._before) / 1024


def _seconds(call):
    return timeit.timeit(call, number=1)


@pytest.fixture
def race(benchmark, library):
    """Return a function that times a call and records the quality of its result.

    `loss` maps the result to a number, lower for better, that `quality` names.
    """

    def run(table, case, call, quality, loss, setting=""):
        results, peak = [], _MemoryWatch()
        with peak:
            seconds = _seconds(lambda: results.append(call()))
        if seconds > _VERY_SLOW and library != "fastml":
            result, benchmark.extra_info["seconds"] = benchmark.pedantic(results.pop), seconds
        elif seconds > _SLOW and library != "fastml":
            results.clear()
            with peak:
                result = benchmark.pedantic(call)
        else:
            results.clear()
            with peak:
                seconds = _seconds(call)
            result = benchmark.pedantic(call, rounds=min(max(int(_BUDGET / seconds), 2), 300))
        benchmark.extra_info.update(
            table=table,
            case=case,
            library=library,
            setting=setting,
            quality=quality,
            loss=float(loss(result)),
            peak=peak.mebibytes,
        )

    return run
