"""Settings of the patterns branch."""

from typing import Any, Literal, Self, get_args

from pydantic import Field, model_validator

from stayrank.config.section import Section, Source, TimeZone

Derived = Literal["hours", "day", "season", "stay", "previous_place"]

_PLAIN_APRIORI = {"filters": False, "derive": [], "max_items": None}
_PAPER = {"scale": "user", "low_interest": 0.8, "min_support": 0.2, "min_confidence": 0.8}


class LogSource(Source):
    time_zone: TimeZone = Field(
        "UTC", description="Hours are those of this zone, as are times that state none."
    )
    service_separator: str | None = Field(
        None,
        min_length=1,
        description="Between the services of one cell. By default a line break, `;` or `|`.",
    )


class PatternSources(Section):
    """Its entries under `[sources]`."""

    context_log: LogSource | None = Field(None, description="Who did what, where and when.")
    context_questionnaire: Source | None = Field(
        None, description="Likert answers on which contexts matter. They choose the layers."
    )


class PatternSettings(Section):
    """The `[patterns]` table."""

    preset: Literal["default", "paper"] = Field(
        "default",
        description="`paper` changes the defaults to the paper's: user scale, low interest 0.8, "
        "support 0.2, confidence 0.8, and no filters, derived context or limit on items.",
    )
    prune: bool = Field(
        True,
        description="False mines every row, by default with no filters, derived context or limit "
        "on items.",
    )
    min_support: float | None = Field(
        None,
        gt=0,
        le=1,
        description="Share of the mined rows that a rule needs. By default 0.1%, at least five "
        "rows, and more if the itemsets would be too many.",
    )
    min_confidence: float = Field(0.25, ge=0, le=1, description="Confidence that a rule needs.")
    max_items: int | None = Field(4, ge=2, description="Items in a rule, on both sides together.")
    derive: list[Derived] = Field(
        list(get_args(Derived)), description="Context to work out from times and stays."
    )
    scale: Literal["visit", "user"] = Field(
        "visit",
        description="An edge's value is its weight over that of a typical `visit`, or over the "
        "`user`'s total as in the paper, which penalises active users.",
    )
    interesting_seconds: float = Field(
        1800, gt=0, description="A longer stay or use makes a pattern high-interest outright."
    )
    interesting_count: int = Field(10, ge=1, description="So do more connections than this.")
    min_edge: float = Field(0.2, ge=0, description="Edges of lower value go, with their patterns.")
    low_interest: float = Field(0.6, ge=0, description="Patterns below this are not mined.")
    high_interest: float = Field(1.0, ge=0, description="Patterns above this are high-interest.")
    layers: int = Field(5, ge=2, description="Factors that a questionnaire may choose.")
    filters: bool = Field(
        True,
        description="Leave out rules that are about one user, true by construction, no better "
        "than a simpler one, or explained by chance.",
    )
    min_improvement: float = Field(
        1.2, gt=1, description="A rule's confidence over that of every simpler rule."
    )
    false_discovery_rate: float = Field(
        0.05, gt=0, lt=1, description="The share of published rules that chance may explain."
    )
    min_users: int = Field(5, ge=2, description="Distinct users that a rule must rest on.")
    draw_user: str | None = Field(None, description="The user whose network is drawn.")

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        if given.get("preset") == "paper":
            return _PLAIN_APRIORI | _PAPER | given
        return _PLAIN_APRIORI | given if given.get("prune") is False else given

    @model_validator(mode="after")
    def _order_classes(self) -> Self:
        if self.low_interest > self.high_interest:
            raise ValueError("low_interest is above high_interest; lower it")
        return self
