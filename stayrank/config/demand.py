"""Settings of the demand model."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from stayrank.config.section import Section

PYBLP_KINDS = ("logit", "nested", "blp")


class Income(Section):
    median: float = Field(gt=0, description="Travellers' median income, in the unit of --income.")
    spread: float = Field(
        0.7, gt=0, le=1.5, description="Standard deviation of the logarithm of their income."
    )
    elasticity: float | None = Field(
        None,
        gt=0,
        le=1,
        description="Per cent by which price sensitivity falls for each per cent of income, "
        "instead of an estimate.",
    )


class DemandSettings(Section):
    model: Literal["auto", "logit", "nested", "blp", "nested_blp", "hybrid", "pure"] = Field(
        "auto", description="The model to fit. `auto` chooses on held-out weeks."
    )
    engine: Literal["stayrank", "pyblp"] = Field(
        "stayrank", description="`pyblp` is a slower, independent check of logit, nested and blp."
    )
    category: str | None = Field(
        None,
        description="The hotel column whose values are the nests. By default the reviewers' "
        "`travel_category` where most hotels have one, else `stars`.",
    )
    characteristics: list[str] | None = Field(
        None, description="Hotel columns to use. By default, every usable one."
    )
    groups: dict[str, Literal["location", "service", "reviews", "sales"]] = Field(
        {},
        description="The group of a hotel column, where its name misleads. A `sales` column only "
        "reflects sales, and is never counted as quality.",
    )
    random: list[str] | None = Field(
        None,
        max_length=6,
        description="Numeric characteristics for which tastes vary among travellers, beside price. "
        "By default the two leading ones in the hybrid and pure models, and none in the others.",
    )
    fixed_effects: list[Literal["hotel", "market", "city", "week"]] = Field(
        ["hotel", "market"], min_length=1, description="Effects absorbed when estimating price."
    )
    instruments: list[Literal["costs", "other_cities", "lagged_prices", "rivals"]] | None = Field(
        None,
        description="Instruments for price. By default costs if given, else other_cities and "
        "rivals. lagged_prices is used only without hotel effects.",
    )
    elasticity: float | None = Field(
        None,
        lt=0,
        description="Own-price elasticity, instead of an estimate or the assumed −2. Money that "
        "rests on it is marked as set.",
    )
    income: Income | None = Field(None, description="Travellers' incomes, for rankings by income.")
    purpose_mix: dict[str, dict[str, Annotated[float, Field(ge=0)]]] = Field(
        {},
        description="Where bookings state no purpose, each city's mix of travellers, such as "
        "`Paris = {business = 0.4, leisure = 0.6}`.",
    )
    draws: Literal[128, 256, 512, 1024, 2048, 4096] = Field(
        512, description="Simulated travellers in each market."
    )
    smoothing: float = Field(
        0.03,
        ge=0.005,
        le=0.2,
        description="The scale λ that softens the hard maximum of the hybrid and pure models.",
    )

    @model_validator(mode="after")
    def _fits_engine(self) -> Self:
        if self.engine == "pyblp" and (self.random or self.model not in ("auto", *PYBLP_KINDS)):
            raise ValueError(
                "the pyblp engine fits logit, nested and blp, without `random`; remove `engine`"
            )
        return self
