"""Writing so that an output is either complete or absent."""

import errno
import os
import re
import secrets
import shutil
import socket
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import psutil

from ..core.feedback import InputError
from .zarr_folders import is_zarr

_WAITS = (0, 0.02, 0.1, 0.4, 1.5)
#: Of a folder, unless Windows is set to take longer ones. A file's may have 12 characters more.
_LONGEST_WINDOWS_PATH = 247
#: A folder of more files is searched for drafts once in so many seconds.
_MANY_FILES, _LISTING_PAUSE = 200, 60
_listed: dict[Path, tuple[float, list[Path]]] = {}


@contextmanager
def atomic(path: Path | str) -> Iterator[Path]:
    """Give a hidden name to write a file or a Zarr folder under, and move it to `path` if all goes well.

    What was at `path` is replaced only then. The remains of killed runs are removed on the way.
    """
    path = Path(path).absolute()
    if path.is_dir() and not is_zarr(path):
        raise InputError(f"{path} is a folder. Choose another name for the output.")
    draft = _hidden_name(path)
    try:
        yield draft
        if draft.is_file():
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
        _patiently(partial(_replace, path, draft), path)
    except OSError as error:
        if error.errno is None:
            raise
        _refuse_long_path(error)
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        _discard(draft)


def remove(path: Path) -> None:
    """Remove a file or a Zarr folder at once, or raise."""
    former = _hidden_name(path.absolute())
    with suppress(FileNotFoundError):
        _patiently(partial(path.rename, former), path)
    _discard(former)


@contextmanager
def scratch_folder(beside: Path) -> Iterator[Path]:
    """A hidden folder that is this run's own. It is not made until someone needs it."""
    folder = _hidden_name(beside.absolute())
    try:
        yield folder
    except OSError as error:
        _refuse_long_path(error)
        raise
    finally:
        _discard(folder)


def _replace(path: Path, draft: Path) -> None:
    if not path.is_dir():
        draft.replace(path)
        return
    former = _hidden_name(path)  # No system renames onto a folder that has content.
    with suppress(FileNotFoundError):  # Another run was quicker.
        path.rename(former)
    try:
        draft.replace(path)
    finally:
        if former.exists() and not path.exists():
            former.rename(path)
        _discard(former)


def _patiently(change: Callable[[], object], path: Path) -> None:
    """Windows changes no file that is open. A virus scanner or another run lets go in a moment; Excel does not."""
    for wait in _WAITS:
        time.sleep(wait)
        try:
            change()
            return
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EPERM, errno.EBUSY, errno.ENOTEMPTY, errno.EEXIST):
                raise
    raise InputError(f"{path} is open in another program, or read-only. Close it there, or choose another name.")


def _refuse_long_path(error: OSError) -> None:
    """Windows only says that there is no such file."""
    longest = max(str(error.filename), str(error.filename2), key=len)
    if sys.platform == "win32" and isinstance(error, FileNotFoundError) and len(longest) > _LONGEST_WINDOWS_PATH:
        raise InputError(f"The path {longest} is too long for Windows. Choose a folder with a shorter one.") from error


def _hidden_name(path: Path) -> Path:
    """A new one beside `path`. Those that killed runs left there are removed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # One machine's drafts share a prefix, since only it can tell whether their process still runs.
    prefix = f".{zlib.crc32(os.fsencode(socket.gethostname())):08x}"
    for entry in _drafts(path.parent):
        owner = re.match(rf"{prefix}-(\d+)-", entry.name)
        if owner and not psutil.pid_exists(int(owner[1])):
            _discard(entry)
    return path.with_name(f"{prefix}-{os.getpid()}-{secrets.token_hex(4)}.partial")


def _drafts(folder: Path) -> list[Path]:
    """As lately seen. Listing a folder of 50,000 results for each new one would take longer than making it."""
    start, (due, drafts) = time.monotonic(), _listed.get(folder, (0.0, []))
    if start >= due:
        names = os.listdir(folder)  # noqa: PTH208
        drafts = [folder / name for name in names if name.endswith(".partial")]
        if len(names) > _MANY_FILES:
            _listed[folder] = start + _LISTING_PAUSE, drafts
    return drafts


def _discard(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(OSError):
            path.unlink()
