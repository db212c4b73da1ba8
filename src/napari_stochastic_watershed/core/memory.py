"""Reusing memory, and refusing work that would not fit in it."""

import psutil

from .feedback import TooLargeError

# Once glibc has freed a block, it reuses those up to that size, and does not ask the system for fresh pages each time.
# This is the largest that it heeds. It saves a fifth of the time on an image of a few million pixels.
bytes(31 << 20)


def available_memory() -> int:
    return psutil.virtual_memory().available


def gigabytes(size: float) -> str:
    return f"{size / 1e9:,.0f} GB" if size >= 1e11 else f"{size / 1e9:.3g} GB"


def require_memory(needed: float, work: str, way_on: str, budget: int | None = None) -> None:
    """Refuse, before anything is read, work that needs more bytes than the budget or the machine has."""
    if budget is None and needed < 1 << 26:
        return
    available = available_memory() if budget is None else budget
    if needed > available:
        raise TooLargeError(
            f"{work} needs about {gigabytes(needed)} of memory, and {gigabytes(available)} is available. {way_on}"
        )
