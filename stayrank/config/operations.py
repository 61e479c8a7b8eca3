"""Settings for running in production."""

from datetime import date, datetime
from zoneinfo import ZoneInfo

from pydantic import Field, SecretStr, field_validator

from stayrank.config.section import Section, TimeZone


def _require_scheme(url: SecretStr | None, *schemes: str) -> SecretStr | None:
    if url and not url.get_secret_value().startswith(schemes):
        raise ValueError(f"it must start with {' or '.join(schemes)}")
    return url


class CheckSettings(Section):
    max_input_age_days: int = Field(
        7,
        ge=1,
        description="Fail when the newest search, booking, rate, cost or exchange rate is older "
        "than this, and than its source's usual gaps allow. Searches, bookings or rates that have "
        "come promptly for two weeks get half as long. A single city that is silent for so long "
        "is listed as quiet.",
    )
    min_input_ratio: float = Field(
        0.7,
        ge=0,
        le=1,
        description="Hold a city whose searches or bookings are under this part of the last run's.",
    )
    max_lost_share: float = Field(
        0.05,
        ge=0,
        le=1,
        description="Fail when over this part of a city's searches or bookings leave the source.",
    )
    min_recent_ratio: float = Field(
        0.5,
        ge=0,
        le=1,
        description="Fail when a day that was read before has under this part of its rows left.",
    )
    max_price_change: float = Field(
        1.8,
        gt=1,
        description="Fail when a city's median price moves by more than this factor. It may move "
        "further in rates, and as far again where demand moves the same way. The "
        "[other limits of prices](limits.md#checks) follow it.",
    )
    min_bookings_per_hotel: float = Field(
        2.0, ge=0, description="Leave out a city with fewer, on average over its booked hotels."
    )
    min_hotel_coverage: float = Field(
        0.8, ge=0, le=1, description="Hold a city that keeps less than this of its hotels."
    )
    max_churn: float = Field(
        0.7,
        ge=0,
        le=1,
        description="Hold a city when over this part of its last top ten left the top twenty. "
        "Hotels that are new to the ranking take no place in that.",
    )


class ScheduleSettings(Section):
    cron: str = Field("0 2 * * *", description="When `stayrank up` schedules the nightly run.")
    time_zone: TimeZone = Field("UTC", description="Of the schedule and of the as-of date.")

    def today(self) -> date:
        return datetime.now(ZoneInfo(self.time_zone)).date()


class OperationSettings(Section):
    database_url: SecretStr | None = Field(
        None, description="`postgresql://user:password@host/name`, for Prefect instead of SQLite."
    )
    webhook_url: SecretStr | None = Field(
        None, description="Receives a JSON POST when a run fails or crashes."
    )
    dask_scheduler: str | None = Field(
        None, description="Do the work on this Dask cluster, such as `tcp://10.0.0.5:8786`."
    )
    threads: int = Field(3, ge=1, le=64, description="Tasks run at once without a cluster.")
    retention_days: int | None = Field(
        None,
        ge=1,
        description="Remove versions that are no longer live, their models and run records when "
        "they are older than this. By default the versions of the last 14 nights stay.",
    )

    @field_validator("database_url")
    @classmethod
    def _is_postgresql(cls, url: SecretStr | None) -> SecretStr | None:
        return _require_scheme(url, "postgresql://", "postgresql+asyncpg://", "postgres://")

    @field_validator("webhook_url")
    @classmethod
    def _is_http(cls, url: SecretStr | None) -> SecretStr | None:
        return _require_scheme(url, "https://", "http://")
