"""What files state in their Parquet footers, to be read without their rows."""

from datetime import date
from typing import Any, Literal

from pydantic import BaseModel

Verdict = Literal["passed", "held", "rolled back"]


class Facts(BaseModel, frozen=True):
    """Written with `Lake.write(facts=...)`, and read with `Footer.read`."""


class RankingFacts(Facts, frozen=True):
    as_of: date
    version: str


class CheckFacts(Facts, frozen=True):
    """The ranking that a file of `checks` judges; see `publishing.versions`."""

    as_of: date
    verdict: Verdict
    computed_at: str
    bookings: int
    hotels: int
    model_id: str
    sources: str
    is_live: bool = True  # made by a nightly run, not a backfill
    event: str = "booking"  # what `bookings` counts
    last_days: tuple[tuple[date, int], ...] = ()  # the newest days with events, and their counts


class ModelFacts(Facts, frozen=True):
    as_of: date
    is_of_searches: bool = False


class ForecastFacts(Facts, frozen=True):
    cities: list[str]  # those with bookings before the as-of date


class GeotagFacts(Facts, frozen=True):
    coverage: dict[str, Any]  # the fields of `geo.tags.Geotags` beside its rows
    tags: int
    rejects: list[dict[str, Any]]


class ClassifierFacts(Facts, frozen=True):
    examples: dict[str, str] = {}  # by feature, a fingerprint of what it was validated on


class PageFacts(Facts, frozen=True):
    parser: str  # a fingerprint of the code and profiles


class ScoreFacts(Facts, frozen=True):
    scorer: str  # a fingerprint of the code and classifier


class MotiveFacts(Facts, frozen=True):
    model: dict[str, Any]  # the rules, as `RuleSet.to_json` gives them
