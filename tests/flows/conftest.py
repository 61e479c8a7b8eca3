import os

import pytest
from support import ROOT


@pytest.fixture
def offline(tmp_path):
    """An environment with its own Prefect home, where contact beyond loopback fails the test."""
    contacts = tmp_path / "contacts.txt"
    yield {name: value for name, value in os.environ.items() if name != "PREFECT_API_URL"} | {
        "PYTHONPATH": f"{ROOT}{os.pathsep}{ROOT / 'tests/offline'}",
        "CONTACTS_FILE": str(contacts),
        "PREFECT_HOME": str(tmp_path / "prefect"),
        "PREFECT_WORKER_QUERY_SECONDS": "2",
    }
    assert not contacts.exists(), contacts.read_text()
