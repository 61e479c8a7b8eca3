"""What a ranking must pass before it replaces the published one."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from stayrank.config.operations import CheckSettings

TOP = 10
CHURN_DAYS = 7  # a ranking older than this may well have changed beyond recognition


@dataclass(frozen=True)
class Check:
    check: str
    passed: bool
    detail: str


@dataclass(frozen=True)
class Evidence:
    """What a city's ranking was learned from.

    Attributes:
        dates: When each event known before the as-of date took place.
        event: The word for one, such as `booking` or `search`.
    """

    dates: pd.Series
    event: str = "booking"


@dataclass(frozen=True)
class Precedent:
    """The last good ranking that a new one is compared with. Its `hotels` are ids, best first."""

    hotels: list[str]
    week: str
    as_of: date
    bookings: int


def _schema(ranking: pd.DataFrame) -> Check:
    """The rest of the contract is enforced when the ranking is written."""
    sound = (
        len(ranking) > 0
        and ranking["hotel_id"].is_unique
        and all(np.isfinite(ranking[name].to_numpy(float)).all() for name in ("utility", "price"))
    )
    detail = f"{len(ranking)} hotels" if sound else "It is empty, or has a repeated or infinite row"
    return Check("schema", bool(sound), f"{detail}.")


def _freshness(booked_on: pd.Series, as_of: date, settings: CheckSettings) -> Check:
    days = np.sort(pd.unique(booked_on.to_numpy())).astype("datetime64[D]")
    age = (as_of - days[-1].item()).days
    longest_gap = int(np.diff(days[-60:]).astype(int).max(initial=0))
    allowed = max(settings.max_input_age_days, 2 * longest_gap)
    detail = f"The newest booking is {age} days old (limit {allowed})."
    return Check("fresh input", age <= allowed, detail)


def check_ranking(
    ranking: pd.DataFrame,
    booked_on: pd.Series,
    as_of: date,
    precedent: Precedent | None,
    settings: CheckSettings,
) -> list[Check]:
    """Check a market's ranking, given the dates on which its city's known bookings were made."""
    checks = [_schema(ranking), _freshness(booked_on, as_of, settings)]
    if precedent is None:
        return checks
    before, now = precedent.hotels, ranking["hotel_id"].tolist()
    ratio = len(booked_on) / precedent.bookings
    kept = len({*before} & {*now}) / len(before)
    detail = f"{len(booked_on):,} bookings, against {precedent.bookings:,} on {precedent.as_of}."
    checks.append(Check("input size", ratio >= settings.min_input_ratio, detail))
    detail = f"It keeps {kept:.0%} of the hotels ranked on {precedent.as_of}."
    checks.append(Check("hotel coverage", kept >= settings.min_hotel_coverage, detail))
    same_week = precedent.week == ranking["week"].iloc[0]
    if same_week and (as_of - precedent.as_of).days <= CHURN_DAYS:
        gone = len({*before[:TOP]} - {*now[: 2 * TOP]}) / len(before[:TOP])
        detail = f"{gone:.0%} of the top ten of {precedent.as_of} left the top twenty."
        checks.append(Check("churn", gone <= settings.max_churn, detail))
    return checks
