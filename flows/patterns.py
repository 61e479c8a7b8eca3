"""The patterns branch."""

from stayrank.config import load_settings
from stayrank.flows.declaring import stayrank_flow
from stayrank.flows.running import running
from stayrank.tasks.patterns import mine_patterns


@stayrank_flow("patterns")
def patterns(config: str = "stayrank.toml") -> None:
    """Mine behaviour rules from the context log."""
    with running(load_settings(config)) as run:
        run.submit(mine_patterns)
