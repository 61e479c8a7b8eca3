"""The surveys branch."""

from prefect import flow

from stayrank.config import load_settings
from stayrank.flows.alerts import alert
from stayrank.flows.running import running
from stayrank.tasks.surveys import learn_motives


@flow(name="stayrank-surveys", flow_run_name="surveys", on_failure=[alert], on_crashed=[alert])
def surveys(config: str = "stayrank.toml") -> None:
    """Learn motive rules from the survey, without the rest of the nightly flow."""
    with running(load_settings(config)) as run:
        run.submit(learn_motives)
