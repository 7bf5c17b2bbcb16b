import os

import pytest
from support import local_ray

# Outside the harness, test_cluster.py runs these.
collect_ignore_glob = [] if local_ray.INSIDE in os.environ else ["test_*.py"]


@pytest.fixture(scope="session", autouse=True)
def address():
    from streams.cluster import connect

    connect(os.environ["RAY_ADDRESS"])
    return os.environ["RAY_ADDRESS"]
