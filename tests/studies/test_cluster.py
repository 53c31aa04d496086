import os
import signal

import jax
import jax.numpy as jnp
import pytest
from distributed import LocalCluster

import tailhedge as th
from tailhedge.compute.progress import quiet
from tailhedge.jobs import side_by_side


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


@pytest.mark.parametrize("x64", [False, True])
def test_a_worker_computes_in_the_precision_of_its_client(x64):
    def third(one, progress):
        return (one / 3).item(), (jnp.ones(()) / 3).item()

    options = {"n_workers": 1, "dashboard_address": None, "env": {"JAX_ENABLE_X64": str(not x64)}}
    with LocalCluster(host="127.0.0.1", **options) as cluster, jax.enable_x64(x64):
        local, remote = (
            side_by_side(third, [jnp.ones(())], "", quiet, address)
            for address in (None, cluster.scheduler_address)
        )
    assert local == remote
    assert (remote == [(1 / 3, 1 / 3)]) == x64
