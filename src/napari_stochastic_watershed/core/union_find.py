"""Disjoint sets as an array of parents, for kernels.

A parent always precedes its child. So an entry that is not below its own index marks a root, and may hold any such
number; and one forward sweep of `parents[i] = parents[parents[i]]` points every member at its root.
"""

import numpy as np

from .jit import Integer, inline
from .tiles.grid import Array


@inline
def find_root(parents: Array, node: Integer) -> Integer:
    """The first member of a node's set. The path to it is halved on the way."""
    at = np.uint32(node)
    while parents[at] < at:
        parent = np.uint32(parents[at])
        if parents[parent] >= parent:
            return parent
        parents[at] = parents[parent]
        at = np.uint32(parents[parent])
    return at


@inline
def find_roots(parents: Array, first: Integer, second: Integer) -> tuple[Integer, Integer]:
    """For pairs in no order. Two steps nearly always do, and take no branch that could not be predicted."""
    a, b = first, second
    for _ in range(2):
        a, b = min(a, parents[a]), min(b, parents[b])
    if (parents[a] < a) | (parents[b] < b):
        return find_root(parents, a), find_root(parents, b)
    return a, b


@inline
def unite(parents: Array, a: Integer, b: Integer) -> None:
    """Hang the later root below the earlier. Roots must hold their own index."""
    first, second = find_root(parents, a), find_root(parents, b)
    parents[max(first, second)] = min(first, second)
