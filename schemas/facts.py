"""What files state in their Parquet footers, to be read without their rows."""

from datetime import date, datetime
from typing import Any

from pydantic import BaseModel


class Facts(BaseModel, frozen=True):
    """Written with `Lake.write(facts=...)`, and read with `Footer.read`."""


class ReleaseFacts(Facts, frozen=True):
    night: date | None = None  # the as-of date of the last nightly run
    withdrawn: dict[str, datetime] = {}  # when each city was


class ModelFacts(Facts, frozen=True):
    as_of: date
    is_of_searches: bool = False


class ForecastFacts(Facts, frozen=True):
    cities: list[str]  # those with bookings before the as-of date


class SearchedFacts(Facts, frozen=True):
    searches: dict[str, int]  # those with a click, in each city whose hotels the model knows


class ShownFacts(Facts, frozen=True):
    days: dict[str, str] = {}  # a digest of each day of searches that the table was made from


class ProfileFacts(Facts, frozen=True):
    recipe: str  # a fingerprint of how the source was read and profiled
    files: dict[str, str]  # the digest of each of the source's files that the month comes from
    events: dict[date, int]  # in all cities


class AlarmFacts(Facts, frozen=True):
    as_of: date  # of the last run
    is_nightly: bool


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
