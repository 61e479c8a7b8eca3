import os
from functools import partial
from itertools import count, islice

import pytest

from stayrank.errors import InputError, SettingsError
from stayrank.spreading import on_cluster, spread


def test_without_a_cluster_parts_are_done_only_when_asked_for():
    assert [*islice(spread(str, count()), 3)] == ["0", "1", "2"]


def test_a_cluster_keeps_order_and_errors_and_outlives_a_worker(tmp_path):
    from distributed import LocalCluster

    def square(mark, number):
        if number == 7 and not mark.exists():
            mark.touch()
            os._exit(1)
        if number < 0:
            raise InputError("It is negative.", "Give another.")
        return number**2, os.getpid()

    work = partial(square, tmp_path / "died")
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, **options) as cluster, on_cluster(cluster.scheduler_address):
        squares, processes = zip(*islice(spread(work, count()), 30), strict=True)
        with pytest.raises(InputError, match="Give another"):
            next(spread(work, [-1]))
    assert squares == tuple(number**2 for number in range(30))
    assert (tmp_path / "died").exists()
    assert os.getpid() not in processes


def test_a_wrong_address_names_the_setting():
    with pytest.raises(SettingsError, match="dask_scheduler"), on_cluster("nothing://127.0.0.1:1"):
        pass
