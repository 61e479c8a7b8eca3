"""The lake's motive rules."""

from stayrank.errors import ModelError
from stayrank.lake import Lake
from stayrank.schemas.facts import MotiveFacts
from stayrank.schemas.surveys import MOTIVE_RULES
from stayrank.twice_learning.rules import RuleSet


def stored_rules(lake: Lake) -> RuleSet:
    """Load the model from the footer of `motive_rules`, where it always agrees with the table."""
    if (footer := lake.footer(MOTIVE_RULES)) is None:
        remedy = "Set [sources.surveys], then `stayrank run`."
        raise ModelError("No motive rules have been learned.", remedy)
    return RuleSet.from_json(footer.read(MotiveFacts).model)
