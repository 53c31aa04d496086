import time

import pytest

from tailhedge.compute.progress import quiet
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
