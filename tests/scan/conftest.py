import pytest
from fixtures.build import build


@pytest.fixture(scope="session")
def faulty(tmp_path_factory):
    return build(tmp_path_factory.mktemp("faulty"))


@pytest.fixture(scope="session")
def healthy(tmp_path_factory):
    return build(tmp_path_factory.mktemp("healthy"), faulty=False)
