"""Sorting table rows quickly, in one total order."""

import math

import numpy as np

from ..jit import address, inline, kernel, lowest_bit, prefetch
from ..tiles.fields import kernel_ready
from ..tiles.grid import Array
from ..tiles.threads import map_slices, map_threads, thread_count

#: Temporaries this small are reused. Fresh pages for whole columns would cost more than the work on them.
_BATCH = 1 << 16
#: Rows are fetched so many turns before they are needed.
_AHEAD = 32
_LOW = 0xFFFFFFFF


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
    packed, index_bits = np.empty(len(table), np.int64), len(table).bit_length()
    _pack(table, columns.start, columns.stop, index_bits, packed)
    parts = _sort(packed)
    # Equal keys must be settled together, so each part begins where the run of its first key does.
    firsts = np.array([part[0] for part in parts[1:]], np.int64) >> index_bits << index_bits
    runs = np.split(packed, packed.searchsorted(firsts))
    map_threads(lambda run: _settle_ties(run, index_bits, table, columns.start, columns.stop, np.empty_like(run)), runs)
    return packed


def _sort(values: Array) -> list[Array]:
    """In place: halved at the median until each thread has a part. Return the parts."""
    parts = [values]
    while len(parts) < thread_count() and len(parts[0]) > _BATCH:
        map_threads(lambda part: part.partition(len(part) // 2), parts)
        parts = [half for part in parts for half in np.split(part, [len(part) // 2])]
    map_threads(np.ndarray.sort, parts)
    return parts


def take_rows(table: Array, rows: Array, columns: int | None = None) -> Array:
    """`table[rows]`, or so many first columns of that, for 64-bit values. On all threads, since scattered rows keep a
    core waiting for memory.
    """
    words = kernel_ready(table, table.dtype).view(np.int64).reshape(len(table), math.prod(table.shape[1:]))
    out = np.empty((len(rows), columns or words.shape[1]), np.int64)
    wanted = tuple(range(out.shape[1]))  # the compiler knows a tuple's length
    map_slices(lambda batch: _take(words, np.asarray(rows[batch], np.int64), wanted, out[batch]), len(rows), _BATCH)
    return out.view(table.dtype).reshape(len(rows), *([out.shape[1]] * (table.ndim - 1)))


@kernel
def _take(table: Array, rows: Array, columns: tuple[int, ...], out: Array) -> None:
    base, step = address(table), table.strides[0]
    for i in range(len(rows)):
        prefetch(base + step * rows[min(i + _AHEAD, len(rows) - 1)])
        for column in range(len(columns)):
            out[i, column] = table[np.uint64(rows[i]), column]


@inline
def _fit(least: int, most: int, varying: int, room: int) -> tuple[int, int]:
    """For values less the least: how many low bits to drop, and how many are left. Those that never vary go first."""
    dropped = int(np.int64(lowest_bit(varying))) if varying else 0
    width = 0
    while (most - least) >> (dropped + width):
        width += 1
    return dropped + max(width - room, 0), min(width, room)


@kernel
def _pack(table: Array, first: int, stop: int, index_bits: int, packed: Array) -> None:
    """As many leading bits of the columns as fit. Their halves go one by one: with few gray levels, each takes few."""
    room = 63 - index_bits
    for column in range(first, stop):
        some, varying = table[0, column], 0
        least_high = most_high = some >> 32
        least_low = most_low = some & _LOW
        for row in range(len(table)):
            key = table[row, column]
            varying |= key ^ some
            least_high, most_high = min(least_high, key >> 32), max(most_high, key >> 32)
            least_low, most_low = min(least_low, key & _LOW), max(most_low, key & _LOW)
        high_drop, high_width = _fit(least_high, most_high, varying >> 32, room)
        low_drop, low_width = _fit(least_low, most_low, varying & _LOW, room - high_width)
        room -= high_width + low_width
        is_last = room == 0 or column == stop - 1
        for row in range(len(table)):
            key = table[row, column]
            bits = (packed[row] if column > first else 0) << high_width | ((key >> 32) - least_high) >> high_drop
            bits = bits << low_width | ((key & _LOW) - least_low) >> low_drop
            packed[row] = bits << index_bits | row if is_last else bits
        if is_last:
            return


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
