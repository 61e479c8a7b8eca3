"""What a request and an answer hold. The OpenAPI page is made from these."""

from datetime import date
from typing import Annotated, Literal, NotRequired

from pydantic import BaseModel, ConfigDict, Field, with_config
from typing_extensions import TypedDict

from stayrank.ranking.live import LARGEST, LEAST_PRICE

MAX_BODY_BYTES = 2 * 1024**2
MAX_OFFERS = 2_000
MAX_CHARACTERISTICS = 100
MAX_NIGHTS = 365
MAX_TEXT = 200

_STRICT = ConfigDict(
    strict=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
)
Text = Annotated[str, Field(min_length=1, max_length=MAX_TEXT)]
Id = Text | Annotated[int, Field(ge=0, lt=2**64)]
Number = Annotated[float, Field(ge=-LARGEST, le=LARGEST)]


@with_config(_STRICT)
class Offer(TypedDict):  # a dictionary is checked in half the time of a model
    """One hotel that is for sale."""

    hotel_id: Id
    """As in your sources. The number 12 also stands for the id `00012`."""
    price: Annotated[float, Field(ge=LEAST_PRICE, le=LARGEST)]
    """Per room per night, in the sources' currency."""
    characteristics: NotRequired[
        Annotated[dict[str, Number | bool | Text | None], Field(max_length=MAX_CHARACTERISTICS)]
    ]
    """Such as `stars` or `review_rating`. They replace those that are stored."""


class Traveller(BaseModel):
    """What is known of the traveller. All of it is optional."""

    model_config = _STRICT
    purpose: Text | None = None
    income: float | None = Field(None, ge=1, le=LARGEST)
    adults: int | None = Field(None, ge=1, le=1_000)
    children: int | None = Field(None, ge=0, le=1_000)
    rooms: int | None = Field(None, ge=1, le=1_000)


class Search(BaseModel):
    """The hotels on offer for one stay."""

    model_config = _STRICT
    city: Id
    check_in: date
    """Up to a year ahead."""
    nights: int | None = Field(None, ge=1, le=MAX_NIGHTS)
    lead_days: int | None = Field(None, ge=0, le=1_000)
    """Days from the search to check-in. By default counted from today."""
    traveller: Traveller | None = None
    request_id: Id | None = None
    """Your id of the search. It decides whether the order is random, and which."""
    offers: list[Offer] = Field(min_length=1, max_length=MAX_OFFERS, fail_fast=True)


class RankedHotel(BaseModel, use_attribute_docstrings=True):
    hotel_id: str
    rank: int
    """Its place in this answer, from 1."""
    advantage: float
    """Utility above the median offer's."""
    value: float | None
    """The same in money a night. Null where the effect of price is only assumed."""
    reasons: list[str]
    """One to three statements to print."""
    is_known: bool
    """False if it was scored only from what was sent."""


class Ranking(BaseModel, use_attribute_docstrings=True):
    """Exactly the hotels offered, best first unless `random_order` is true."""

    model_id: str
    as_of: date
    """The model knows nothing from this date on."""
    week: str
    """The published week that was used: the nearest to check-in."""
    evidence: Literal["searches", "occupancy", "sales"]
    price_basis: Literal["estimated", "set", "assumed"]
    claim: str
    """What this evidence and price basis let the order claim."""
    currency: str | None
    """Of prices and values, if the sources say."""
    simulated: bool
    """Whether the project's data is simulated."""
    request_id: str | None
    """As sent. While exploration is on, a request without one is given one."""
    random_order: bool
    notes: list[str]
    """What the request stated that this model could not use."""
    hotels: list[RankedHotel]


class Fault(BaseModel):
    field: str
    message: str


class Refusal(BaseModel):
    errors: list[Fault]


class Health(BaseModel, use_attribute_docstrings=True):
    status: Literal["ok", "stale", "loading"]
    """`stale` while the lake cannot be followed, and the last good models answer."""
    cities: int
    as_of: date | None
    """Of the newest model."""
    age_days: int | None
    """Days since then."""
    seconds_since_lake_read: float
    """Since the lake was last read without a problem."""
    problem: str | None


class PublishedWeek(BaseModel):
    city: str
    week: str
    as_of: date
    model_id: str
    purposes: list[str]
    characteristics: list[str]
