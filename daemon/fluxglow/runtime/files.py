"""Bounded reads and writes that survive a power cut."""

import os
import re
import stat
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from fluxglow.domain.errors import FluxglowError

# What operating systems and file servers keep for themselves: bins, snapshots, indexes and lock files.
_CLUTTER = re.compile(r"[.~].*|(eh)?thumbs\.db|desktop\.ini", re.IGNORECASE | re.DOTALL)
_SYSTEM_FOLDER = re.compile(
    r"[@$].*|#\D+|__MACOSX|lost\+found|System Volume Information|DfsrPrivate|Network Trash Folder"
    r"|Temporary Items|recycle([rd]|[ _]?bin)|trashbox",
    re.IGNORECASE,
)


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


def is_clutter(name: str, *, folder: bool) -> bool:
    """Servers mark their own folders, as `@Recycle` or `#snapshot`. A lot's may be called `#17`."""
    return bool(_CLUTTER.fullmatch(name) or (folder and _SYSTEM_FOLDER.fullmatch(name)))


def files_under(folder: Path) -> list[Path]:
    """In order, and at any depth, but without the clutter of operating systems and file servers."""

    def refuse(error: OSError) -> None:
        raise error

    found, seen = [], set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := Path(parent).resolve()) in seen:  # a link back to a folder above
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not is_clutter(name, folder=True))
        found += [Path(parent, name) for name in names if not is_clutter(name, folder=False)]
    return sorted(found)


def distinct_stems(paths: Sequence[Path]) -> dict[Path, str]:
    """A name for what is written of each file: its stem, or as much of its path as tells the files apart."""
    whole = {path: Path(os.path.abspath(path)) for path in paths}  # noqa: PTH100 (links stay unresolved)
    root = os.path.commonpath([path.parent for path in whole.values()])
    below = {path: str(whole[path].relative_to(root)) for path in paths}
    for stems in ({p: p.stem for p in below}, {p: below[p].removesuffix(p.suffix) for p in below}):
        if len(set(stems.values())) == len(stems):
            return stems
    return below


def nearest_existing(folder: Path) -> Path:
    return next(each for each in (folder, *folder.parents) if each.exists())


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


@contextmanager
def atomic_file(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Afterwards `path` holds all that was written; after an error or a crash, what it held before."""
    make_folder(path.parent)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    sync_folder(path.parent)


def write_atomic(path: Path, data: bytes, mode: int = 0o666) -> None:
    with atomic_file(path, mode) as file:
        file.write(data)
