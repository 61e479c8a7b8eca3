"""Settings of the ranking, of a site's rules for it, and of the arms of a test."""

from typing import Annotated, Literal

from pydantic import Field

from stayrank.config.section import Location, Section


class Rules(Section):
    """How a site shapes the order of live offers."""

    commission_weight: float = Field(
        0,
        ge=0,
        le=100,
        description="Live offers are ordered by advantage plus this times the log of the "
        "commission earned. The service reads this and the next three when it starts.",
    )
    sponsored_places: list[Annotated[int, Field(ge=1)]] = Field(
        [], max_length=100, description="The places, from 1, that go to the best sponsored offers."
    )
    max_in_top_ten: dict[str, Annotated[int, Field(ge=1)]] = Field(
        {},
        max_length=10,
        description="`chain = 2`: how many of the first ten offers may share a characteristic, or "
        "with `hotel = 1` a hotel.",
    )
    one_offer_per_hotel: bool = Field(
        False, description="Puts each hotel's further offers after the best offers of all hotels."
    )

    def changed_by(self, other: "Rules") -> "Rules":
        """Give these rules, with those that the other states in their place."""
        stated = other.model_fields_set & Rules.model_fields.keys()
        return self.model_copy(update={name: getattr(other, name) for name in stated})


class Variant(Rules):
    """One arm of a test. A rule that it does not state is that of `[ranking]`."""

    share: float = Field(ge=0, le=1, description="Of visitors. All arms' shares sum to 1.")
    order: Literal["value", "as_sent"] = Field(
        "value", description="`as_sent` keeps the site's own order, as a control."
    )


class RankingSettings(Rules):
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
