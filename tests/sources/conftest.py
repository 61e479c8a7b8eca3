import pytest
import servers


@pytest.fixture(scope="session")
def postgresql():
    with servers.postgresql() as url:
        yield url
