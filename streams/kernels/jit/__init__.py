"""Compiling kernels. Nothing outside this folder imports Numba or LLVM.

    decorators         `@entry`, `@kernel`, `@subroutine` and `direct`
    pipelines          how entry points and their helpers are compiled
    cache              compiled code on disk
    unsigned_indexes   the compiler pass that drops Python's negative indexes
    compiler           holding the compiler still
    intrinsics         `compile_as`, and single processor instructions that are defined with it
    simd               sixteen float32s as one value
    vector_math        `log`, `exp` and `dot` in forms that the compiler can vectorise

Much of this rests on Numba's private interfaces, so pyproject.toml puts an upper bound on its version.
"""
