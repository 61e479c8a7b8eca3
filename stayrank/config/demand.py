"""Settings of the demand model."""

from typing import Literal

from pydantic import Field

from stayrank.config.section import Section


class DemandSettings(Section):
    model: Literal["logit", "nested", "blp"] = Field("logit", description="The model to fit.")
    category: str = Field("stars", description="The hotel column whose values are the nests.")
    characteristics: list[str] | None = Field(
        None, description="Hotel columns to use. By default, every usable one."
    )
    fixed_effects: list[Literal["hotel", "market", "city", "week"]] = Field(
        ["hotel", "market"], min_length=1, description="Effects absorbed when estimating price."
    )
    instruments: list[Literal["costs", "other_cities", "lagged_prices", "rivals"]] | None = Field(
        None, description="Instruments for price. By default costs if given, else the other three."
    )
    elasticity: float | None = Field(
        None, lt=0, description="Own-price elasticity at the median price, instead of an estimate."
    )
