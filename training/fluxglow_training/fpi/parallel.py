"""Work on images side by side."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from joblib import Parallel, cpu_count, delayed

from fluxglow.runtime.progress import track

T = TypeVar("T")
R = TypeVar("R")

MAX_THREADS = 4  # each holds a whole frame


def each(work: Callable[[T], R], items: Sequence[T], task: str) -> Iterator[R]:
    """`work` on every item, in order, with progress. Threads suffice: OpenCV and NumPy release the lock."""
    pool = Parallel(n_jobs=min(MAX_THREADS, cpu_count()), prefer="threads", return_as="generator")
    return track(pool(delayed(work)(item) for item in items), task, len(items))
