"""How running work speaks to its caller: errors, notices, progress and cancellation."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class InputError(ValueError):
    """Input that cannot be used. The message is a plain sentence with the cause and the way on."""


class TooLargeError(InputError, MemoryError):
    """Input that needs more memory than is available."""


class Notice(UserWarning):
    """Something was skipped or adjusted, and the result is still valid."""


def describe(error: BaseException) -> str:
    """An error as a sentence for the user."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError):
        return "The memory ran out. Run the image in blocks, with a memory budget, or crop it."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}{f': {error.filename}' if error.filename else ''}. Put that right, and run again."
    return f"{type(error).__name__}: {error}"


Progress = Callable[[str, float], None]

_notices: ContextVar[list[str] | None] = ContextVar("notices", default=None)
_progress: ContextVar[Progress | None] = ContextVar("progress", default=None)
_stage: ContextVar[str] = ContextVar("stage", default="Working")


def notify(message: str) -> None:
    """Hand a notice to the enclosing `collecting_notices`, or else warn."""
    collected = _notices.get()
    if collected is None:
        warnings.warn(message, Notice, stacklevel=3)
    elif message not in collected:
        collected.append(message)


@contextmanager
def collecting_notices() -> Iterator[list[str]]:
    """Gather this thread's notices in a list; unlike `warnings.catch_warnings`, it is safe among threads."""
    collected: list[str] = []
    token = _notices.set(collected)
    try:
        yield collected
    finally:
        _notices.reset(token)


@contextmanager
def watching(progress: Progress) -> Iterator[None]:
    """Call `progress(stage, fraction of that stage)` as this thread's work advances. It may raise to cancel."""
    token = _progress.set(progress)
    try:
        yield
    finally:
        _progress.reset(token)


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Name the work inside for progress reports; also usable as a decorator."""
    token = _stage.set(name)
    try:
        report(0.0)
        yield
    finally:
        _stage.reset(token)


def report(fraction: float) -> None:
    """Tell the watcher how far the current stage is, which is also its chance to cancel."""
    progress = _progress.get()
    if progress is not None:
        progress(_stage.get(), fraction)
