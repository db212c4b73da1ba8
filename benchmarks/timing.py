"""Timing and memory, measured the same way in every benchmark."""

import os
import platform
import subprocess
import sys
import time
from pathlib import Path

import psutil

COMMAND = [str(Path(sys.executable).with_name("stochastic-watershed"))]


def best_time(work, *, repeats=5, patience=3.0):
    """The least of a few runs; slow work is repeated less. Warm up first where the first run would be the only one."""
    times = []
    while len(times) < repeats and sum(times) < patience:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def run_process(arguments, **environment):
    """The seconds, the peak resident bytes (sampled every 5 ms) and the output of a fresh process."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen(
        list(map(str, arguments)), env=os.environ | environment, stdout=subprocess.PIPE, text=True
    ) as process:
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.005)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, arguments)
        return time.perf_counter() - start, peak, process.stdout.read()


def hardware():
    from napari_stochastic_watershed.core.tiles.threads import thread_count

    info = Path("/proc/cpuinfo")
    models = [line for line in info.read_text().splitlines() if "model name" in line] if info.exists() else []
    processor = models[0].split(": ")[1] if models else platform.processor()
    return f"{thread_count()} cores of {processor}, {platform.system()}, Python {platform.python_version()}"


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def size_name(shape):
    return f"{shape[0]}{'²³'[len(shape) - 2]}" if len(set(shape)) == 1 else "×".join(map(str, shape))
