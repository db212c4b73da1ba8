"""The one way in which kernels are compiled."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, event, types
from numba.cpython.unsafe import numbers
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])
#: In a kernel, any of the machine's integer types; numba converts between them.
Integer: TypeAlias = Any

_BLOCK = 64
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_HELPER_OPTIONS: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a serial function that releases the GIL.

    Never `parallel=True`: under numba's workqueue layer it aborts napari. Never `fastmath`: a pixel's value must not
    depend on its place in a tile.
    """
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # no writable cache folder: compile in each process
        compiled.enable_caching()
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """Compile a helper that only kernels call.

    A kernel's cache watches the kernel's own file alone: after editing a helper in another, clear `__pycache__`.
    """
    return cast(Function, numba.njit(forceinline=True, **_HELPER_OPTIONS)(function))


@contextmanager
def on_compiling(callback: Callable[[], None]) -> Iterator[None]:
    """Call back once, on the compiling thread, if a kernel is not in the cache, so that the wait can be explained."""
    waiting = [callback]

    class Listener(event.Listener):
        def on_start(self, _: Any) -> None:
            if waiting:
                waiting.pop()()

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield


@inline
def address(array: Any) -> Integer:
    return numba.int64(array.ctypes.data)


def _prefetch(_typing_context: Any, _address: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        pointer, word = builder.inttoptr(arguments[0], cgutils.voidptr_t), cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, word, word, word])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], kind)
        builder.call(hint, [pointer, word(0), word(3), word(1)])

    return types.void(types.int64), generate


#: `prefetch(address)` starts loading that byte, for kernels that leap about in a known order. Any address is safe.
prefetch: Any = intrinsic(_prefetch)


def _flag_bits(_typing_context: Any, _address: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        block = ir.VectorType(cgutils.int8_t, _BLOCK)
        flags = builder.load(builder.inttoptr(arguments[0], block.as_pointer()), align=1)
        return builder.bitcast(builder.icmp_unsigned("!=", flags, ir.Constant(block, None)), ir.IntType(_BLOCK))

    return types.uint64(types.int64), generate


#: `flag_bits(address)` has a bit for each of the 64 bytes from there on that is not 0.
flag_bits: Any = intrinsic(_flag_bits)
#: The place of the lowest bit that is set.
lowest_bit: Any = numbers.trailing_zeros


@inline
def list_flagged(flags: Any, length: Integer, places: Any) -> Integer:
    """Write where the first `length` bytes of `flags` are 1, and return how many.

    A branch for each could not be predicted, so they go 64 at a time. The last block overlaps the one before it.
    """
    found, length = np.uint64(0), np.int64(length)
    if length < _BLOCK:
        for at in range(np.uint64(length)):
            places[found] = at
            found += np.uint64(flags[at])
        return found
    for start in range(0, length, _BLOCK):
        overlap = max(start + _BLOCK - length, 0)
        bits = flag_bits(address(flags) + start - overlap) >> np.uint64(overlap)
        while bits:
            places[found] = start + np.int64(lowest_bit(bits))
            bits &= bits - np.uint64(1)
            found += np.uint64(1)
    return found
