"""Where a study's jobs run, and where their results are kept so that it can resume."""

import io
import math
import os
import sqlite3
import threading
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import joblib
import numpy as np
from numpy.typing import NDArray

from fluxglow.domain.errors import FluxglowError
from fluxglow.runtime.progress import track

Array = NDArray[Any]
Job = TypeVar("Job")

CACHE_FILE = "cache.sqlite"
LIBRARIES = ("fluxglow", "numpy", "scikit-learn", "xgboost-cpu")


def _encode(result: Array) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, result, allow_pickle=False)
    return zlib.compress(buffer.getvalue(), 1)


def _decode(data: bytes) -> Array:
    return np.asarray(np.load(io.BytesIO(zlib.decompress(data)), allow_pickle=False))


def _run_batch(work: Callable[[Job], Array], jobs: Sequence[Job]) -> list[bytes]:
    # On a Dask worker scikit-learn would go parallel, and add up a forest's trees in any order.
    with joblib.parallel_config("sequential", n_jobs=1):
        return [_encode(work(job)) for job in jobs]


class Lab:
    """Runs jobs through joblib, each at most once.

    A result is filed under a hash of the function, all that is bound to it (data, labels, folds, settings)
    and the job. Changed input therefore finds nothing old, and needs no clearing of the cache.
    """

    def __init__(self, cache: sqlite3.Connection, cores: int) -> None:
        self._cache = cache
        self._cores = cores
        self._versions = [version(name) for name in LIBRARIES]

    def map(
        self, work: Callable[[Job], Array], jobs: Sequence[Job], task: str = "", batch: int = 1
    ) -> list[Array]:
        """`work(job)` for each job. A job's `repr` must tell all of it, and `work` must be deterministic.

        With `task`, progress is shown. Up to `batch` jobs go to a worker together, and are saved together.
        """
        stage = joblib.hash((self._versions, work), hash_name="sha1")
        keys = [repr(job) for job in jobs]
        found = {key: self._recall(stage, key) for key in dict.fromkeys(keys)}
        missing = list({key: job for key, job in zip(keys, jobs, strict=True) if not found[key]}.values())
        finished = self._run(work, missing, stage, batch)
        found.update(track(finished, task, len(missing)) if task and missing else finished)
        results = {key: _decode(data) for key, data in found.items()}
        return [results[key] for key in keys]

    def _recall(self, stage: str, key: str) -> bytes:
        row = self._cache.execute("SELECT result FROM results WHERE stage = ? AND job = ?", (stage, key))
        return bytes((row.fetchone() or [b""])[0])

    def _run(
        self, work: Callable[[Job], Array], jobs: Sequence[Job], stage: str, most: int
    ) -> Iterator[tuple[str, bytes]]:
        if not jobs:
            return
        # A whole number of batches for each core, so that none idles at the end.
        count = min(len(jobs), self._cores * math.ceil(len(jobs) / (self._cores * most)))
        batches = [jobs[start::count] for start in range(count)]
        parallel = joblib.Parallel(self._cores, return_as="generator", batch_size=1)
        answers = parallel(joblib.delayed(_run_batch)(work, batch) for batch in batches)
        for batch, results in zip(batches, answers, strict=True):
            done = list(zip(map(repr, batch), results, strict=True))
            with self._cache:
                self._cache.executemany(
                    "INSERT OR REPLACE INTO results VALUES (?, ?, ?)", [(stage, *each) for each in done]
                )
            yield from done


def _end_with(parent: int) -> None:
    """In a worker. A killed study's workers would otherwise stay for minutes, holding its output open."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _this_machine() -> Iterator[int]:
    with joblib.parallel_config("loky", initializer=_end_with, initargs=(os.getpid(),)):
        yield joblib.cpu_count()


@contextmanager
def _cluster(address: str) -> Iterator[int]:
    """Connect joblib's Dask backend, and count the cluster's cores."""
    try:
        import dask.config
        from distributed import Client
    except ModuleNotFoundError:
        raise FluxglowError(
            '--scheduler needs Dask. In the source folder, run: pip install ".[dask]"'
        ) from None
    try:
        client = Client(address, timeout=10)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise FluxglowError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        cores = sum(client.nthreads().values())  # type: ignore[no-untyped-call]
        if not cores:
            raise FluxglowError(f"the scheduler has no workers; start one with `dask worker {address}`")
        # A job carries its table of regions, which takes far longer to learn from than to send.
        quiet = dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"})
        with quiet, joblib.parallel_config("dask"):
            yield max(2, cores)  # told of one core, joblib would keep the work to itself


@contextmanager
def open_lab(folder: Path, scheduler: str | None = None) -> Iterator[Lab]:
    """A lab whose cache is in `folder`, on this machine's cores or on the Dask cluster at `scheduler`."""
    with ExitStack() as stack:
        cores = stack.enter_context(_this_machine() if scheduler is None else _cluster(scheduler))
        folder.mkdir(parents=True, exist_ok=True)
        try:
            cache = stack.enter_context(closing(sqlite3.connect(folder / CACHE_FILE)))
            cache.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS results (stage, job, result, PRIMARY KEY (stage, job));"
            )
            yield Lab(cache, cores)
        except sqlite3.DatabaseError as error:
            raise FluxglowError(
                f"{folder / CACHE_FILE}: {error}. If it is damaged, delete it and the study starts afresh"
            ) from None
