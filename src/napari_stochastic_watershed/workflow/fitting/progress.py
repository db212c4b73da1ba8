"""One bar for work whose parts each report their own."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import copy_context

from ...core.feedback import report, watching


class Bar:
    """Fills the enclosing stage from 0 to 1, and never goes back."""

    def __init__(self) -> None:
        self._outside, self._done = copy_context(), 0.0

    @contextmanager
    def up_to(self, end: float, *, follows: bool = True) -> Iterator[None]:
        """Work that reports many fractions of its own is not followed: it only gets the chance to be canceled."""
        start = self._done

        def advance(_: str, fraction: float) -> None:
            self._done = max(self._done, start + (end - start) * fraction * follows)
            self._outside.run(report, self._done)

        with watching(advance):
            yield
        self._done = max(self._done, end)
        self._outside.run(report, self._done)
