import pickle

import pytest

from cluster.helpers import ListShard, kill_worker
from streams.cluster import ClusterError, ShardGroup, connect
from streams.cluster.host import Host


def test_a_killed_worker_repeats_each_change_once(tmp_path):
    group = ShardGroup(ListShard, tmp_path, 2)
    assert group.change("append", [(10,), (11,)]) == [2, 2]
    kill_worker(group, 0)  # before there is any snapshot
    assert group.ask("held", group.to_all()) == [[0, 10], [1, 11]]

    group.log_limit = 1000
    for value in range(20, 40):
        group.change("append", {1: (value,)})
    assert 0 < sum(map(len, group._logs)) < 8
    assert [path.stat().st_mode & 0o777 for path in tmp_path.iterdir()] == [0o600] * 2
    (fuse := tmp_path / "fuse").touch()
    assert group.change("append", [(40,), (40, fuse)]) == [3, 23]
    assert group.ask("held", group.to_all()) == [[0, 10, 40], [1, 11, *range(20, 41)]]
    assert group.recoveries == 2

    with pytest.raises(ClusterError, match="invalid literal"):
        group.change("append", [(1,), ("one",)])
    with pytest.raises(ClusterError, match="as it was last saved"):
        group.snapshot()
    group.close()
    assert not list(tmp_path.iterdir())


def test_a_request_that_is_delivered_twice_counts_once(tmp_path):
    host, request = Host(), pickle.dumps(("append", (7,)))
    host.make(ListShard, tmp_path, (0, 1))
    assert [pickle.loads(host.change(step, request)) for step in (1, 1, 2)] == [2, 2, 3]


def test_a_wrong_address_is_reported():
    with pytest.raises(ClusterError, match=r"no Ray cluster answers at 127\.0\.0\.1:1"):
        connect("127.0.0.1:1")
    for address in "local", "", "127.0.0.1:99999", "ray://127.0.0.1:1":
        with pytest.raises(ValueError, match="HOST:PORT"):
            connect(address)
