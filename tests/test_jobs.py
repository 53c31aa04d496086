import time

import pytest
from distributed import KilledWorker, LocalCluster

from tailhedge.cluster import executor
from tailhedge.compute.progress import quiet
from tailhedge.errors import InputError
from tailhedge.jobs import side_by_side


def test_results_keep_their_order_and_progress_ends_at_one():
    seen = []

    def job(item, progress):
        time.sleep(item)
        return item

    assert side_by_side(job, [0.05, 0, 0.01], "a", lambda *at: seen.append(at)) == [0.05, 0, 0.01]
    assert seen == [("a", done / 3) for done in range(4)]


def test_a_failure_stops_jobs_that_would_never_end():
    def job(item, progress):
        while 1 / item:
            progress("Training", 0.5)

    with pytest.raises(ZeroDivisionError):
        side_by_side(job, [0, 1, 2, 3, 4, 5], "a", quiet)


@pytest.fixture
def cluster():
    options = {"processes": False, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, host="127.0.0.1", protocol="tcp", **options) as cluster:
        yield cluster


def test_a_scheduler_that_goes_away_is_named(cluster):
    def stop(stage, done):
        if done:
            cluster.close()

    with pytest.raises(InputError, match="stopped or restarted"):
        side_by_side(lambda *_: time.sleep(0.2), range(9), "a", stop, cluster.scheduler_address)


def test_a_job_that_kills_its_workers_is_named(cluster):
    with pytest.raises(InputError, match="enough memory"), executor(cluster.scheduler_address):
        raise KilledWorker("job", None, 3)
