"""One thread for slow work, whose progress, results and errors arrive on the GUI thread."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias

from psygnal import Signal

from ...core.feedback import InputError, collecting_notices, describe, watching
from ...core.jit import on_compiling

#: Has a function called on the GUI thread, soon.
Post: TypeAlias = Callable[[Callable[[], None]], Any]

_PAUSE = 0.3  # background work waits for so long after other work, so as to stay out of a moving slider's way
_REPORT_EVERY = 0.05
_BREATH = 0.02


class _StoppedError(Exception):
    pass


class Status:
    """What a dock tells about its work: progress while there is some, and what has come of the user's last request."""

    changed = Signal()

    def __init__(self) -> None:
        self.jobs: list[Job] = []
        self.title, self.stage, self.fraction = "", "", 0.0
        self.error = ""
        self.notices: list[str] = []
        self._is_outdated = False

    @property
    def busy(self) -> bool:
        return bool(self.jobs)

    def say(self, *notices: str, error: str = "") -> None:
        if self._is_outdated:  # only now, so that a notice which comes again does not flicker
            self.error, self.notices, self._is_outdated = "", [], False
        self.error, self.notices = error or self.error, list(dict.fromkeys([*self.notices, *notices]))
        self.changed.emit()

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Around a request on the GUI thread: it outdates what was said, and an error of the user's is said."""
        self._is_outdated = True
        try:
            yield
        except (InputError, OSError) as error:
            self.say(error=describe(error))
        if not self.busy:
            self.say()

    def abandon(self) -> None:
        """Nobody is watching any more."""
        for job in [job for job in self.jobs if not job.lasting]:
            job.cancel()

    def cancel(self) -> None:
        """The user's wish to stop."""
        for job in list(self.jobs):
            job.cancel()
            job.failed()
        self.say("Canceled.")


@dataclass(eq=False)
class Job:
    """Work that has been handed in. After `cancel`, nothing more is heard of it."""

    work: Callable[[], Any]
    #: Gets the result. This and `failed`, for an error or the user's cancel, run on the GUI thread.
    done: Callable[[Any], None]
    status: Status
    _: KW_ONLY
    failed: Callable[[], None] = lambda: None
    #: It gives way to any other job, and then starts over.
    background: bool = False
    #: It is finished even if the dock or napari is closed.
    lasting: bool = False
    title: str = ""
    is_over: bool = False

    def cancel(self) -> None:
        if not self.is_over:
            self.is_over = True
            self.status.jobs.remove(self)
            self.status.changed.emit()


class Runner:
    """Runs jobs one by one, in order."""

    def __init__(self, post: Post) -> None:
        self.post = post
        self._waiting: list[Job] = []
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self._quiet_from = 0.0

    @property
    def is_idle(self) -> bool:
        return self._thread is None

    def submit(self, work: Callable[[], Any], done: Callable[[Any], None], status: Status, **options: Any) -> Job:
        job = Job(work, done, status, **options)
        status.jobs.append(job)
        status.title, status.stage, status.fraction = job.title, "", 0.0
        with self._changed:
            self._waiting.append(job)
            self._changed.notify()
            if self._thread is None:
                self._thread = threading.Thread(target=self._serve, name="stochastic-watershed-jobs", daemon=True)
                self._thread.start()
        status.changed.emit()
        return job

    def after_drawing(self, call: Callable[[], None], status: Status) -> Job:
        """Call on the GUI thread, once that has had the time to draw and to take input."""
        return self.submit(lambda: time.sleep(_BREATH), lambda _: call(), status)

    def call(self, work: Callable[[], Any]) -> Any:
        """Wait for work and all before it, for callers that have to answer at once, such as napari's writers."""
        outcome: Future[Any] = Future()

        def keep() -> None:
            try:
                outcome.set_result(work())
            except Exception as error:
                outcome.set_exception(error)

        self.submit(keep, lambda _: None, Status())
        return outcome.result()

    def _serve(self) -> None:
        while self._run_next():
            pass

    def _run_next(self) -> bool:
        with self._changed:
            self._waiting = [job for job in self._waiting if not job.is_over]
            if not self._waiting:
                self._thread = None
                return False
            job = min(self._waiting, key=lambda job: job.background)
            if job.background and (pause := self._quiet_from - time.monotonic()) > 0:
                self._changed.wait(pause)
                return True
            self._waiting.remove(job)
        self._run(job)
        if not job.background:
            self._quiet_from = time.monotonic() + _PAUSE
        return True

    def _run(self, job: Job) -> None:
        next_report, note = time.monotonic() + _REPORT_EVERY, ""

        def progress(stage: str, fraction: float) -> None:
            nonlocal next_report
            if job.is_over or (job.background and not all(other.background for other in self._waiting)):
                raise _StoppedError
            if time.monotonic() > next_report:
                next_report = time.monotonic() + _REPORT_EVERY
                self.post(lambda: _advance(job, f"{note}: {stage.lower()}" if note else stage, fraction))

        def compiling() -> None:
            nonlocal note
            note = "Compiling on first use"
            self.post(lambda: _advance(job, note, 0.0))

        result, error = None, ""
        with collecting_notices() as notices:
            try:
                with watching(progress), on_compiling(compiling):
                    result = job.work()
            except _StoppedError:
                with self._changed:
                    self._waiting.append(job)
                return
            except Exception as fault:
                error = describe(fault)
                if not (job.is_over or isinstance(fault, InputError | OSError | MemoryError)):
                    logging.getLogger(__name__).exception("Unexpected error")
        if not job.is_over:
            self.post(lambda: _finish(job, result, error, notices))


def _advance(job: Job, stage: str, fraction: float) -> None:
    if not job.is_over:
        job.status.stage, job.status.fraction = stage, fraction
        job.status.changed.emit()


def _finish(job: Job, result: Any, error: str, notices: list[str]) -> None:
    if job.is_over:
        return
    job.cancel()
    job.status.say(*notices, error=error)
    if error:
        job.failed()
        return
    try:
        job.done(result)
    except InputError as refusal:
        job.status.say(error=str(refusal))
