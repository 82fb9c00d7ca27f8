import gc
import os
import signal
import sys

import pytest

from .helpers import general_route

os.environ["MPLBACKEND"] = "agg"
# A shell's background jobs ignore Ctrl-C, which some tests wait for.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Compiling leaves millions of objects, which each full collection would go through.
gc.set_threshold(50_000, 10, 100)


@pytest.fixture(autouse=True)
def kernel_tests_reach_their_kernels(request):
    """Small arrays would take a shortcut, past the batch kernels whose edges they are to test."""
    if request.node.get_closest_marker("kernel") and request.path.parent.name != "embed":
        with general_route():
            yield
    else:
        yield


@pytest.fixture(autouse=True)
def figures_are_closed():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
