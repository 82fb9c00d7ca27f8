"""Numba's pipeline with less LLVM work, which takes over a quarter off the first call.

Numba optimises every function twice and makes machine code of it, with all that it
calls, so a helper four calls deep goes through LLVM ten times. Here only kernels do, once.
"""

from types import SimpleNamespace
from typing import Any

import llvmlite.binding as llvm
from numba.core import codegen, compiler


class _KernelLibrary(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        options = llvm.create_pipeline_tuning_options(speed_level=3)
        # Hot loops are already as wide as they should be: unrolling only adds code.
        options.loop_unrolling = options.loop_interleaving = False
        options.loop_vectorization, options.slp_vectorization = True, False
        passes = llvm.create_pass_builder(self._codegen._tm, options)
        passes.getModulePassManager().run(self._final_module, passes)


class _HelperLibrary(_KernelLibrary):
    """LLVM code that can be linked into other code, but not run."""

    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class KernelCompiler(compiler.Compiler):
    """Compiles a function that Python calls."""

    library_class = _KernelLibrary

    def __init__(self, typing: Any, target: Any, library: Any, *others: Any) -> None:
        library = self.library_class(target.codegen(), "fastml")
        library.enable_object_caching()
        super().__init__(typing, target, library, *others)


class HelperCompiler(KernelCompiler):
    """Compiles a function that only runs inlined in others."""

    library_class = _HelperLibrary
