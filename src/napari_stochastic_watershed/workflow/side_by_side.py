"""Running many small pieces of work at once, each on its own share of the cores."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from ..core.feedback import report, watching
from ..core.tiles.threads import thread_count, using_threads

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_WINDOWS_PROCESSES = 61
_work_of_this_process: Callable[[Any], Any]


class _StoppedError(Exception):
    pass


def side_by_side(
    work: Callable[[Item], Result], items: Sequence[Item], *, processes: bool
) -> Generator[Result, None, None]:
    """Yield the results in order. Closing the iterator, or a watcher's error, stops the work.

    Processes take a second to start, but small images spend much of their time in Python, which threads cannot share.
    """
    stopped, workers = threading.Event(), min(thread_count(), len(items))
    threads_each = thread_count() // workers

    def stop_if_asked(name: str, fraction: float) -> None:
        if stopped.is_set():
            raise _StoppedError

    def in_thread(item: Item) -> Result:
        with watching(stop_if_asked), using_threads(threads_each):
            return work(item)

    pool: Executor = ThreadPoolExecutor(workers)
    if processes := processes and workers > 1:
        workers = min(workers, _MOST_WINDOWS_PROCESSES) if sys.platform == "win32" else workers
        context = multiprocessing.get_context("spawn")
        pool = ProcessPoolExecutor(workers, context, _start_process, (work, gc.get_threshold()))
    try:
        for done, future in enumerate([pool.submit(_in_process if processes else in_thread, item) for item in items]):
            report(done / len(items))
            while wait([future], timeout=0.1).not_done:
                report(done / len(items))
            yield future.result()
    finally:
        stopped.set()
        pool.shutdown(cancel_futures=True)


def _start_process(work: Callable[[Any], Any], thresholds: tuple[int, ...]) -> None:
    global _work_of_this_process
    _work_of_this_process = work
    gc.set_threshold(*thresholds)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides, and lets the current item finish
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _in_process(item: Any) -> Any:
    with using_threads(1):
        return _work_of_this_process(item)
