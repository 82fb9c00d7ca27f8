"""Builds the Cython extensions. FASTML_BOUNDSCHECK=1 builds them with index checks."""

import os
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup

checked = os.environ.get("FASTML_BOUNDSCHECK") == "1"
# A checked build is only tested, so it may as well compile quickly.
level = "-O0" if checked else "-O3"
# Generated C does not record its directives, so each kind of build has its own folder.
folder = "build/checked" if checked else "build/fast"
directives = {
    "language_level": 3,
    "boundscheck": checked,
    "initializedcheck": checked,
    "wraparound": False,
    "cdivision": True,
}
# Cython generates this module. Without it, each of the others has its own copy of memoryviews.
SHARED = "fastml._core._shared"
modules = {
    ".".join(source.with_suffix("").parts): [source.as_posix()]
    for source in sorted(Path("fastml").rglob("*.pyx"))
}
extensions = [
    Extension(
        name,
        sources,
        include_dirs=[np.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
        extra_compile_args=[] if os.name == "nt" else [level, "-g0", "-fno-math-errno"],
    )
    for name, sources in (modules | {SHARED: ["_shared.c"]}).items()
]

setup(
    ext_modules=cythonize(
        extensions,
        compiler_directives=directives,
        build_dir=folder,
        shared_utility_qualified_name=SHARED,
    ),
    options={"build": {"build_base": folder}, "build_ext": {"parallel": os.cpu_count()}},
)
