"""Sorting table rows quickly, in one total order."""

import numpy as np

from ..jit import inline, kernel
from ..tiles.grid import Array
from ..tiles.threads import map_threads, split

#: Temporaries this small are reused. Fresh pages for whole columns would cost more than the work on them.
_BATCH = 1 << 16


def sortable(values: Array) -> Array:
    """int64 keys in the order of the float64 values."""
    bits = (values + 0.0).view(np.int64)  # adding 0 turns -0 into +0
    for start in range(0, len(bits), _BATCH):
        part = bits[start : start + _BATCH]
        part ^= (part >> 63) & np.iinfo(np.int64).max
    return bits


def row_order(table: Array, columns: range | None = None) -> Array:
    """The stable order of an int64 table's rows by some of its columns, the first deciding first."""
    columns = columns or range(table.shape[1])
    if len(table) == 0:
        return np.empty(0, np.int64)
    # NumPy sorts plain integers many times faster than it argsorts: pack the key's leading bits with the row number.
    first = table[:, columns.start]
    least, index_bits = int(first.min()), len(table).bit_length()
    dropped = max(0, (int(first.max()) - least).bit_length() + index_bits - 63)
    packed = first >> dropped
    packed -= least >> dropped
    packed <<= index_bits
    for start in range(0, len(table), _BATCH):
        packed[start : start + _BATCH] |= np.arange(start, min(start + _BATCH, len(table)))
    packed.view(np.uint64).sort()
    _settle_ties(packed, index_bits, table, columns.start, columns.stop, np.empty_like(packed))
    return packed


def take_rows(table: Array, rows: Array) -> Array:
    """`table[rows]` on all threads, since scattered rows keep a core waiting for memory."""
    out = np.empty((len(rows), *table.shape[1:]), table.dtype)
    batches = split(len(rows), len(rows) // _BATCH + 1)
    map_threads(lambda batch: table.take(rows[batch], axis=0, out=out[batch], mode="clip"), batches)
    return out


@inline
def _precedes(table: Array, a: int, b: int, first: int, stop: int) -> bool:
    for column in range(first, stop):
        if table[a, column] != table[b, column]:
            return table[a, column] < table[b, column]
    return False


@kernel
def _settle_ties(order: Array, index_bits: int, table: Array, first: int, stop: int, spare: Array) -> None:
    """Strip the keys from `order`, and merge-sort each run whose keys were equal."""
    start = 0
    while start < len(order):
        key, end = order[start] >> index_bits, start
        while end < len(order) and order[end] >> index_bits == key:
            order[end] &= (1 << index_bits) - 1
            end += 1
        width = 1
        while width < end - start:
            for left in range(start, end - width, 2 * width):
                middle, right = left + width, min(left + 2 * width, end)
                if not _precedes(table, order[middle], order[middle - 1], first, stop):
                    continue
                for i in range(width):
                    spare[i] = order[left + i]
                i, j = 0, middle
                while i < width:
                    if j < right and _precedes(table, order[j], spare[i], first, stop):
                        order[j - width + i] = order[j]
                        j += 1
                    else:
                        order[j - width + i] = spare[i]
                        i += 1
            width *= 2
        start = end
