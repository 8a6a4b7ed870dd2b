import time

import psutil
import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps the tests' reports out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


def stolen_percent():
    """A hypervisor takes time only from a CPU that wants some, so this works in bursts, as a scan does."""
    psutil.cpu_times_percent()
    for _ in range(200):
        sum(range(200_000))
        time.sleep(0.001)
    return getattr(psutil.cpu_times_percent(), "steal", 0)


@pytest.fixture(autouse=True)
def lull_before_a_rerun(request):
    """On a shared host a noisy spell lasts minutes, and would otherwise use up all of a timed test's tries."""
    deadline = time.monotonic() + 90
    while getattr(request.node, "execution_count", 1) > 1 and time.monotonic() < deadline and stolen_percent() > 3:
        time.sleep(3)
