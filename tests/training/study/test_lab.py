import os
import signal
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from distributed import LocalCluster

from fluxglow.domain.errors import FluxglowError
from fluxglow_training.study.lab import CACHE_FILE, open_lab
from fluxglow_training.study.mfl.boosting import Boosting, score_subset
from fluxglow_training.study.mfl.optimisers import OPTIMISERS, Space
from fluxglow_training.study.mfl.search import search
from fluxglow_training.study.mfl.taguchi import run_taguchi

CALLS = []


def scaled(data, job):
    CALLS.append(job)
    return data * job


def test_a_job_runs_once_until_its_data_changes(lab):
    CALLS.clear()
    assert np.ravel(lab.map(partial(scaled, np.ones(1)), [1, 2, 1])).tolist() == [1, 2, 1]
    assert np.ravel(lab.map(partial(scaled, np.ones(1)), [3, 2], batch=5)).tolist() == [3, 2]
    assert CALLS == [1, 2, 3]
    assert np.ravel(lab.map(partial(scaled, np.full(1, 5.0)), [2])).tolist() == [10]


SQUARES = """
import os, signal, sys, pathlib, numpy
from fluxglow_training.study.lab import open_lab

def square(job):
    if job == int(sys.argv[2]):
        os.kill(os.getpid(), signal.SIGKILL)
    print("ran", job, flush=True)
    return numpy.array(job * job)

with open_lab(pathlib.Path(sys.argv[1])) as lab:
    print(*lab.map(square, range(5)))
"""


def test_work_done_before_a_kill_is_kept(tmp_path):
    def run(fatal_job):
        command = [sys.executable, "-c", SQUARES, tmp_path, str(fatal_job)]
        return subprocess.run(
            command, env=os.environ | {"LOKY_MAX_CPU_COUNT": "1"}, capture_output=True, text=True
        )

    assert run(3).returncode == -signal.SIGKILL
    assert run(-1).stdout.splitlines() == ["ran 3", "ran 4", "0 1 4 9 16"]


BUSY = """
import os, signal, sys, pathlib, time
from fluxglow_training.study.lab import open_lab

def stop_the_study(job, study=os.getpid()):
    if job:
        os.kill(study, signal.SIGKILL)
    time.sleep(600)

with open_lab(pathlib.Path(sys.argv[1])) as lab:
    lab.map(stop_the_study, [1, 0])
"""


def test_workers_end_with_a_killed_study(tmp_path):
    # This returns only when no worker holds the pipes.
    done = subprocess.run([sys.executable, "-c", BUSY, tmp_path], capture_output=True, timeout=120)
    assert done.returncode == -signal.SIGKILL


def test_a_damaged_cache_says_what_to_do(tmp_path):
    (tmp_path / CACHE_FILE).write_bytes(b"not a database" * 100)
    with pytest.raises(FluxglowError, match="delete it"), open_lab(tmp_path):
        pass


def test_dask_gives_the_same_results(lab, cracks, tmp_path):
    def results(where):
        score = partial(score_subset, cracks.problem("length", 0), Boosting("gbtree", 10, 0.5, 0.3))
        runs = search(where, score, Space(22, 5, 4), [(name, 0) for name in OPTIMISERS], seed=0)
        array = run_taguchi(where, cracks.problem("length", 0), "length", seed=0)
        errors = [each.tolist() for each in array.model_errors.values()]
        return [(run.subsets, run.costs.tolist()) for run in runs], array.responses.tolist(), errors

    with LocalCluster(
        n_workers=0, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        with pytest.raises(FluxglowError, match="no workers"), open_lab(tmp_path, cluster.scheduler_address):
            pass
        cluster.scale(1)
        cluster.wait_for_workers(1)
        with open_lab(tmp_path, cluster.scheduler_address) as remote:
            assert results(remote) == results(lab)
        assert cluster.scheduler.n_tasks > 0


def test_without_dask_it_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(FluxglowError, match=r"pip install .*\[dask\]"), open_lab(tmp_path, "unused"):
        pass
