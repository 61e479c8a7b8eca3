"""The patterns branch."""

from prefect import flow

from stayrank.config import load_settings
from stayrank.flows.alerts import alert
from stayrank.flows.running import running
from stayrank.tasks.patterns import mine_patterns


@flow(name="stayrank-patterns", flow_run_name="patterns", on_failure=[alert], on_crashed=[alert])
def patterns(config: str = "stayrank.toml") -> None:
    """Mine behaviour rules from the context log."""
    with running(load_settings(config)) as run:
        run.submit(mine_patterns)
