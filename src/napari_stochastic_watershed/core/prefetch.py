"""A hint to the processor, for kernels that leap about a large array in an order that they know ahead."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic


def _define(_typing_context: Any, _address: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        pointer, word = builder.inttoptr(arguments[0], cgutils.voidptr_t), cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, word, word, word])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], kind)
        builder.call(hint, [pointer, word(0), word(3), word(1)])

    return types.void(types.int64), generate


#: `prefetch(address)` starts loading that byte into the cache. Any address is safe.
prefetch: Any = intrinsic(_define)
