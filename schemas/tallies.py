"""The part of a large log's fit that serves every night of a week."""

from datetime import date

from stayrank.schemas.common import CITY, HOTEL_ID
from stayrank.schemas.facts import Facts
from stayrank.schemas.searches import SEARCH_DAYS
from stayrank.schemas.table import Table


class TallyFacts(Facts, frozen=True):
    as_of: date
    learned: str  # the tastes under which it was summed, as JSON
    automated: int
    cities: str  # a fingerprint of how its cities were spelt and priced


TALLIED_HOTELS = Table(
    "tallied_hotels",
    "A large log's settled days, summed by hotel. Its further columns are stayrank's own, and it "
    "is made again if you delete it.",
    (CITY, HOTEL_ID),
    key=("city", "hotel_id"),
    open=True,
)

TALLIED_DAYS = Table(
    "tallied_days",
    "The searches with a click behind `tallied_hotels`.",
    SEARCH_DAYS.columns[1:],
    order=("city", "date"),
)
