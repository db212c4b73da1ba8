"""Running tasks on a dask.distributed cluster."""

import threading
import weakref
from collections.abc import Callable, Sequence
from typing import TypeVar

from ..core.feedback import InputError
from ..core.tiles.threads import collect, using_threads

Item = TypeVar("Item")
Result = TypeVar("Result")

# numba gives a kernel its identity when it is first pickled, and fails if two threads do that at once.
_pickling = threading.Lock()


class Cluster:
    """A connection that lasts as long as this object. The scheduler repeats the tasks of a worker that dies."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            install = 'pip install "napari-stochastic-watershed[cluster]"'
            raise InputError(f"A cluster needs dask.distributed. Run: {install}") from None
        try:
            self.client = Client(address, set_as_default=False, timeout=10)
        except (OSError, ValueError) as error:
            raise InputError(f"No dask scheduler answers at {address}. Check the address, or leave it out.") from error
        weakref.finalize(self, self.client.close)

    def map(self, task: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        # The task carries tables over all basins. As the result of another, it travels once to each worker.
        with _pickling:
            shared = self.client.submit(lambda: task, pure=False)
        futures = [self.client.submit(_run, shared, item, pure=False) for item in items]
        try:
            return collect((future.result() for future in futures), len(futures))
        finally:
            self.client.cancel([shared, *futures])


def _run(task: Callable[[Item], Result], item: Item) -> Result:
    with using_threads(1):
        return task(item)
