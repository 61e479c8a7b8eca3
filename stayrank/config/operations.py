"""Settings for running in production."""

from pydantic import Field

from stayrank.config.section import Section, TimeZone


class CheckSettings(Section):
    max_input_age_days: int = Field(
        7,
        ge=1,
        description="Hold a city's ranking when its newest booking is older than this, and older "
        "than twice its longest earlier gap between bookings.",
    )
    min_input_ratio: float = Field(
        0.7, ge=0, le=1, description="Hold it when bookings fall below this part of the last run's."
    )
    min_hotel_coverage: float = Field(
        0.8, ge=0, le=1, description="Hold it when it keeps less of the last ranking's hotels."
    )
    max_churn: float = Field(
        0.7,
        ge=0,
        le=1,
        description="Hold it when more than this part of the last top ten left the top twenty.",
    )


class ScheduleSettings(Section):
    cron: str = Field("0 2 * * *", description="When `stayrank up` schedules the nightly run.")
    time_zone: TimeZone = Field("UTC", description="Of the schedule and of the as-of date.")
