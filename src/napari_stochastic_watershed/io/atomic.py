"""Writing so that an output is either complete or absent."""

import os
import re
import secrets
import shutil
import socket
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from ..core.feedback import InputError
from .images import is_zarr


@contextmanager
def atomic(path: Path | str) -> Iterator[Path]:
    """Give a hidden name to write a file or a Zarr folder under, and move it to `path` if all goes well.

    What was at `path` is replaced only then. The remains of killed runs are removed on the way.
    """
    path = Path(path).absolute()
    if path.is_dir() and not is_zarr(path):
        raise InputError(f"{path} is a folder. Choose another name for the output.")
    draft, former = _hidden_name(path), _hidden_name(path)
    try:
        yield draft
        if draft.is_file():
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
        if path.is_dir():  # No system renames onto a folder that has content.
            path.rename(former)
        draft.replace(path)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        if former.exists() and not path.exists():
            former.rename(path)
        remove(draft)
        remove(former)


@contextmanager
def scratch_folder(beside: Path) -> Iterator[Path]:
    """A hidden folder that is this run's own. It is not made until someone needs it."""
    folder = _hidden_name(beside.absolute())
    try:
        yield folder
    finally:
        remove(folder)


def _hidden_name(path: Path) -> Path:
    """A new one beside `path`. Those that killed runs left there are removed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # Drafts of one output on one machine share a prefix, of fixed length so that long names stay legal.
    prefix = f".{zlib.crc32(os.fsencode(socket.gethostname() + path.name)):08x}"
    for entry in path.parent.glob(f"{prefix}-*.partial"):
        owner = re.match(rf"{prefix}-(\d+)-", entry.name)
        if owner and not psutil.pid_exists(int(owner[1])):
            remove(entry)
    return path.with_name(f"{prefix}-{os.getpid()}-{secrets.token_hex(4)}.partial")


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(OSError):
            path.unlink()
