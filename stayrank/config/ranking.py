"""Settings of the ranking."""

from pydantic import Field

from stayrank.config.section import Section


class RankingSettings(Section):
    weeks: int = Field(3, ge=1, le=52, description="Weeks that a run ranks, from the as-of week.")
