"""Keeps Prefect from reporting usage, in this process and in any that it starts."""

import os

PREFECT_ENVIRONMENT = {
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "DO_NOT_TRACK": "1",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
}


def silence_telemetry() -> None:
    """Call before Prefect is imported."""
    os.environ.update(PREFECT_ENVIRONMENT)
