"""Running tasks on local threads or on a dask.distributed cluster."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

from ..core.feedback import InputError, report
from ..core.threads import map_threads, using_threads

Item = TypeVar("Item")
Result = TypeVar("Result")


def run_tasks(
    task: Callable[[Item], Result], items: Sequence[Item], threads: int, scheduler: str | None
) -> list[Result]:
    if scheduler is None:
        with using_threads(threads):
            return map_threads(task, items)
    client = _client(scheduler)
    # The task carries tables over all basins. As the result of another, it travels once to each worker.
    shared = client.submit(lambda: task, pure=False)
    futures = [client.submit(_run, shared, item, pure=False) for item in items]
    try:
        results = []
        for future in futures:
            results.append(future.result())
            report(len(results) / len(items))
        return results
    finally:
        client.cancel([shared, *futures])


def _run(task: Callable[[Item], Result], item: Item) -> Result:
    with using_threads(1):
        return task(item)


@cache
def _client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A cluster needs dask.distributed. Install this package with its `cluster` extra.") from None
    try:
        return Client(address, set_as_default=False, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"No dask scheduler answers at {address}. Check the address, or leave it out.") from error
