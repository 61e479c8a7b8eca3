"""The surveys branch."""

from stayrank.config import load_settings
from stayrank.flows.declaring import stayrank_flow
from stayrank.flows.running import running
from stayrank.tasks.surveys import learn_motives


@stayrank_flow("surveys")
def surveys(config: str = "stayrank.toml") -> None:
    """Learn motive rules from the survey, without the rest of the nightly flow."""
    with running(load_settings(config)) as run:
        run.submit(learn_motives)
