"""Bounded reads and writes that survive a power cut."""

import os
import stat
import uuid
from pathlib import Path

from fluxglow.errors import FluxglowError


def read_limited(path: Path, limit: int, error: type[FluxglowError]) -> bytes:
    """The whole of a regular file, or `error`. A pipe or device is refused, since it might never end."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise error(f"{path}: is not a file")
        if status.st_size > limit:
            raise error(f"{path}: is {status.st_size / 2**20:.1f} MB, over the limit of {limit / 2**20:g} MB")
        return path.read_bytes()
    except OSError as fault:
        raise error(f"{path}: cannot be read: {fault.strerror}") from None


def sync_folder(folder: Path) -> None:
    """Make a new or renamed entry of `folder` durable."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync_folder(folder.parent)


def write_atomic(path: Path, data: bytes, mode: int = 0o666) -> None:
    """Afterwards `path` holds all of `data`; after a crash, that or what it held before."""
    make_folder(path.parent)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    sync_folder(path.parent)
