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
        description="Hold a city's ranking when its newest booking is older than this, and older "
        "than its usual gaps between bookings allow.",
    )
    min_input_ratio: float = Field(
        0.7, ge=0, le=1, description="Hold it when bookings fall below this part of the last run's."
    )
    max_lost_share: float = Field(
        0.02,
        ge=0,
        le=1,
        description="Hold it when the same as-of date has lost over this part of its bookings.",
    )
    min_recent_ratio: float = Field(
        0.5,
        ge=0,
        le=1,
        description="Hold it when less than this part of the last run's newest bookings is left.",
    )
    max_price_change: float = Field(
        3.0,
        gt=1,
        description="Hold it when prices typically rose or fell by more than this factor.",
    )
    min_bookings_per_hotel: float = Field(
        2.0, ge=0, description="Leave out a city with fewer, on average over its booked hotels."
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
        None, description="Run the tasks on this Dask cluster, such as `tcp://10.0.0.5:8786`."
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
