import pytest

from serving.served import serving


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """A server whose model no test may change."""
    with serving(tmp_path_factory.mktemp("served")) as client:
        yield client


@pytest.fixture
def empty_server(tmp_path):
    with serving(tmp_path, []) as client:
        yield client
