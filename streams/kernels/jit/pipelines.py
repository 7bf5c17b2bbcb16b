"""Numba's compiler, arranged so that only an entry point is optimised and turned into machine code.

Left alone, Numba does both for every helper, and again for each caller that takes the helper in, so the
innermost code is compiled ten times over.
"""

import gc
from typing import Any

import llvmlite.binding as llvm
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase, DefaultPassBuilder, Flags
from numba.core.typed_passes import NopythonRewrites

from streams.kernels import compilation
from streams.kernels.jit.unsigned_indexes import UnsignedIndexes


class _Flags(Flags):  # type: ignore[misc]
    """Numba compares its flags at every step of type inference, and its own way is slow."""

    def __eq__(self, other: Any) -> bool:
        return bool(self._values == other._values)

    def __hash__(self) -> int:
        return 0


class _EntryLibrary(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        """Only what makes a function small enough to be copied into its callers quickly."""
        module.data_layout, passes = self._codegen._data_layout, llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_instruction_combine_pass()
        passes.run(module, self._codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        # A private function is not passed the many arrays of a model that it never reads.
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = llvm.Linkage.internal
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _HelperLibrary(_EntryLibrary):
    """Code that is only ever linked into an entry point, so it has no address and no environment."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> "_HelperLibrary":
        return self

    def set_env(self, *_: object) -> None:
        pass


class HelperCompiler(CompilerBase):  # type: ignore[misc]
    library_class: type[_EntryLibrary] = _HelperLibrary

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        state = self.state
        state.flags, state.library = (
            _Flags(state.flags),
            self.library_class(state.targetctx.codegen(), "kernel"),
        )
        state.library.enable_object_caching()

    def define_pipelines(self) -> list[Any]:
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.add_pass_after(UnsignedIndexes, NopythonRewrites)
        pipeline.finalize()
        return [pipeline]


class EntryCompiler(HelperCompiler):
    library_class = _EntryLibrary

    def compile_extra(self, function: Any) -> Any:
        """It makes millions of objects that all live to its end, so looking for garbage only costs time."""
        resume = gc.enable if gc.isenabled() else gc.disable
        gc.disable()
        try:
            with compilation.around(function.__name__):
                return super().compile_extra(function)
        finally:
            resume()
