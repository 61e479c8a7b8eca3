"""Settings of the ranking."""

from pydantic import Field

from stayrank.config.section import Location, Section


class RankingSettings(Section):
    weeks: int = Field(3, ge=1, le=52, description="Weeks that a run ranks, from the as-of week.")
    purposes: dict[str, str] = Field(
        {},
        description="`motive = purpose`: the trip purpose to rank for when the survey rules give "
        "a traveller that motive. A motive that is itself a purpose needs no line.",
    )
    truth: Location | None = Field(
        None,
        description="For simulated data, a table of each `city`, `week` and `hotel_id` with its "
        "true `utility`. `stayrank evaluate` then reports true surplus.",
    )
