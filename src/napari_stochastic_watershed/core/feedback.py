"""How running work speaks to its caller: errors, notices, progress and cancellation."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar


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
Value = TypeVar("Value")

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
def set_to(variable: ContextVar[Any], value: Value) -> Iterator[Value]:
    token = variable.set(value)
    try:
        yield value
    finally:
        variable.reset(token)


def collecting_notices() -> AbstractContextManager[list[str]]:
    """Gather this thread's notices in a list; unlike `warnings.catch_warnings`, it is safe among threads."""
    return set_to(_notices, list[str]())


def watching(progress: Progress) -> AbstractContextManager[Progress]:
    """Call `progress(stage, fraction of that stage)` as this thread's work advances. It may raise to cancel."""
    return set_to(_progress, progress)


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Name the work inside for progress reports; also usable as a decorator."""
    with set_to(_stage, name):
        report(0.0)
        yield


def report(fraction: float) -> None:
    """Tell the watcher how far the current stage is, which is also its chance to cancel."""
    progress = _progress.get()
    if progress is not None:
        progress(_stage.get(), fraction)
