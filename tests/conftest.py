import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("support.contracts", "support.lifecycle")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,  # the first example may compile
    max_examples=40,
    stateful_step_count=20,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# On a busy machine, chromedriver now and then misses the end of a page's loading, and waits for it.
STALLED = pytest.mark.flaky(reruns=2, only_rerun="Timed out receiving message from renderer")


def pytest_collection_modifyitems(items):
    for item in items:
        if {"driver", "browser", "page"} & set(item.fixturenames):
            item.add_marker(STALLED)


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("no GPU")


@pytest.fixture
def sent(monkeypatch):
    """Make the CPU a device with memory of its own. The list gets the bytes of each array sent there."""
    import torch

    from streams.runtime import devices

    def send(array, device):
        sizes.append(array.nbytes)
        return torch.from_numpy(array.copy()).to(device)

    sizes = []
    monkeypatch.setattr(devices, "is_host", lambda device: False)
    monkeypatch.setattr(devices, "send", send)
    return sizes
