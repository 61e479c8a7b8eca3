"""Settings of the choice model that learns from searches."""

from pydantic import Field

from stayrank.config.section import Section


class SearchSettings(Section):
    min_searches: int = Field(
        20, ge=1, description="Searches with a click that a city needs to be ranked from them."
    )
    half_life_days: float = Field(
        180,
        ge=1,
        description="Days within which half of all hotels are taken to change markedly, until "
        "the log shows how often they do.",
    )
