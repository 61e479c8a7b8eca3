import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from stayrank.garbage import collect_seldom
from stayrank.privacy import silence_telemetry

# Before Prefect is imported, so that no test can reach the user's own server or database.
for name in [name for name in os.environ if name.startswith("PREFECT_")]:
    del os.environ[name]
silence_telemetry()
collect_seldom()
_home = tempfile.TemporaryDirectory(prefix="stayrank-tests-", ignore_cleanup_errors=True)
os.environ["PREFECT_HOME"] = _home.name
os.environ["PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"] = "CRITICAL"

os.environ["PYTHONPATH"] = str(Path(__file__).parent.parent)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Give one worker a whole file, and all that use Prefect, so that fixtures are built once."""
    with_prefect = {item.path for item in items if "prefect_server" in item.fixturenames}
    for item in items:
        group = "prefect" if item.path in with_prefect else item.module.__name__
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session")
def prefect_server():
    """A real Prefect server, used by flows in this process and by commands that tests start."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    from stayrank.flows.hosting.login import server_login
    from stayrank.flows.hosting.server import local_server

    with local_server(Path(_home.name)) as url, pytest.MonkeyPatch.context() as patch:
        patch.setenv("PREFECT_API_URL", url)
        patch.setenv("PREFECT_API_AUTH_STRING", server_login(Path(_home.name)))
        yield url
        APILogWorker.drain_all()
        EventsWorker.drain_all()
