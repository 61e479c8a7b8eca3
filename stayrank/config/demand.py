"""Settings of the demand model."""

from typing import Literal

from pydantic import Field

from stayrank.config.section import Section


class Income(Section):
    median: float = Field(gt=0, description="Travellers' median income, in the unit of --income.")
    spread: float = Field(
        0.7, gt=0, le=2, description="Standard deviation of the logarithm of their income."
    )
    elasticity: float | None = Field(
        None,
        gt=0,
        le=2,
        description="Per cent by which price sensitivity falls for each per cent of income, "
        "instead of an estimate.",
    )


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
    income: Income | None = Field(None, description="Travellers' incomes, for rankings by income.")
