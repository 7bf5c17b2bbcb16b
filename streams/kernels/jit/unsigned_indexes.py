"""A compiler pass that drops the support for negative indexes, which costs kernels a seventh of their time.

A constant, as in `array[-1]`, still counts from the end. Any other negative index is out of bounds.
"""

from typing import Any

from numba import types
from numba.core import ir
from numba.core.compiler_machinery import FunctionPass, register_pass


def _unsigned(index: Any) -> Any:
    if isinstance(index, types.BaseTuple):
        return types.BaseTuple.from_types([_unsigned(part) for part in index])
    return types.uintp if isinstance(index, types.Integer) and not isinstance(index, types.Literal) else index


@register_pass(mutates_CFG=False, analysis_only=False)
class UnsignedIndexes(FunctionPass):  # type: ignore[misc]
    _name = "streamgram_unsigned_indexes"

    def __init__(self) -> None:
        FunctionPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        for site, signature in list(state.calltypes.items()):
            is_indexing = isinstance(site, ir.SetItem) or (isinstance(site, ir.Expr) and site.op == "getitem")
            if is_indexing and signature and isinstance(signature.args[0], types.Buffer):
                array, index, *value = signature.args
                del state.calltypes[site]
                state.calltypes[site] = signature.replace(args=(array, _unsigned(index), *value))
        return True
