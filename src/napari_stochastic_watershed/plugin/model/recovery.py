"""Copies of unsaved corrections in the user's data folder, which outlive a deleted layer, a quit and a crash."""

import atexit
import os
import time
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from weakref import ref

from napari.layers import Layer
from platformdirs import user_data_path

from ...workflow.saved_work import SUFFIX, SavedWork, fingerprint
from .runner import Job, Post, Runner, Status
from .storage import saving
from .work import Work

_OLDEST_SECONDS, _MOST_BYTES = 30 * 24 * 3600, 500_000_000
#: A larger image is recognized by samples; the copy itself checks a whole frame.
_HASHED_WHOLE = 1 << 22


def recovery_folder() -> Path:
    return user_data_path("napari-stochastic-watershed", appauthor=False) / "recovery"


class Recovery:
    """It has a thread of its own, so that no click waits for the disk."""

    def __init__(self, post: Post) -> None:
        self._runner, self._status = Runner(post), Status()
        #: By the end of a copy's name: what it holds, and the job that writes it, which must not keep an image alive.
        self._copies: dict[str, tuple[Any, ref[Job]]] = {}
        atexit.register(self.finish)

    def keep(self, work: Work) -> None:
        """Bring the work's copy up to date. Work that is saved, or has no corrections, needs none."""
        if work.source is None or work.source.choice.box is not None:
            return
        ending, is_needed = _ending(work), work.is_unsaved
        state = is_needed and (work.recipe, dict(work.corrections), tuple(map(ref, work.inputs.values())))
        former, writing = self._copies.get(ending, (False, None))
        if state == former:
            return
        if writing and (job := writing()):
            job.cancel()
        write = partial(
            _write, _pixels(work.source.choice.layer), ending, saving(work, light=True) if is_needed else None
        )
        warn = partial(work.status.say, error="No recovery copy can be written. Save your work yourself.")
        self._copies[ending] = state, ref(self._runner.submit(write, lambda _: None, self._status, failed=warn))

    def look(self, layer: Layer, works: Iterable[Work], found: Callable[[Path | None], None]) -> None:
        """For the newest copy of this image that is not of work that is still open."""
        open_work = tuple(work.token for work in works)
        self._runner.submit(partial(_newest, _pixels(layer), open_work), found, self._status)

    def discard(self, path: Path) -> None:
        """After the copies that are on their way, one of which may take its place."""
        self._runner.submit(partial(path.unlink, missing_ok=True), lambda _: None, self._status)

    @property
    def is_busy(self) -> bool:
        return self._status.busy

    def finish(self) -> None:
        while not self._runner.is_idle:
            time.sleep(0.01)


def _pixels(layer: Any) -> Any:
    return layer.data[0] if layer.multiscale else layer.data


def _ending(work: Work) -> str:
    return f"{work.token}-{zlib.crc32(repr(work.source.grid).encode()):08x}{SUFFIX}"


def _beginning(pixels: Any) -> str:
    return "x".join(map(str, pixels.shape)) + "-"


def _write(pixels: Any, ending: str, snapshot: Callable[[], SavedWork] | None) -> None:
    path = recovery_folder() / f"{_beginning(pixels)}{fingerprint(pixels, _HASHED_WHOLE)[:16]}-{ending}"
    if snapshot is None:
        return path.unlink(missing_ok=True)
    snapshot().save(path)
    return _prune(path)


def _copies(pattern: str) -> list[tuple[Path, os.stat_result]]:
    """The newest first. Another napari may remove one at any time."""
    found = []
    for path in recovery_folder().glob(pattern + SUFFIX):
        with suppress(OSError):
            found.append((path, path.stat()))
    return sorted(found, key=lambda copy: -copy[1].st_mtime)


def _prune(spared: Path | None = None) -> None:
    total = 0
    for path, status in _copies("*"):
        total += status.st_size
        if path != spared and (total > _MOST_BYTES or time.time() - status.st_mtime > _OLDEST_SECONDS):
            with suppress(OSError):
                path.unlink()


def _newest(pixels: Any, open_work: tuple[str, ...]) -> Path | None:
    _prune()
    if not _copies(_beginning(pixels) + "*"):  # without reading any pixel
        return None
    own = _copies(f"{_beginning(pixels)}{fingerprint(pixels, _HASHED_WHOLE)[:16]}-*")
    return next((path for path, _ in own if not any(token in path.name for token in open_work)), None)
