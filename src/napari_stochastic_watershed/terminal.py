"""What the command shows while it works."""

import logging
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import TextIOWrapper
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from .core.feedback import collecting_notices, watching
from .core.jit import on_compiling

if TYPE_CHECKING:
    from .workflow.batch import Outcome


class Terminal:
    """Results go to standard output; progress, notices and errors to standard error. File names are never markup."""

    def __init__(self) -> None:
        if isinstance(sys.stdout, TextIOWrapper):  # Redirected on Windows, it has no β for a file's name.
            sys.stdout.reconfigure(errors="backslashreplace")
        logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # It calls some sound files corrupt.
        self.console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
        columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}")
        self.bar = Progress(*columns, console=self.console, transient=True, disable=not self.console.is_terminal)

    @contextmanager
    def working(self) -> Iterator[None]:
        self.task = self.bar.add_task("", total=1)

        def show_stage(stage: str, fraction: float) -> None:
            self.bar.update(self.task, description=f"{stage} {fraction:.0%}")

        def explain_wait() -> None:
            self.console.print("Compiling for this computer, which takes some seconds on first use only.")

        with self.bar, watching(show_stage), on_compiling(explain_wait), collecting_notices() as notices:
            yield
        for notice in notices:
            self.console.print(notice, style="yellow")

    def expect(self, files: int) -> None:
        self.bar.update(self.task, total=files)

    def show(self, outcome: "Outcome") -> None:
        self.bar.advance(self.task)
        for notice in outcome.notices:
            self.console.print(f"{outcome.source}: {notice}", style="yellow")
        if outcome.status == "failed":
            self.console.print(f"{outcome.source} failed. {outcome.message}", style="red")
        else:
            print(f"{outcome.labels}: {outcome.message or 'already done'}", flush=True)

    def summarize(self, outcomes: Sequence["Outcome"]) -> None:
        counts: Counter[str] = Counter(outcome.status for outcome in outcomes)
        words = {"done": "done", "skipped": "already done", "failed": "failed"}
        if len(outcomes) > 1:
            print(", ".join(f"{counts[status]} {word}" for status, word in words.items() if counts[status]) + ".")
