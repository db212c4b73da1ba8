"""The thread pool that runs kernels on all cores."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import pairwise
from typing import TypeVar

import numba

from ..feedback import report, set_to

Item = TypeVar("Item")
Result = TypeVar("Result")

_limit: ContextVar[int | None] = ContextVar("threads", default=None)


def thread_count() -> int:
    """The cores to use: all that the process may run on, unless NUMBA_NUM_THREADS or `using_threads` says less."""
    return _limit.get() or numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


@contextmanager
def using_threads(count: int) -> Iterator[None]:
    """Spread the work inside over `count` threads. Results never depend on the count."""
    with set_to(_limit, count):
        yield


@cache
def _pool(size: int) -> ThreadPoolExecutor:
    # A task that spread its own work over the pool could wait on itself forever.
    return ThreadPoolExecutor(size, "stochastic-watershed", initializer=_limit.set, initargs=(1,))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def map_threads(task: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Run `task` on each item, reporting progress, and return the results in order."""
    threads = thread_count()
    return collect(_pool(threads).map(task, items) if threads > 1 and len(items) > 1 else map(task, items), len(items))


def collect(results: Iterable[Result], count: int) -> list[Result]:
    """List `count` results as they arrive, reporting progress."""
    collected = []
    for result in results:
        collected.append(result)
        report(len(collected) / count)
    return collected


def split(length: int, parts: int) -> list[slice]:
    """Cut `range(length)` into at most `parts` even, non-empty slices."""
    bounds = sorted({length * part // parts for part in range(parts + 1)})
    return [slice(start, stop) for start, stop in pairwise(bounds)]


def map_slices(task: Callable[[slice], Result], length: int, size: int = 1 << 17) -> list[Result]:
    """Run `task` on slices of `range(length)`. They do not depend on the threads, so neither do sums over them."""
    return map_threads(task, split(length, 1 + length // size))
