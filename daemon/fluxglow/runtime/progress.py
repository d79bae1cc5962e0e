"""Progress of long work, on standard error."""

import sys
import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

T = TypeVar("T")


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def track(items: Iterable[T], task: str, total: int | None = None) -> Iterator[T]:
    """Yield `items` under a bar on a terminal, or with a line every few seconds in a log."""
    if total is None and isinstance(items, Sized):
        total = len(items)
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        # Results may be printed meanwhile; only a terminal's share of them may be routed round the bar.
        with Progress(console=Console(stderr=True), redirect_stdout=sys.stdout.isatty()) as bar:
            yield from bar.track(items, total=total, description=task)
        return
    due = time.monotonic() + 2
    for done, item in enumerate(items, 1):
        yield item
        if time.monotonic() >= due:
            say(f"{task}: {done}" + (f" of {total}" if total else ""))
            due = time.monotonic() + 5
