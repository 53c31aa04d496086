import os
import signal

import pytest
from distributed import LocalCluster

import tailhedge as th


def test_a_cluster_that_loses_a_worker_gives_the_local_results(tiny_spec):
    values, killed = [0.0, 0.001, 0.002, 0.004, 0.008], []
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster:

        def kill_a_busy_worker(stage, done):
            busy = [w.name for w in cluster.scheduler.workers.values() if w.processing]
            if done and busy and not killed:
                killed.append(cluster.workers[busy[0]].pid)
                os.kill(killed[0], signal.SIGKILL)

        address = cluster.scheduler_address
        remote = th.sweep(tiny_spec, values=values, cluster=address, progress=kill_a_busy_worker)
    assert killed
    assert remote.summary()["rows"] == th.sweep(tiny_spec, values=values).summary()["rows"]


def test_a_bad_address_is_named(tiny_spec):
    with pytest.raises(th.InputError, match="cannot reach a Dask scheduler at 'nonsense://"):
        th.sweep(tiny_spec, cluster="nonsense://127.0.0.1:1")
